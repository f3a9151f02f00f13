"""Whether two sessions can be compared at all."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cudaprof.analysis.compare.gpu_clocks import GpuClocks, locked_mhz
from cudaprof.analysis.compare.measurement import Measurement
from cudaprof.analysis.compare.totals import Totals
from cudaprof.analysis.steps.steps import Steps
from cudaprof.trace.names import base_name
from cudaprof.trace.needs import Need
from cudaprof.trace.terms import CUDA_TERMS, Terms

# Two sides are alike if they share this much of their kernel time, or of their ranges' names.
ALIKE = 0.5
_INTERPRETER = re.compile(r"(python|pt_main_thread|torchrun|julia|java|ba?sh|sh|mpirun|srun|env)[\d.]*", re.IGNORECASE)
# With only one range in common, sides must also share this much of their kernel time.
_LEAST_SHARED_WITH_ONE_RANGE = 0.1
# nvprof's text keeps this many characters of a device's name.
_CUT_NAME_LENGTH = 15


@dataclass(frozen=True)
class Extra:
    """Something that a recording may go without. It can lengthen a step that the host bounds by `most_percent`."""

    need: Need
    name: str
    most_percent: int


_EXTRAS = (Extra(Need.STACKS, "stacks", most_percent=20), Extra(Need.MEMORY, "memory", most_percent=10))


@dataclass(frozen=True, eq=False)
class Side:
    """One of the two sessions in a comparison. A field that is not known is None.

    `subject` is its program or script. `selection` describes which part of the program was recorded, and `flaw` says
    why its runs may lack work; both may be empty. `has_true_times` is false for a frame replayed by a software driver.
    """

    name: str
    runs: Sequence[Measurement]
    subject: str | None = None
    command: str | None = None
    devices: str | None = None
    driver: str | None = None
    collector: str | None = None
    selection: str = ""
    flaw: str = ""
    has_untimed_kernels: bool = False
    offers: frozenset[Need] = frozenset([Need.CUDA_RUN])
    terms: Terms = CUDA_TERMS
    has_true_times: bool = True

    @property
    def steps(self) -> Steps | None:
        """The first run's steps, if every run has steps."""
        return self.runs[0].steps if all(run.steps for run in self.runs) else None

    @property
    def step_counts(self) -> list[int]:
        """The distinct numbers of steps in its runs, rising."""
        return sorted({len(run.steps or ()) for run in self.runs})

    @property
    def programs(self) -> frozenset[str]:
        """The names of the programs that did GPU work, except interpreters and launchers, which run anything."""
        return frozenset(name for name in self.runs[0].programs if not _INTERPRETER.fullmatch(name))

    @property
    def gpu_clocks(self) -> list[GpuClocks]:
        """The clocks of those runs in which they were read."""
        return [run.gpu_clocks for run in self.runs if run.gpu_clocks]

    @property
    def whole(self) -> Totals:
        """The totals of its whole first run."""
        return self.runs[0].whole.totals


def shared_time(base: Totals, new: Totals) -> float:
    """Returns the share of a side's kernel time in kernels that both have, by base name: the smaller of the two."""
    before = base.kernel_times
    after = new.kernel_times
    if before and before.keys() == after.keys():
        return 1
    before = _by_base_name(before)
    after = _by_base_name(after)
    common = before.keys() & after.keys()

    def common_share(times: dict[str, float]) -> float:
        return sum(times[name] for name in common) / max(sum(times.values()), 1)

    return min(common_share(before), common_share(after))


def _by_base_name(times: dict[str, float]) -> dict[str, float]:
    summed: dict[str, float] = defaultdict(float)
    for name, ns in times.items():
        summed[base_name(name)] += ns
    return summed


def same_program(base: Side, new: Side) -> bool | None:
    """Tells whether both sides ran the same program or script, or returns None if that is not known."""
    if base.subject and new.subject:
        return base.subject == new.subject
    if base.programs and new.programs:
        return bool(base.programs & new.programs)
    return None


