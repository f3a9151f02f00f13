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
from statistics import fmean, stdev

import cudaprof
from cudaprof.analysis import noise
from cudaprof.analysis.comparison import compare, step_sample
from cudaprof.analysis.measurement import Tally
from cudaprof.progress import Progress
from cudaprof.project.comparing import measure_session
from cudaprof.project.source import project_sessions
from cudaprof.trace.criteria import Criteria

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
        for number in range(rounds):
            extra = {"planted": ["./bodies", "5"]} if planted and number % 2 else {}
            for name, command in (commands | extra).items():
                profile = cudaprof.record(command, project=project, session=f"{name}-{number}", cwd=folder)
                assert (profile.complete, profile.exit_status) == (True, 0), profile.warnings


def measured(project):
    """Each program's runs, in the order in which they were recorded."""
    sides, progress = defaultdict(list), Progress()
    for file, session in project_sessions(project, progress):
        if session.complete and not session.pending:
            sides[session.name.rpartition("-")[0]].append(measure_session(file, session, Criteria(), progress))
    return sides


def floor(project):
    """A floor fits where the ratio of the spread to what a single run leads to expect is, pooled, just below 1."""
    ratios = defaultdict(list)

    def report(kind, title, samples, calls=1):
        mean_ns = fmean(sample.ns for sample in samples)
        spread = stdev(sample.ns for sample in samples) / mean_ns
        expected = fmean(sample.expected**2 for sample in samples) ** 0.5
        ratios[kind].append(spread / expected)
        print(
            f"  {title[:56]:56} {mean_ns / calls / 1e3:10.2f} µs a call   spread {spread:7.2%} "
            f"({spread * mean_ns / calls:9.0f} ns a call)   expected {expected:7.2%}   ratio {spread / expected:5.2f}"
        )

    def report_tallies(title, tallies, own_floor):
        if all(tally and tally.ns for tally in tallies):
            report(own_floor, title, [tally.sample(own_floor) for tally in tallies], tallies[0].calls)

    for program, sides in measured(project).items():
        runs = [side.runs[0] for side in sides]
        print(f"{program}, {len(runs)} runs on {sides[0].devices}")
        report_tallies("all kernels", [Tally.sum(run.whole.kernels.values()) for run in runs], noise.ALL_KERNELS)
        if all(run.steps for run in runs):
            report("step", "steady step", [step_sample(run.steps) for run in runs])
        for name in runs[0].whole.kernels:
            report_tallies(name, [run.whole.kernels.get(name) for run in runs], noise.ONE_KERNEL)
        for kind in runs[0].whole.transfers:
            title = f"{kind.name}, {kind.memory}, {kind.bytes} bytes"
            report_tallies(title, [run.whole.transfers.get(kind) for run in runs], kind.floor)
    for kind, own in ratios.items():
        print(f"{kind}: pooled ratio {fmean(ratio**2 for ratio in own) ** 0.5:.2f}, largest {max(own):.2f}")


def judge(project):
    """No run is in two pairs of identical runs."""
    sides, totals, covered = measured(project), Counter(), 0
    for program in PROGRAMS:
        pairs = list(zip(sides[program][::2], sides[program][1::2], strict=False))
        compared = [compare(*pair, Criteria()) for pair in pairs]
        verdicts = Counter(str(each.verdict) for each in compared)
        steps = Counter(str(each.step.change.verdict) for each in compared if each.step)
        rows = Counter(row["verdict"] for each in compared for row in each.by_kernel.records())
        largest = max((abs(each.kernels.change.percent) for each in compared), default=0)
        print(f"{program}: {dict(verdicts)}, at most {largest:.2f}% apart; steps {dict(steps)}; rows {dict(rows)}")
        totals += verdicts
        covered += sum(each.judged.low <= 0 <= each.judged.high for each in compared)
    print(f"{totals.total()} pairs of identical runs: {dict(totals)}; the interval holds zero in {covered}")
    flagged = [
        [row["name"] for row in compare(*pair, Criteria()).by_kernel.records() if row["verdict"] == "slower"]
        for pair in zip(sides["bodies"][::2], sides["planted"], strict=False)
    ]
    found = sum(any(PLANTED in name for name in names) for names in flagged)
    others = sum(PLANTED not in name for names in flagged for name in names)
    print(f"5% planted in {PLANTED}: flagged in {found} of {len(flagged)} pairs, and {others} other rows")


def main():
    parts = {
        "record-floor": lambda project: record(project, FLOOR_RUNS, planted=False),
        "record-fresh": lambda project: record(project, 2 * PAIRS, planted=True),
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
