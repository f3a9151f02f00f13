"""Stalls by line beside Nsight Compute's: how far they agree, and what each takes. Needs a GPU, nvcc, ncu and Triton.

Both sample three launches of each kernel and launch configuration. They take turns, and medians are reported.
Nsight Compute sees one configuration in an autotuner's variants that have the same grid and block. So it samples two
of the six in `autotuned`, and all of them only in `variants`, which is the same program with --apart.
Its shares are compared with the column Waiting, on the innermost line as it counts them.
"""

import argparse
import csv
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import cudaprof
from cudaprof.analysis.stalls.operands import operation

PROGRAMS = Path(__file__).parent.parent / "programs"
CUDAPROF = [sys.executable, "-m", "cudaprof"]
NCU = ["ncu", "--clock-control", "none", "--section", "SourceCounters", "--filter-mode", "per-launch-config"]
TRITON_FLAGS = {"autotuned": [], "variants": ["--apart"]}
LEAST_NS = 100_000
HOTTEST_LINES = 3


@dataclass
class Kernel:
    """A kernel's operations by their addresses, and its samples by file and line."""

    operations: dict = field(default_factory=dict)
    samples: Counter = field(default_factory=Counter)

    @property
    def code(self):
        """Tells variants apart, for which the two tools have no common name."""
        return tuple(name for _, name in sorted(self.operations.items()) if name not in ("NOP", "BRA"))


def timed(*command):
    """Returns a command's seconds and its output."""
    began = time.perf_counter()
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    return time.perf_counter() - began, done.stdout


def launches_of_ncu(source_page):
    """Reads the source page, which has a table for each launch and source file."""
    launches = []
    tables = set()
    for row in csv.reader(source_page.splitlines()):
        if row[0] == "File Path":
            file = row[1]
        elif row[0] == "Function Name":
            if not tables or (row[1], file) in tables or row[1] not in {name for name, _ in tables}:
                launches.append(Kernel())
                tables.clear()
            tables.add((row[1], file))
        elif row[0] == "Line No":
            samples_column = row.index("# Samples")
        elif row[0].isdecimal() and row[samples_column].isdecimal():
            launches[-1].samples[file, int(row[0])] += int(row[samples_column])
        elif not row[0] and row[2].startswith("0x"):
            launches[-1].operations[int(row[2], 16)] = operation(row[3].strip())
    return launches


def long_kernels(project):
    """Returns our kernels that are long enough to compare, by their titles."""
    profile = cudaprof.open(project)
    long_names = {row["name"] for row in profile.table("summary").to_pylist() if row["mean_ns"] > LEAST_NS}
    kernels = defaultdict(Kernel)
    for row in profile.sass(start_up=True).to_pylist():
        if row["kernel"] in long_names and row["instruction"]:
            kernel = kernels[row["kernel"], row["variant"]]
            kernel.operations[row["address"]] = operation(row["instruction"])
            place = (row["inlined_file"] or row["file"], row["inlined_line"] or row["line"])
            kernel.samples[place] += row["waiting_percent"]
    return kernels


def gaps(project, source_page):
    """Returns each kernel's largest gap in points, over Nsight Compute's hottest lines."""
    theirs = defaultdict(Counter)
    for launch in launches_of_ncu(source_page):
        theirs[launch.code] += launch.samples
    largest = {}
    for title, kernel in long_kernels(project).items():
        if samples := theirs.get(kernel.code):
            percents = {place: 100 * count / samples.total() for place, count in samples.most_common(HOTTEST_LINES)}
            largest[title] = max(abs(kernel.samples[place] - percent) for place, percent in percents.items())
    assert largest, "no kernel was sampled by both"
    return largest


def contest(name, command, rounds, folder):
    project = folder / f"{name}.cpj"
    report = folder / f"{name}.ncu-rep"
    times = []
    largest_gaps = Counter()
    for _ in range(rounds):
        own_s, _ = timed(*CUDAPROF, "record", "-p", project, "--counters", "stalls", "--", *command)
        own_lines_s, _ = timed(*CUDAPROF, "stalls", project)
        ncu_s, _ = timed(*NCU, "--launch-count", "3", "-f", "-o", report, *command)
        ncu_lines_s, page = timed("ncu", "-i", report, "--page", "source", "--csv", "--print-source", "cuda,sass")
        times.append((own_s, ncu_s, own_s + own_lines_s, ncu_s + ncu_lines_s))
        print(
            f"{name}: record {own_s:.2f} + stalls {own_lines_s:.2f} s, ncu {ncu_s:.2f} + {ncu_lines_s:.2f} s",
            flush=True,
        )
        largest_gaps |= gaps(project, page)
    own_s, ncu_s, own_whole_s, ncu_whole_s = map(statistics.median, zip(*times, strict=True))
    print(f"{name}: recording {own_s:.2f} s, ncu {ncu_s:.2f} s, ratio {own_s / ncu_s:.2f}")
    print(f"  with printing the lines {own_whole_s:.2f} s, ncu {ncu_whole_s:.2f} s, {own_whole_s / ncu_whole_s:.2f}")
    for (kernel, variant), gap in largest_gaps.items():
        print(f"  largest gap {gap:.1f} points: {kernel} {variant or ''}", flush=True)


def command_of(name, folder):
    """Builds a program or, for Triton, runs it once so that neither tool waits for its compiler."""
    if name in TRITON_FLAGS:
        command = [sys.executable, PROGRAMS / "autotuned.py", "slow", *TRITON_FLAGS[name]]
        timed(*command)
        return command
    timed("nvcc", "-O2", "-arch=native", "-lineinfo", PROGRAMS / f"{name}.cu", "-o", folder / name)
    return [folder / name]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", default=["kernels", "stalls", *TRITON_FLAGS])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for program in options.programs:
            contest(program, command_of(program, Path(scratch)), options.rounds, Path(scratch))
