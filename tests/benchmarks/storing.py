"""How long `record` takes after a program's end, and whether storing ahead slows the program. Needs a GPU and nvcc.

`graphs` records graph_storm.cu once, whose 30 million kernels are to be stored within 5 s.
`launches` records storm.cu in turns with and without storing ahead.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cudaprof.hardware.driver import device_names
from cudaprof.system.threads import allowed_cores

PROGRAMS = Path(__file__).absolute().parent.parent / "programs"
AHEAD = [sys.executable, "-m", "cudaprof"]
ONLY_AT_THE_END = [
    sys.executable,
    "-c",
    "from cudaprof.sessions.recording import ahead; ahead.LEAST_BYTES = 1 << 62\n"
    "from cudaprof.cli.main import main; main()",
]
# How often storm.cu repeats the number of launches that it is given.
STORM_ROUNDS = 11


def built(name):
    if not Path(name).exists():
        subprocess.run(["nvcc", "-O2", "-g", "-arch=native", PROGRAMS / f"{name}.cu", "-o", name], check=True)
    return f"./{name}"


def record(cudaprof, *program, echoes=False):
    """Returns the program's figures, the times of day at which things were done, and the peak of memory in MiB."""
    with tempfile.TemporaryDirectory(dir=".") as folder:
        project = Path(folder, "p.cpj")
        command = [*cudaprof, "record", "-p", project, "--", *map(str, program)]
        recorder = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        lines = []
        for line in recorder.stdout:
            lines.append((line, time.time()))
            if echoes:
                print(f"{time.time() % 1000:7.2f} | {line}", end="", flush=True)
        _, status, usage = os.wait4(recorder.pid, 0)
        exited_s = time.time()
        recorder.stdout.close()
        recorder.wait()
        text = "".join(line for line, _ in lines)
        if status or "cudaprof: warning" in text:
            sys.exit(f"{command} failed:\n{text}")
        done_s = {
            "stored": project.stat().st_mtime,
            "summary printed": next(printed_s for line, printed_s in lines if " kernels in " in line),
            "findings printed": lines[-1][1],
            "command ended": exited_s,
        }
    figures = {name: float(value) for name, value in re.findall(r"(\w+)=([\d.]+)", text)}
    figures["stored"] = int(re.search(r"([\d,]+) kernels in ", text)[1].replace(",", ""))
    return figures, done_s, usage.ru_maxrss / 1024


def graphs(options):
    cudaprof = ONLY_AT_THE_END if options.only_at_the_end else AHEAD
    program = [built("graph_storm"), round(options.millions * 10**6), options.threads, options.most_seconds]
    figures, done_s, peak_mib = record(cudaprof, *program, echoes=True)
    assert figures["stored"] == figures["kernels"]
    print(f"graph_storm.cu: {figures['kernels']:,.0f} kernels in {figures['loop_s']:.1f} s")
    for what, at_s in done_s.items():
        print(f"  {what:17} {at_s - figures['ended_s']:5.2f} s after its last kernel")
    print(f"  peak memory of the largest process: {peak_mib:.0f} MiB")


def launches(options):
    contenders = {"storing ahead": AHEAD, "only at the end": ONLY_AT_THE_END}
    results = {name: [] for name in contenders}
    for _ in range(options.rounds):
        for name, cudaprof in contenders.items():
            figures, _, _ = record(cudaprof, built("storm"), options.launches // STORM_ROUNDS)
            results[name].append(figures["us_per_launch"])
    print(f"storm.cu, {options.launches:,} launches, {options.rounds} rounds")
    for name, times_us in results.items():
        print(f"  {name:16} {statistics.median(times_us):.2f} µs a launch ({min(times_us):.2f} to {max(times_us):.2f})")


def main():
    parts = {part.__name__: part for part in (graphs, launches)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--millions", type=float, default=30, help="The kernels of graph_storm.cu.")
    parser.add_argument("--threads", type=int, default=8, help="The threads that launch them.")
    parser.add_argument("--most-seconds", type=float, default=600, help="After these, it launches no more.")
    parser.add_argument("--only-at-the-end", action="store_true", help="Record graph_storm.cu without storing ahead.")
    parser.add_argument("--launches", type=int, default=2_000_000, help="The launches of storm.cu.")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--folder", help="Where to record. Programs that are there already are not built again.")
    options = parser.parse_args()
    print(", ".join(device_names()), f"| {allowed_cores()} cores")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(options.folder or folder)
        for name in options.only:
            parts[name](options)


if __name__ == "__main__":
    main()
