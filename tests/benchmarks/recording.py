"""What recording costs, beside CUPTI's own floor, Nsight Systems and torch.profiler. Needs a GPU, nvcc and PyTorch.

Contenders take turns in every round, pinned to the same cores, and medians are reported.
"""

import argparse
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pacing import TRAIN, paced, take_turns

from cudaprof.collector.cupti import find_cupti
from cudaprof.hardware.driver import device_names
from cudaprof.readers.nvidia_programs import NSYS

PROGRAMS = Path(__file__).parent.parent / "programs"
RECORD = [sys.executable, "-m", "cudaprof", "record", "-p", "scratch/p.cpj", "--"]
PEAK = "import os, subprocess as s, sys; print('peak_kib=%d' % os.wait4(s.Popen(sys.argv[1:]).pid, 0)[2].ru_maxrss)"


def measure(command, figure, cores):
    """The figure that the program prints, and the whole command's seconds."""
    Path("scratch").mkdir()
    began = time.perf_counter()
    done = subprocess.run(["taskset", "-c", cores, *command], capture_output=True, text=True, errors="replace")
    seconds = time.perf_counter() - began
    shutil.rmtree("scratch")
    if done.returncode or "cudaprof: warning" in done.stderr:
        sys.exit(f"{command} failed:\n{done.stderr}")
    return float(re.search(figure + r"=([\d.]+)", done.stdout)[1]), seconds


def contest(title, contenders, figure, rounds, cores):
    results = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, command in contenders.items():
            results[name].append(measure(command, figure, cores))
    print(f"\n{title}, cores {cores}, {rounds} rounds")
    medians = {}
    for name, runs in results.items():
        figures, seconds = zip(*runs, strict=True)
        medians[name] = statistics.median(figures), statistics.median(seconds)
        spread = f"({min(figures):.2f} to {max(figures):.2f})"
        print(
            f"  {name:16} {figure} {medians[name][0]:7.2f} {spread:20} whole command {medians[name][1]:6.2f} s",
            flush=True,
        )
    return medians


def nsys():
    return [NSYS.find(), "profile", "-t", "cuda,nvtx", "-s", "none", "--cpuctxsw", "none", "-o", "scratch/report"]


def floor(letters="klnf"):
    """The wrapper for the least that an injection can do: it counts kernels and launch calls, and keeps nothing."""
    cupti = find_cupti()
    link = ["-Xlinker", cupti, "-Xlinker", f"-rpath={cupti.parent}", f"-I{cupti.parent.parent / 'include'}"]
    build = ["nvcc", "-O2", "-w", "-shared", "-Xcompiler=-fPIC", PROGRAMS / "floor.cpp", *link, "-o", "floor.so"]
    if not Path("floor.so").exists():
        subprocess.run(build, check=True)
    return ["env", f"FLOOR={letters}", f"CUDA_INJECTION64_PATH={Path('floor.so').absolute()}"]


def wrappers():
    lean = [*RECORD[:-1], "--no-stacks", "--no-memory", "--"]
    return {"no profiler": [], "floor": floor(), "cudaprof": RECORD, "lean": lean, "nsys": nsys()}


def print_ratio(medians, name, peer, limit):
    print(f"  {name} / {peer}: {medians[name][0] / medians[peer][0]:.3f} (at most {limit})")


def launches(rounds, cores):
    contenders = {name: [*wrapper, "./storm"] for name, wrapper in wrappers().items()}
    medians = contest("storm.cu, 220,000 launches", contenders, "us_per_launch", rounds, cores)
    print_ratio(medians, "cudaprof", "floor", 1.15)
    print_ratio(medians, "lean", "floor", 1.05)
    print(f"  whole command, cudaprof / nsys: {medians['cudaprof'][1] / medians['nsys'][1]:.3f} (at most 0.5)")

    two = {name: contenders[name] for name in ("floor", "cudaprof")}
    one_core = cores.split(",")[0]
    medians = contest("storm.cu, sharing one core with the collector", two, "us_per_launch", rounds, one_core)
    print(f"  cudaprof / floor: {medians['cudaprof'][0] / medians['floor'][0]:.3f}")


def training(rounds, cores):
    def record(*options):
        return lambda copy: [*RECORD[:-3], "-q", "-p", f"train{len(options)}-{copy}.cpj", *options, "--", *TRAIN]

    contenders = {
        "no profiler": lambda _: TRAIN,
        "floor": lambda _: [*floor(), *TRAIN],
        "--no-memory": record("--no-memory"),
        "cudaprof": record(),
        "memory history": lambda _: [*TRAIN, "--memory-history"],
        "torch.profiler": lambda _: [*TRAIN, "--kineto-stacks"],
    }
    with paced(contenders, cores, copies=2) as loops:
        medians = take_turns("train.py", loops, 4 * rounds)
    for name, limit in (("floor", 1.12), ("torch.profiler", 0.65), ("--no-memory", 1.05)):
        print(f"  cudaprof / {name}: {medians['cudaprof'] / medians[name]:.3f} (at most {limit})")


def memory(_, cores):
    print("\nPeak memory of the recorded process, storm.cu")
    for wrapper, millions in (([], 1), (RECORD, 1), (RECORD, 10)):
        storm = [sys.executable, "-S", "-c", PEAK, "./storm", str(millions * 10**6 // 11 + 1)]
        kib, seconds = measure([*wrapper, *storm], "peak_kib", cores)
        name = "cudaprof" if wrapper else "no profiler"
        print(
            f"  {name:12} {millions:2} million launches: {kib / 1024:.1f} MiB, whole command {seconds:.1f} s",
            flush=True,
        )


def main():
    parts = {part.__name__: part for part in (launches, training, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--cores", default=",".join(map(str, sorted(os.sched_getaffinity(0))[-4:])))
    options = parser.parse_args()
    print(", ".join(device_names()), "|", subprocess.check_output([NSYS.find(), "--version"], text=True).strip())
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        subprocess.run(["nvcc", "-O2", "-arch=native", PROGRAMS / "storm.cu", "-o", "storm"], check=True)
        for name in options.only:
            parts[name](options.rounds, options.cores)


if __name__ == "__main__":
    main()
