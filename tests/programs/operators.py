"""Runs the sample's model under torch.profiler, and prints each operator's own GPU time as JSON."""

import json
import runpy
import sys

import torch

sys.argv = sys.argv[1:]
with torch.profiler.profile() as profiler:
    runpy.run_path(sys.argv[0], run_name="__main__")
    torch.cuda.synchronize()
times_ns = {row.key: 1000 * row.self_device_time_total for row in profiler.key_averages()}
print(json.dumps({name: time_ns for name, time_ns in times_ns.items() if name.startswith("aten::")}))
