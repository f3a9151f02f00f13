"""Prints what each finding predicted beside what its remedy saved.

stakes.py ZOO             judges the zoo's packs, of which some have a remedy applied
stakes.py ZOO PROJECT     also those of remedies.cu in PROJECT, which are recorded first if it does not exist
"""

import argparse
import statistics
import subprocess
import tempfile
from pathlib import Path

import cudaprof

ROOT = Path(__file__).parent.parent.parent
REMEDIES = ("idle", "pageable", "sync", "tiny", "allocation", "overlap", "grid", "occupancy")
# The session with the fault, the one with its remedy, and the finding that asks for that remedy.
IN_ZOO = (
    ("streams.cpz::waits", "streams.cpz::base", "idle"),
    ("streams.cpz::periodic", "streams.cpz::base", "periodic_stall"),
    ("streams.cpz::copy1", "streams.cpz::copy4", "no_overlap"),
    ("streams.cpz::kern1", "streams.cpz::kern4", "small_grid"),
    ("train.cpz::both", "train.cpz::item", "idle"),
    ("train.cpz::item", "train.cpz::fixed", "synchronization"),
    ("generate.cpz::cudnn", "generate.cpz::one-call", "idle"),
    ("generate.cpz::eager-a", "generate.cpz::static-warm", "tiny_kernels"),
    ("compile.cpz::default-warm", "compile.cpz::graphs-warm", "tiny_kernels"),
)


def record(project):
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "remedies")
        subprocess.check_call(["nvcc", "-O2", "-arch=native", ROOT / "resources/sample/remedies.cu", "-o", program])
        for fault in REMEDIES:
            cudaprof.record([program, fault], project=project, session=fault)
            cudaprof.record([program, fault, "fixed"], project=project, session=f"{fault}-fixed")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("zoo")
    parser.add_argument("project", nargs="?")
    options = parser.parse_args()
    cases = [(f"{options.zoo}/{faulty}", f"{options.zoo}/{fixed}", code) for faulty, fixed, code in IN_ZOO]
    if project := options.project:
        if not Path(project).exists():
            record(project)
        cases += [(f"{project}::{fault}", f"{project}::{fault}-fixed", None) for fault in REMEDIES]

    errors = []
    for faulty, fixed, code in cases:
        before = cudaprof.open(faulty)
        finding = next(row for row in before.findings().to_pylist() if code in (None, row["code"]))
        saved_ns = before.steps().elapsed_ns - cudaprof.open(fixed).steps().elapsed_ns
        errors.append(finding["stake_ns"] / saved_ns - 1)
        times = f"predicted {finding['stake_ns'] / 1e6:8.3f} ms   saved {saved_ns / 1e6:8.3f} ms"
        print(f"{Path(faulty).name:28} {finding['code']:16} {times}   {errors[-1]:+5.0%}")
    print(f"Median error {statistics.median(map(abs, errors)):.1%}, largest {max(map(abs, errors)):.0%}")


if __name__ == "__main__":
    main()
