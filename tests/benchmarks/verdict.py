"""Measures the noise floor of comparisons, and checks their verdicts on other recordings. Only `record-*` needs a GPU.

verdict.py record-floor floor.cpj;  verdict.py floor floor.cpj
verdict.py record-fresh fresh.cpj;  verdict.py judge fresh.cpj
"""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import cudaprof
from cudaprof.analysis.compare import noise
from cudaprof.analysis.compare.clock import IDLE
from cudaprof.analysis.compare.criteria import Criteria
from cudaprof.analysis.compare.judging import compare
from cudaprof.analysis.compare.measurement import Scope
from cudaprof.analysis.compare.tallies import samples
from cudaprof.sessions.comparing import measure_session
from cudaprof.sessions.opening import project_sessions
from cudaprof.system.progress import Progress

ROOT = Path(__file__).parent.parent.parent
COMPILED = ("heat", "bodies", "sorting")
PROGRAMS = (*COMPILED, "model")
FLOOR_RUNS = 20
PAIRS = 10
PLANTED = "energy"


def record(project, rounds, planted):
    """Programs take turns, so the two runs of a pair are apart in time, with other work between them."""
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        builds = [
            ["nvcc", "-O2", "-arch=native", ROOT / f"tests/programs/{n}.cu", "-o", Path(folder, n)] for n in COMPILED
        ]
        list(pool.map(subprocess.check_call, builds))
        commands = {name: [f"./{name}"] for name in COMPILED}
        commands["model"] = [sys.executable, ROOT / "resources/sample/model.py", "fp32"]
        for number in rounds:
            extra = {"planted": ["./bodies", "5"]} if planted and number % 2 else {}
            for name, command in (commands | extra).items():
                profile = cudaprof.record(command, project=project, session=f"{name}-{number}", cwd=folder)
                assert (profile.complete, profile.exit_status) == (True, 0), profile.warnings


def measured(project):
    """Gives each program's runs, in the order in which they were recorded."""
    sides = defaultdict(list)
    for file, session in project_sessions(project, Progress()):
        if session.complete and not session.pending:
            sides[session.name.rpartition("-")[0]].append(measure_session(file, session, Criteria(), Progress()))
    return sides


def floor(project):
    """A floor fits where the ratio of the spread to what a single run leads to expect is, pooled, just below 1."""
    ratios = defaultdict(list)

    def report(kind, title, times, expected):
        spread = times.std(ddof=1) / times.mean()
        ratios[kind].append(spread / expected)
        print(f"  {title[:56]:56} {times.mean() / 1e3:10.2f} µs   spread {spread:7.2%}   expected {expected:7.2%}")

    def report_rows(kind, tallies, own_floor, rows):
        together, _ = samples(tallies, [], [(own_floor, rows)], same_steps=True)
        for row in np.flatnonzero(rows & together.ns.all(axis=0)):
            expected = np.mean(together.deviation[:, row] ** 2) ** 0.5
            report(kind, tallies[0].names[row] or kind, together.ns[:, row], expected)

    for program, sides in measured(project).items():
        steps = [side.runs[0].within(Scope.STEP) for side in sides]
        print(f"{program}, {len(steps)} runs on {sides[0].devices}")
        report_rows("all kernels", [step.totals.kernels for step in steps], noise.ALL_KERNELS, np.ones(1, bool))
        report("idle", "idle", np.array([step.clock.ns[IDLE] for step in steps]), noise.IDLE_SHARE)
        first = steps[0].totals
        rows = [step.totals.work.for_names(first.work.names) for step in steps]
        report_rows("one kernel", rows, noise.ONE_KERNEL, first.is_kernel)
        may_page = np.isin(np.arange(len(first.work)), first.variants.name_indices[first.may_page])
        report_rows("pageable copy", rows, noise.PAGEABLE_COPY, may_page)
        report_rows("pinned copy", rows, noise.PINNED_COPY, ~first.is_kernel & ~may_page)
    for kind, of_kind in ratios.items():
        print(f"{kind}: pooled ratio {np.mean(np.square(of_kind)) ** 0.5:.2f}, largest {max(of_kind):.2f}")


def judge(project):
    """No run is in two pairs of identical runs."""
    sides = measured(project)
    totals = Counter()
    all_rows = Counter()
    covered = 0
    for program in PROGRAMS:
        pairs = zip(sides[program][::2], sides[program][1::2], strict=False)
        compared = [compare(*pair, Criteria()) for pair in pairs]
        verdicts = Counter(str(each.verdict) for each in compared)
        rows = Counter(row["verdict"] for each in compared for row in each.tables.kernels.records())
        largest = max((abs(each.elapsed.measured.percent) for each in compared), default=0)
        passed = sum(not each.gate_failure(3) for each in compared)
        print(f"{program}: {dict(verdicts)}, at most {largest:.2f}% apart, {passed} pass at 3%; rows {dict(rows)}")
        totals += verdicts
        all_rows += rows
        covered += sum(each.judged.low <= 0 <= each.judged.high for each in compared)
    print(f"{totals.total()} pairs of identical runs: {dict(totals)}; the interval holds zero in {covered}")
    print(f"Their {all_rows.total()} rows: {dict(all_rows)}")
    flagged = [
        [row["name"] for row in compare(*pair, Criteria()).tables.kernels.records() if row["verdict"] == "slower"]
        for pair in zip(sides["bodies"][::2], sides["planted"], strict=False)
    ]
    found = sum(any(PLANTED in name for name in names) for names in flagged)
    others = sum(PLANTED not in name for names in flagged for name in names)
    print(f"5% planted in {PLANTED}: flagged in {found} of {len(flagged)} pairs, and {others} other rows")


def main():
    parts = {
        "record-floor": lambda project: record(project, range(FLOOR_RUNS), planted=False),
        "record-fresh": lambda project: record(project, range(2 * PAIRS), planted=True),
        "floor": floor,
        "judge": judge,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("project")
    options = parser.parse_args()
    parts[options.part](options.project)


if __name__ == "__main__":
    main()
