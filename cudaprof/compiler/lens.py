"""The two lines that stand above a kernel: what was measured, and what the compiler says."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import groupby
from typing import Any

from cudaprof.analysis.compare.spellings import same_kernels
from cudaprof.analysis.counters.diagnoses import LOW_ACHIEVED_PERCENT, faults
from cudaprof.analysis.counters.metrics import BUSY_PERCENT
from cudaprof.compiler.kernel import CompiledKernel
from cudaprof.hardware.occupancy import FEWEST_LAUNCHED_REGISTERS
from cudaprof.results import columns as c
from cudaprof.results.units import counted, duration, size

Row = Mapping[str, Any]
WARN_BELOW_PERCENT, BAD_BELOW_PERCENT = 50, 25
IDLE_BELOW_PERCENT = 30


class Level(Enum):
    """The sign says what the colour does."""

    GOOD = "✔"
    WARNING = "▲"
    BAD = "✖"
    UNKNOWN = "○"


@dataclass(frozen=True)
class Line:
    level: Level
    text: str


@dataclass(frozen=True)
class Lens:
    """`record` and `shared_bytes` are the kernel's, for the launch that was measured."""

    kernel: CompiledKernel
    record: Row
    shared_bytes: int
    runtime: Line
    static: Line
    advice: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Measured:
    """A session's kernels by their full names, each with its metrics and the launch that took the most time.

    `code_ns` is when the session began or, if that was earlier, when its program was built. `began_ns` is the former.
    """

    session: str
    arch: str | None
    began_ns: int | None
    code_ns: int | None
    kernels: Mapping[str, Row]

    def doubt(self, changed_ns: int | None) -> str:
        """Why it may not be of a source last changed then. That is None for one with unsaved edits."""
        if changed_ns is None or (self.began_ns and self.began_ns < changed_ns):
            return "older than the source"
        return "of a program that is older than the source" if self.code_ns and self.code_ns < changed_ns else ""


def lenses(
    kernels: Sequence[CompiledKernel],
    measured: Measured | None,
    changed_ns: int | None,
    removed: Mapping[str, Sequence[int]] | None = None,
    block: int | None = None,
) -> list[Lens]:
    rows = measured.kernels if measured else {}
    names = same_kernels({kernel.name for kernel in kernels}, set(rows))
    found = []
    for kernel in kernels:
        row = rows.get(names.get(kernel.name, kernel.name), {})
        dynamic_bytes = row.get(c.DYNAMIC_SHARED.key) or 0
        record = kernel.record(block or row.get("threads"), dynamic_bytes)
        lines = [] if kernel.optimised_away else (removed or {}).get(kernel.name, [])
        doubt = measured.doubt(changed_ns) if measured else ""
        advice = [*record["advice"], *([_removed(lines)] if lines else [])]
        advice += [f"It {fault.evidence}. {fault.remedy}" for fault in faults(row) if not doubt]
        runtime = _runtime(kernel, measured, row, doubt)
        found.append(
            Lens(
                kernel,
                record,
                (kernel.shared_bytes or 0) + dynamic_bytes,
                runtime,
                _static(record, row, bool(lines)),
                tuple(advice),
            )
        )
    return found


def _runtime(kernel: CompiledKernel, measured: Measured | None, row: Row, doubt: str) -> Line:
    if not measured:
        return Line(Level.UNKNOWN, "not measured: no session is chosen")
    if not row:
        return Line(Level.UNKNOWN, f'not measured: it did not run in "{measured.session}"')
    sm, memory, achieved, dram = (row.get(column.key) for column in (c.SM, c.MEMORY, c.ACHIEVED, c.DRAM))
    facts = [f"{duration(row['mean_ns'])} × {row['calls']:,}" if row["mean_ns"] else counted(row["calls"], "call")]
    facts += [f"{title} {value:.0f}%" for title, value in (("SM", sm), ("occupancy", achieved)) if value is not None]
    facts += [] if dram is None else [f"memory {dram / 1e9:,.{0 if dram >= 1e10 else 1}f} GB/s"]
    facts += [f"{row['bound']}-bound"] if row.get("bound") else ["no counters were read"] * (len(facts) == 1)
    if measured.arch and measured.arch != kernel.arch.rstrip("af"):
        facts.append(f"on {measured.arch}")
    else:
        doubt = doubt or _other_build(kernel, row)
    if not doubt and not measured.began_ns:
        doubt = "of unknown age"
    text = " · ".join(facts)
    if doubt or sm is None or memory is None:
        return Line(Level.UNKNOWN, f"{doubt}: {text}" if doubt else text)
    if max(sm, memory) < IDLE_BELOW_PERCENT:
        return Line(Level.BAD, text)
    few = achieved is not None and achieved < LOW_ACHIEVED_PERCENT
    return Line(Level.WARNING if few or max(sm, memory) < BUSY_PERCENT or any(faults(row)) else Level.GOOD, text)


def _other_build(kernel: CompiledKernel, row: Row) -> str:
    if kernel.registers is None or kernel.shared_bytes is None:
        return ""
    if row["registers"] not in (None, kernel.registers, max(kernel.registers, FEWEST_LAUNCHED_REGISTERS)):
        return f"of another build, with {row['registers']} registers"
    # A launch pads the static shared memory to the alignment of what follows it.
    shared, most_padding = row.get(c.STATIC_SHARED.key), 1024 if row.get(c.DYNAMIC_SHARED.key) else 16
    if shared is not None and not 0 <= shared - kernel.shared_bytes < most_padding:
        return f"of another build, with {size(shared)} of shared memory"
    return ""


def _static(record: Row, row: Row, has_lost_work: bool) -> Line:
    if record["doubt"]:
        return Line(Level.BAD if record["spill_bytes"] else Level.UNKNOWN, record["doubt"])
    percent, dynamic = record["occupancy_percent"], row.get(c.DYNAMIC_SHARED.key)
    facts = ["optimised away"] * bool(record["optimised_away"]) + [f"{record['registers']} registers"]
    facts.append(f"{size(record['shared_bytes'])} shared" + (f" + {size(dynamic)} at launch" if dynamic else ""))
    if (record["barriers"] or 0) > 1:  # One is what __syncthreads takes, and limits nothing.
        facts.append(f"{record['barriers']} barriers")
    if percent is not None:
        limit = f", limited by {record['limiter']}" * (record["limiter"] != "none")
        facts.append(f"max. occupancy {percent:.3g}% at {counted(record['block'], 'thread')}{limit}")
    else:
        facts.append(f"occupancy is not known for {record['arch']}")
    if (spills := (record["spill_bytes"] or 0) + record["callee_spill_bytes"]) or record["stack_bytes"]:
        facts.append(f"spills {size(spills)}" if spills else f"{size(record['stack_bytes'])} local")
    if record["optimised_away"] or spills or (percent is not None and percent < BAD_BELOW_PERCENT):
        level = Level.BAD
    elif record["stack_bytes"] or has_lost_work or (percent is not None and percent < WARN_BELOW_PERCENT):
        level = Level.WARNING
    else:
        level = Level.UNKNOWN if percent is None else Level.GOOD
    return Line(level, " · ".join(facts))


def _removed(lines: Sequence[int]) -> str:
    runs = [[line for _, line in run] for _, run in groupby(enumerate(lines), lambda each: each[1] - each[0])]
    listed = ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    what = (
        f"Lines {listed} were removed, since their results are"
        if len(lines) > 1
        else f"Line {listed} was removed, since its result is"
    )
    return f"{what} never stored. To keep the work, store a result to global memory."
