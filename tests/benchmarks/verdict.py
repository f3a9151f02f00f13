"""Measures the noise floor of comparisons, and checks their verdicts on other recordings. Only `record-*` needs a GPU.

verdict.py record-floor floor.cpj;  verdict.py floor floor.cpj
verdict.py record-fresh fresh.cpj;  verdict.py judge fresh.cpj
"""

import argparse
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cudaprof

ROOT = Path(__file__).parent.parent.parent
COMPILED = ("heat", "bodies", "sorting")
PROGRAMS = (*COMPILED, "model")
FLOOR_RUNS = 8
PAIRS = 10


def record(project, rounds, planted):
    """Programs take turns, so the two runs of a pair are apart in time, with other work between them."""
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        builds = [
            ["nvcc", "-O2", "-arch=native", ROOT / f"tests/programs/{n}.cu", "-o", Path(folder, n)] for n in COMPILED
        ]
        list(pool.map(subprocess.check_call, builds))
        commands = {name: [f"./{name}"] for name in COMPILED}
        commands["model"] = [sys.executable, ROOT / "resources/sample/model.py", "fp32"]
        for number in range(rounds):
            extra = {"planted": ["./bodies", "5"]} if planted and number % 2 else {}
            for name, command in (commands | extra).items():
                profile = cudaprof.record(command, project=project, session=f"{name}-{number}", cwd=folder)
                assert (profile.complete, profile.exit_status) == (True, 0), profile.warnings


def main():
    parts = {
        "record-floor": lambda project: record(project, FLOOR_RUNS, planted=False),
        "record-fresh": lambda project: record(project, 2 * PAIRS, planted=True),
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("project")
    options = parser.parse_args()
    parts[options.part](options.project)


if __name__ == "__main__":
    main()
