"""The clocks at which a run's GPU worked, and whether they differ enough to explain a comparison's result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from cudaprof.analysis.events.states import HELD_STATES
from cudaprof.analysis.steps.phases import Phases
from cudaprof.hardware.monitoring import THROTTLE_WORDS, Throttle
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Times
from cudaprof.trace.schema import DEVICE_STATES, GPU_METRICS
from cudaprof.trace.trace import Trace

# A difference in the clocks explains a change if it could have caused this share of it.
_EXPLAINING_SHARE = 0.5
# A clock that stays below this share of the highest is held there.
_HELD_SHARE = 0.97
# A reason for throttling is named if it held for this share of the time.
_NAMED_SHARE = 0.05
# These divide the clock by two or more for moments that are too short to show in its readings.
_BRAKES = (Throttle.HARDWARE_SLOWDOWN, Throttle.OVERHEATED, Throttle.POWER_BRAKE)
_PHYSICAL_REASONS = sum((Throttle.POWER_CAP, Throttle.WARM, *_BRAKES))


@dataclass(frozen=True)
class GpuClocks:
    """The means over the judged time, which is that of the steady steps or else of all GPU work."""

    sm_mhz: float
    memory_mhz: float | None
    # The share of that time in which each reason held.
    throttled: Mapping[Throttle, float]
    # The highest reading of the SM clock in the whole run.
    highest_mhz: int
    # The SM clock, if it never moved while GPU metrics were sampled, and neither power nor heat held it.
    fixed_mhz: int | None


def gpu_clocks(trace: Trace, device: int | None, phases: Phases | None, progress: Progress) -> GpuClocks | None:
    """Returns the clocks of a device, or None if none were read in the judged time."""
    if device is None or not phases or not trace.has(DEVICE_STATES.name):
        return None
    sql = f"""SELECT time_ns, end_ns, sm_clock_mhz, coalesce(memory_clock_mhz, 0), coalesce(reasons, 0)
              FROM ({HELD_STATES}) WHERE device = {device:d} AND sm_clock_mhz > 0"""
    starts_ns, ends_ns, sm_mhz, memory_mhz, reasons = map(np.asarray, trace.whole.query(sql, progress).columns)
    judged_ns = _judged_until(phases, ends_ns) - _judged_until(phases, starts_ns)
    if not judged_ns.any():
        return None

    sampling_from_ns = _first_metric_ns(trace.whole, device, progress)
    fixed_mhz = None
    if sampling_from_ns is not None:
        sampled = (starts_ns >= sampling_from_ns) & (ends_ns > phases.span.start_ns) & (starts_ns < phases.span.end_ns)
        if sampled.sum() > 1 and not np.ptp(sm_mhz[sampled]) and not (reasons[sampled] & _PHYSICAL_REASONS).any():
            fixed_mhz = int(sm_mhz[sampled][0])
    return GpuClocks(
        sm_mhz=float(np.average(sm_mhz, weights=judged_ns)),
        memory_mhz=float(np.average(memory_mhz, weights=judged_ns)) if memory_mhz.all() else None,
        throttled={reason: float(np.average(reasons & reason > 0, weights=judged_ns)) for reason in Throttle},
        highest_mhz=int(sm_mhz.max()),
        fixed_mhz=fixed_mhz,
    )


def _judged_until(phases: Phases, times_ns: Times) -> Times:
    """Returns how much of the judged time has passed at each of these times."""
    steps = phases.main
    edges_ns = np.array([[phases.span.start_ns, phases.span.end_ns]])
    if steps:
        edges_ns = np.column_stack([steps.starts[steps.steady], steps.ends[steps.steady]])
    lengths_ns = edges_ns[:, 1] - edges_ns[:, 0]
    passed_ns = np.cumsum(lengths_ns)
    at_edges_ns = np.column_stack([passed_ns - lengths_ns, passed_ns])
    return np.asarray(np.interp(times_ns, edges_ns.ravel(), at_edges_ns.ravel()), np.int64)


def _first_metric_ns(trace: Trace, device: int, progress: Progress) -> int | None:
    sql = f"SELECT min(time_ns) FROM {GPU_METRICS.name} WHERE device = {device:d}"
    first_ns: int | None = trace.query(sql, progress)[0][0].as_py()
    return first_ns


def locked_mhz(runs: Sequence[GpuClocks], same_gpus: Sequence[GpuClocks]) -> int | None:
    """Returns the clock at which sampling metrics held one of the runs, if other readings show it to be low."""
    highest_mhz = max((run.highest_mhz for run in (*runs, *same_gpus)), default=0)
    return next((run.fixed_mhz for run in runs if run.fixed_mhz and run.fixed_mhz < _HELD_SHARE * highest_mhz), None)


def clock_warning(base: Sequence[GpuClocks], new: Sequence[GpuClocks], percent: float, tolerance: float) -> str:
    """Words a difference in the clocks that could have caused a change of `percent`, or hidden one. Else it is ""."""
    if not base or not new:
        return ""
    is_changed = abs(percent) > tolerance
    found = []
    for text, effect in _differences(base, new):
        explains = effect * percent > 0 and abs(effect) >= _EXPLAINING_SHARE * abs(percent)
        hides = not is_changed and abs(effect) > tolerance
        if (is_changed and explains) or hides:
            found.append(text)
    if not found:
        return ""
    reasons = [_throttling(name, runs) for name, runs in (("The base", base), ("The new session", new))]
    consequence = "The change may come from that." if is_changed else "That may hide a change."
    return " ".join(filter(None, [*found, *reasons, consequence]))


def _differences(base: Sequence[GpuClocks], new: Sequence[GpuClocks]) -> list[tuple[str, float]]:
    """Returns a sentence for each difference, and the percentage by which it could lengthen the new side's time."""
    clocks = {"SM": [[run.sm_mhz for run in side] for side in (base, new)]}
    if all(run.memory_mhz for run in (*base, *new)):
        clocks["memory"] = [[run.memory_mhz or 0 for run in side] for side in (base, new)]
    differences = []
    for name, sides in clocks.items():
        before, after = map(fmean, sides)
        text = f"The GPU's {name} clock averaged {after:,.0f} MHz instead of {before:,.0f} MHz."
        differences.append((text, 100 * (before / after - 1)))
    before, after = (max(_share(side, reason) for reason in _BRAKES) for side in (base, new))
    text = f"The hardware slowed the GPU for {after:.0%} of the time instead of {before:.0%}."
    return [*differences, (text, 100 * (after - before))]


def _share(runs: Sequence[GpuClocks], reason: Throttle) -> float:
    return fmean(run.throttled[reason] for run in runs)


def _throttling(name: str, runs: Sequence[GpuClocks]) -> str:
    shares = {words: _share(runs, reason) for reason, words in THROTTLE_WORDS.items()}
    named = [f"{words} for {share:.0%} of the time" for words, share in shares.items() if share >= _NAMED_SHARE]
    return f"{name} was throttled: {', '.join(named)}." if named else ""
