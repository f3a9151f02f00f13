"""Whether two sessions can be compared at all, and on what basis."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cudaprof.analysis.measurement import Measurement, Totals
from cudaprof.analysis.steps import Steps
from cudaprof.trace.names import base_name

_INTERPRETER = re.compile(r"(python|pt_main_thread|torchrun|julia|java|ba?sh|sh|mpirun|srun|env)[\d.]*", re.IGNORECASE)
_ALIKE = 0.5
_KINDRED = 0.1
# nvprof's text keeps this much of a device's name.
_CUT_NAME = 15


@dataclass(frozen=True, eq=False)
class Side:
    """A session. `subject` is its program or script, and `flaw` why its runs may lack work. None is not known."""

    name: str
    runs: Sequence[Measurement]
    subject: str | None = None
    devices: str | None = None
    driver: str | None = None
    collector: str | None = None
    selection: str = ""
    flaw: str = ""
    is_frame: bool = False
    has_true_times: bool = True

    @property
    def steps(self) -> Steps | None:
        return self.runs[0].steps if all(run.steps for run in self.runs) else None

    @property
    def programs(self) -> frozenset[str]:
        return frozenset(name for name in self.runs[0].programs if not _INTERPRETER.fullmatch(name))


def shared_time(base: Totals, new: Totals) -> float:
    """The lesser of the two sides' shares of kernel time that is in kernels which the other has too, by base name."""
    sides: list[Counter[str]] = [Counter(), Counter()]
    for times, totals in zip(sides, (base, new), strict=True):
        for name, tally in totals.kernels.items():
            times[base_name(name)] += round(tally.ns)
    common = sides[0].keys() & sides[1].keys()
    return min(sum(times[name] for name in common) / max(times.total(), 1) for times in sides)


def same_program(base: Side, new: Side) -> bool | None:
    if base.subject and new.subject:
        return base.subject == new.subject
    return bool(base.programs & new.programs) if base.programs and new.programs else None


def why_unrelated(base: Side, new: Side) -> str:
    """Kernel names alone mislead both ways: a new data type renames all, and any two models share a library's."""
    first, second = base.runs[0], new.runs[0]
    same, shared = same_program(base, new), shared_time(first.whole, second.whole)
    common, either = first.range_names & second.range_names, first.range_names | second.range_names
    ranges_alike = len(common) >= _ALIKE * len(either) if first.range_names and second.range_names else None
    if same or (shared >= _ALIKE and not (same is False and ranges_alike is False)):
        return ""
    if ranges_alike and (len(common) > 1 or shared >= _KINDRED):
        return ""
    evidence = [f"they share {shared:.0%} of their kernel time"]
    evidence += ["their programs differ"] * (same is False) + ["their NVTX ranges differ"] * (ranges_alike is False)
    return f"These look like unrelated programs: {', '.join(evidence)}."


def steps_correspond(base: Side, new: Side) -> bool:
    """Steps that were found by their kernels are the same step only if about as many of the same kernels repeat."""
    first, second = base.runs[0], new.runs[0]
    if not (base.steps and new.steps and first.per_step and second.per_step):
        return False
    if (len(base.steps) == 1) != (len(new.steps) == 1):  # That one is all warm-up.
        return False
    if base.steps.range is not None and base.steps.range == new.steps.range:
        return True
    calls = sorted(
        sum(tally.calls for tally in totals.kernels.values()) for totals in (first.per_step, second.per_step)
    )
    return shared_time(first.per_step, second.per_step) >= _ALIKE and calls[0] > _ALIKE * calls[1]


def missed_range(base: Side, new: Side) -> str | None:
    """The range that is one side's step, and that the other has too, but too rarely or among others."""
    runs = (*base.runs, *new.runs)
    ranges = [run.steps.range for run in runs if run.steps and run.steps.range is not None]
    everywhere = (name for name in ranges if all(name in run.range_names for run in runs))
    return None if steps_correspond(base, new) else next(everywhere, None)


def differences(base: Side, new: Side) -> Iterator[str]:
    for what, key in (("devices", "devices"), ("drivers", "driver"), ("collectors", "collector")):
        values = getattr(base, key), getattr(new, key)
        if (
            all(values)
            and values[0] != values[1]
            and values[0][:_CUT_NAME] != values[1]
            and values[1][:_CUT_NAME] != values[0]
        ):
            yield f"The {what} differ: {values[0]} and {values[1]}. The change may come from that."
    if base.selection != new.selection:
        parts = (side.selection or "everything" for side in (base, new))
        yield "Different parts were recorded: {} and {}.".format(*parts)
    yield from (f"{side.name} {side.flaw}, so it may lack work." for side in (base, new) if side.flaw)