def why_unrelated(base: Side, new: Side) -> str:
    """Says why the sides look like different programs, if they do.

    Kernel names alone mislead both ways: a new data type renames all kernels, and unrelated models share libraries.
    """
    is_same = same_program(base, new)
    if is_same:
        return ""
    shared = shared_time(base.whole, new.whole)
    base_state = base.runs[0].steady
    new_state = new.runs[0].steady
    if base_state and new_state:
        shared = max(shared, shared_time(base_state.step.totals, new_state.step.totals))
    before = base.runs[0].range_names
    after = new.runs[0].range_names
    common_ranges = len(before & after)
    both_have_ranges = bool(before and after)
    ranges_alike = both_have_ranges and common_ranges >= ALIKE * len(before | after)
    ranges_differ = both_have_ranges and not ranges_alike
    programs_and_ranges_differ = is_same is False and ranges_differ
    if shared >= ALIKE and not programs_and_ranges_differ:
        return ""
    if ranges_alike and (common_ranges > 1 or shared >= _LEAST_SHARED_WITH_ONE_RANGE):
        return ""
    evidence = [f"they share {shared:.0%} of their kernel time"]
    if is_same is False:
        evidence.append("their programs differ")
    if ranges_differ:
        evidence.append("their NVTX ranges differ")
    return f"These look like unrelated programs: {', '.join(evidence)}."


def _are_same_name(first: str, second: str) -> bool:
    return first == second or first == second[:_CUT_NAME_LENGTH] or second == first[:_CUT_NAME_LENGTH]


def extras_of(side: Side, other: Side) -> list[Extra]:
    """Returns what slows the host on this side alone, if one tool recorded both."""
    if side.collector != other.collector:
        return []
    return [extra for extra in _EXTRAS if extra.need in side.offers - other.offers]


def recorded_with(side: Side, extras: Sequence[Extra]) -> str:
    """Words the extras, as in "new was recorded with stacks and memory"."""
    return f"{side.name} was recorded with {' and '.join(extra.name for extra in extras)}"


def have_same_gpus(base: Side, new: Side) -> bool:
    """Tells whether the sides ran on GPUs of one model, as far as that is known."""
    return not base.devices or not new.devices or _are_same_name(base.devices, new.devices)


def why_clocks_locked(base: Side, new: Side) -> str:
    """Says that a side cannot be judged, if sampling GPU metrics held its clock down."""
    for side, other in ((base, new), (new, base)):
        if mhz := locked_mhz(side.gpu_clocks, other.gpu_clocks if have_same_gpus(base, new) else ()):
            return (
                f"{side.name} was recorded with --gpu-metrics, and its GPU's clock was then held at {mhz:,} MHz. "
                "Record it without that option."
            )
    return ""


def differences(base: Side, new: Side) -> Iterator[str]:
    """Yields a warning for each difference in how the sides were recorded."""
    facts = {
        "devices": (base.devices, new.devices),
        "drivers": (base.driver, new.driver),
        "collectors": (base.collector, new.collector),
    }
    for what, (before, after) in facts.items():
        if before and after and not _are_same_name(before, after):
            yield f"The {what} differ: {before} and {after}. The change may come from that."
    for side, other in ((base, new), (new, base)):
        if extras := extras_of(side, other):
            yield f"Only {recorded_with(side, extras)}, which slows the host. The change may come from that."
    sampled = [side.name for side in (base, new) if any(run.has_gpu_metrics for run in side.runs)]
    if len(sampled) == 1:
        yield f"Only {sampled[0]} was recorded with --gpu-metrics, which takes CPU time. The change may come from that."
    if base.selection != new.selection:
        yield f"Different parts were recorded: {base.selection or 'everything'} and {new.selection or 'everything'}."
    for side in (base, new):
        if side.flaw:
            yield f"{side.name} {side.flaw}, so it may lack work."
