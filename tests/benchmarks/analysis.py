"""What `analyze` adds to the time that nvcc takes for the same file's device code. Needs nvcc.

They take turns, and medians are reported.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROGRAMS = Path(__file__).parent.parent / "programs"


def seconds(*command):
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", type=Path, default=[PROGRAMS / "kernels.cu", PROGRAMS / "sorting.cu"])
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for source in options.sources:
            ours = [sys.executable, "-m", "cudaprof", "analyze", source, "--arch=sm_90"]
            nvcc = ["nvcc", "-cubin", "-arch=sm_90", "-Xptxas=-v", source, "-o", Path(scratch, "out")]
            rounds = [(seconds(*ours), seconds(*nvcc)) for _ in range(options.rounds)]
            own, peer = map(statistics.median, zip(*rounds, strict=True))
            print(f"{source.name}: {own:.2f} s, nvcc {peer:.2f} s, {own - peer:+.2f} s")
