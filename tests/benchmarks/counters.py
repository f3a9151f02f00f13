"""Counters beside Nsight Compute's: how far they agree, and what each whole command takes. Needs a GPU, nvcc and ncu.

Both read the same metrics of every launch of kernels.cu. They take turns, and medians are reported.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cudaprof
from cudaprof.hardware.metrics import DURATION, SETS

SOURCE = Path(__file__).parent.parent / "programs/kernels.cu"
COMPARED = ("sm_percent", "memory_percent", "achieved_occupancy_percent")
LEAST_NS = 100_000


def seconds(*command):
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def contest(program, counters, rounds, folder):
    log, project, times, gaps = folder / "ncu.csv", folder / "p.cpj", [], dict.fromkeys(COMPARED, 0)
    query = subprocess.run(["ncu", "--query-metrics"], check=True, capture_output=True, text=True).stdout.split()
    metrics = ",".join(dict.fromkeys(m for m in (DURATION, *SETS[counters]) if m.partition(".")[0] in query))
    for _ in range(rounds):
        record = [sys.executable, "-m", "cudaprof", "record", "-p", project, "--counters-take", "0", "--counters"]
        ncu = ["ncu", "--clock-control", "none", "--csv", "--page", "raw", "--log-file", log, "--metrics"]
        times.append((seconds(*record, metrics, "--", program), seconds(*ncu, metrics, program)))
        ours, theirs = (cudaprof.open(each).table("kernels", names="suffix").to_pylist() for each in (project, log))
        theirs = {row["name"]: row for row in theirs}
        for row in (row for row in ours if row["mean_ns"] > LEAST_NS):
            gaps = {key: max(gap, abs(row[key] - theirs[row["name"]][key])) for key, gap in gaps.items()}
    own, peer = map(statistics.median, zip(*times, strict=True))
    print(f"{counters}: {own:.2f} s, ncu {peer:.2f} s, ratio {own / peer:.2f}. Largest gaps in points:", end=" ")
    print(", ".join(f"{key} {gap:.2f}" for key, gap in gaps.items()), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(SETS))
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["nvcc", "-O2", "-arch=native", SOURCE, "-o", program := Path(scratch, "kernels")], check=True)
        for name in options.sets:
            contest(program, name, options.rounds, Path(scratch))
