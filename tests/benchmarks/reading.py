"""Times `summary` of large files beside the tools that it is measured against. docs/performance.md has the results.

reading.py nsys BIG.sqlite TENTH.sqlite          needs nsys, on PATH or in CUDAPROF_NSYS
reading.py pytorch BIG.json TENTH.json           needs HolisticTraceAnalysis, in this Python or in --peer-python
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from cudaprof.readers.nvidia_programs import NSYS

REPORTS = "cuda_gpu_kern_sum,cuda_api_sum,cuda_gpu_mem_time_sum,cuda_gpu_mem_size_sum"
HTA = """
import sys
from hta.trace_analysis import TraceAnalysis
TraceAnalysis(trace_files={0: sys.argv[1]}, trace_dir=sys.argv[2]).get_gpu_kernel_breakdown(visualize=False)
"""


def measure(command, cache=""):
    """Seconds, and the peak resident memory in GB."""
    began = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(command, env=os.environ | {"CUDAPROF_CACHE": cache}, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kind", choices=("nsys", "pytorch"))
    parser.add_argument("big", type=Path)
    parser.add_argument("tenth", type=Path)
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    big = options.big.absolute()
    if options.kind == "nsys":
        peer = [NSYS.find(), "stats", "--report", REPORTS, big]
    else:
        peer = [options.peer_python, "-c", HTA, big, big.parent]
    with big.open("rb") as file:  # All start with the file in the system's cache.
        while file.read(1 << 24):
            pass

    found = defaultdict(list)
    for _ in range(options.rounds):
        found["peer"].append(measure(peer))
        with tempfile.TemporaryDirectory() as cache:
            for title, path in (("first", big), ("second", big), ("tenth", options.tenth)):
                found[title].append(measure([sys.executable, "-m", "cudaprof", "summary", path], cache))
    seconds = {title: median(each for each, _ in runs) for title, runs in found.items()}
    for title, runs in found.items():
        times, peaks = zip(*runs, strict=True)
        ratio = f"{seconds['peer'] / seconds[title]:.1f}x the peer's speed" * (title in ("first", "second"))
        print(f"{title:7} {seconds[title]:7.2f} s ({min(times):.2f} to {max(times):.2f})  {max(peaks):.2f} GB  {ratio}")
    sizes = big.stat().st_size / options.tenth.stat().st_size
    print(f"{sizes:.1f} times the size takes {seconds['first'] / seconds['tenth']:.1f} times as long")


if __name__ == "__main__":
    main()
