"""What to fix first: a short list, ranked by the time at stake in the steady state."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from cudaprof.analysis.counter_findings import counter_findings
from cudaprof.analysis.extent import NO_CLOCK
from cudaprof.analysis.families import is_tuned
from cudaprof.analysis.finding import LEAST_SHARE, Finding
from cudaprof.analysis.focus import focus
from cudaprof.analysis.labels import labels
from cudaprof.analysis.steady_state import Intervals, SteadyState
from cudaprof.analysis.steps import NOT_IN_FRAMES, find_steps
from cudaprof.progress import Progress
from cudaprof.trace.arrays import Mask
from cudaprof.trace.memory import remembered
from cudaprof.trace.names import NameStyle
from cudaprof.trace.shortening import shorten
from cudaprof.trace.trace import Trace
from cudaprof.trace.units import Unit, counted, duration, show, size

NO_FINDINGS = "Nothing stands out: no finding has 5% of the time at stake."
TOO_SHORT = "There is too little GPU work to judge: that takes 1 ms of steady steps, or a run of 10 ms."
MOST_FINDINGS = 6
LEAST_IDLE_SHARE = 0.1
# Without steps, set-up cannot be told from the rest, and a run shorter than this is little else.
LEAST_RUN_NS = 10**7
LEAST_STEPS_NS = 10**6
TINY_KERNEL_NS = 10_000
TINY_COPY_BYTES = 64 << 10
MANY = 20
LOW_OCCUPANCY, ENOUGH_OCCUPANCY = 25, 50
# Idle time is no finding of its own when others account for this much of it.
_EXPLAINED = 0.7
_STRETCHES = 9
_ALLOCATING = (
    r"^(cuda(Malloc|Free|Host(Alloc|Register|Unregister))|cuMem(Alloc|Free|Host(Alloc|Register)|Create|Map|Unmap))"
)
_WAITING = r"^(cuda(Device|Stream|Event|Thread)|cu(Ctx|Stream|Event))Synchronize"


def why_none(trace: Trace, range_name: str | None, progress: Progress) -> str:
    if trace.is_frame:
        return NOT_IN_FRAMES
    if not trace.has_clock:
        return f"{NO_CLOCK} Findings need those."
    return NO_FINDINGS if _steady_state(trace, range_name, progress) else TOO_SHORT


def _steady_state(trace: Trace, range_name: str | None, progress: Progress) -> SteadyState | None:
    if not (own := focus(trace, progress)):
        return None
    state = SteadyState(trace, own, find_steps(trace, range_name, progress))
    enough = len(state.calls) and state.span.duration_ns >= (LEAST_STEPS_NS if state.has_steps else LEAST_RUN_NS)
    return state if enough else None


@remembered
def findings(trace: Trace, range_name: str | None, progress: Progress) -> list[Finding]:
    if trace.is_frame:
        return []
    state = _steady_state(trace, range_name, progress)
    progress.report("Looking for findings")
    found = [*(_from_times(state, progress) if state else ()), *counter_findings(trace, state, progress)]
    return sorted(found, key=lambda finding: -finding.stake_ns)


def _from_times(state: SteadyState, progress: Progress) -> list[Finding]:
    rules = _Rules(state, progress)
    causes = [*rules.allocation(), *rules.synchronization(), *rules.tiny_kernels(), *rules.tiny_copies()]
    found = [*rules.idle(causes), *causes, *rules.pageable(), *rules.no_overlap(), *rules.kernels()]
    return sorted(found, key=lambda finding: -finding.stake_ns)[:MOST_FINDINGS]


class _Rules:
    def __init__(self, state: SteadyState, progress: Progress) -> None:
        self._state, self._progress, self._own = state, progress, state.focus
        self._each = "in each step" if state.has_steps else "in the run"
        self._is_kernel, self._is_copy = (state.focus.shapes_of(kind)[state.shapes] for kind in ("kernel", "memcopy"))
        self._bytes = state.focus.values("bytes")[state.shapes]

    def _if_worth(
        self, code: str, title: str, stake_ns: float, evidence: str, remedy: str, where: Intervals
    ) -> Iterator[Finding]:
        share = min(stake_ns / max(self._state.step_ns, 1), 1)
        if share >= LEAST_SHARE:
            yield Finding(code, title, round(stake_ns), 100 * share, evidence, remedy, self._state.example(where))

    def _count(self, found: Intervals) -> int:
        return round(self._state.per_step(found.starts))

    def _time(self, found: Intervals) -> float:
        return self._state.per_step(found.starts, found.lengths)

    def _copies_with(self, memory: str) -> Mask:
        """Between the device and this kind of host memory."""
        shapes = self._own.work.shapes
        sides = [
            np.asarray(pc.equal(shapes[key], memory).fill_null(False), bool)
            for key in ("source_memory", "target_memory")
        ]
        return np.asarray((sides[0] ^ sides[1])[self._state.shapes] & self._is_copy)

    def idle(self, causes: list[Finding]) -> Iterator[Finding]:
        state = self._state
        if self._own.work.times["launch_start_ns"].null_count == len(self._own.work):  # Why it idles is not known.
            return
        gaps = state.idle[np.append(state.starved, True)]
        stake_ns = state.per_step(state.steps.starts, gaps.overlap(state.steps))
        if not state.has_steps:  # Start-up idles for long, but only before some of the calls.
            parts = np.array_split(state.gaps.lengths * state.starved, _STRETCHES)
            stake_ns = min(stake_ns, _STRETCHES * float(np.median([part.sum() for part in parts])))
        if stake_ns < LEAST_IDLE_SHARE * state.step_ns or sum(f.stake_ns for f in causes) >= _EXPLAINED * stake_ns:
            return
        calls, _ = state.api_calls("", self._progress)
        in_calls = min(state.per_step(gaps.starts, calls.merged().overlap(gaps)) / stake_ns, 1)
        evidence = (
            f"The GPU has nothing to do for {duration(stake_ns)} {self._each}, because its next work is not launched "
            f"yet. The CPU spends {in_calls:.0%} of that in CUDA calls, and {1 - in_calls:.0%} in its own code."
            + " Recording itself slows those calls."
            * (in_calls > 0.5)
        )
        remedy = (
            "Launch work earlier: prepare the next batch while the GPU runs, and wait for results later. If launching "
            "itself is the limit, use CUDA graphs, torch.compile or a larger batch."
        )
        yield from self._if_worth("idle", "The GPU waits for the CPU", stake_ns, evidence, remedy, gaps)

    def allocation(self) -> Iterator[Finding]:
        calls, names = self._state.api_calls(_ALLOCATING, self._progress)
        if self._state.has_steps and names:
            own = calls.merged()
            stake_ns = self._state.per_step(own.starts, self._state.idle.overlap(own))
            evidence = (
                f"{counted(self._count(own), 'call')} {self._each} allocate or free memory, mostly {names[0]}. "
                f"The GPU is idle for {duration(stake_ns)} during them."
            )
            remedy = "Allocate once, before the loop, or from a pool with cudaMallocAsync."
            yield from self._if_worth("allocation", "Memory is allocated in the loop", stake_ns, evidence, remedy, own)

    def synchronization(self) -> Iterator[Finding]:
        """One wait in a step is taken to be needed."""
        state = self._state
        waits, names = state.api_calls(_WAITING, self._progress)
        # A wait cost something if the GPU ran dry during it.
        at = np.searchsorted(state.gaps.starts, waits.ends, "right") - 1
        drained = (at >= 0) & (state.gaps.starts[at] >= waits.starts) & (state.gaps.ends[at] >= waits.ends)
        gaps = state.gaps[np.isin(np.arange(len(state.gaps)), at[drained])]
        if (count := self._count(gaps)) >= (3 if state.has_steps else MANY):
            stake_ns = (count - 1) * float(np.median(gaps.lengths))
            evidence = (
                f"{count:,} waits {self._each}, mostly {names[0]}, let the GPU run dry. "
                f"It then idles for {duration(float(np.median(gaps.lengths)))} each time."
            )
            remedy = (
                "Wait once, at the step's end: a stream keeps its order by itself. In PyTorch, avoid .item(), .cpu() "
                "and printing tensors within the step."
            )
            yield from self._if_worth("synchronization", "Needless synchronization", stake_ns, evidence, remedy, gaps)

    def _tiny(self, tiny: Mask, of: Mask) -> tuple[Intervals, Intervals] | None:
        """Those launched one by one, with their gaps, if they are many and most of their kind."""
        state = self._state
        _, launch, sharing = np.unique(state.launches, return_inverse=True, return_counts=True)
        tiny = tiny & of & (sharing[launch] == 1)
        # A step that is itself tiny is many of them over the run.
        many = self._count(state.work[tiny]) >= MANY or (
            tiny.sum() >= 10 * MANY and state.step_ns < 10 * TINY_KERNEL_NS
        )
        return (state.work[tiny], state.gaps[tiny]) if many and 2 * tiny.sum() > of.sum() else None

    def tiny_kernels(self) -> Iterator[Finding]:
        if found := self._tiny(self._state.work.lengths < TINY_KERNEL_NS, self._is_kernel):
            work, gaps = found
            evidence = (
                f"{counted(self._count(work), 'kernel')} {self._each} take under {duration(TINY_KERNEL_NS)}. They run "
                f"for {duration(self._time(work))}, and the GPU idles for {duration(self._time(gaps))} between them."
            )
            remedy = "Replay them as a CUDA graph, or fuse them into fewer kernels, as torch.compile does."
            yield from self._if_worth("tiny_kernels", "Many tiny kernels", self._time(gaps), evidence, remedy, gaps)

    def tiny_copies(self) -> Iterator[Finding]:
        is_launched = np.asarray(self._own.work.shapes["stream"].is_valid(), bool)[self._state.shapes]  # No migration.
        if found := self._tiny(self._bytes < TINY_COPY_BYTES, self._is_copy & is_launched):
            work, gaps = found
            stake_ns = self._time(work) + self._time(gaps)
            evidence = (
                f"{counted(self._count(work), 'copy', 'copies')} {self._each} move under {size(TINY_COPY_BYTES)}. "
                f"With the gaps before them they take {duration(stake_ns)}."
            )
            remedy = "Gather the data in one buffer and copy that once, or keep it on the device."
            yield from self._if_worth("tiny_copies", "Many tiny copies", stake_ns, evidence, remedy, work)

    def pageable(self) -> Iterator[Finding]:
        chosen = self._copies_with("pageable") & (self._bytes >= TINY_COPY_BYTES)
        copies = self._state.work[chosen]
        # A single upload or download is quicker than pinning its memory would be.
        if (stake_ns := self._time(copies)) and (self._state.has_steps or len(copies) >= MANY):
            moved = self._state.per_step(copies.starts, self._bytes[chosen])
            evidence = (
                f"{size(moved)} {self._each} go through pageable host memory, in {duration(stake_ns)} at "
                f"{show(1e9 * moved / stake_ns, Unit.BANDWIDTH)}. Such a copy also blocks the CPU."
            )
            remedy = "Pin the host buffer with cudaMallocHost. In PyTorch, use pin_memory=True and non_blocking=True."
            yield from self._if_worth(
                "pageable_copies", "Copies from pageable memory", stake_ns, evidence, remedy, copies
            )

    def no_overlap(self) -> Iterator[Finding]:
        state = self._state
        copies = state.work[self._copies_with("pinned") & (self._bytes >= TINY_COPY_BYTES)].merged()
        kernels = state.work[self._is_kernel].merged()
        exposed_ns, alone_ns = (
            state.per_step(own.starts, own.lengths - other.overlap(own))
            for own, other in ((copies, kernels), (kernels, copies))
        )
        stake_ns = min(exposed_ns, alone_ns)
        if stake_ns >= LEAST_IDLE_SHARE * state.step_ns and exposed_ns > self._time(copies) / 2 and len(copies) > 2:
            evidence = (
                f"Pinned copies run for {duration(exposed_ns)} {self._each} with no kernel beside them, and kernels "
                f"for {duration(alone_ns)} with no copy."
            )
            remedy = "Copy the next batch on a second stream while this one is computed."
            yield from self._if_worth("no_overlap", "Copies and kernels take turns", stake_ns, evidence, remedy, copies)

    def kernels(self) -> Iterator[Finding]:
        state, own, work = self._state, self._own, self._own.work
        known = state.trace.query(f"SELECT multiprocessors FROM devices WHERE device = {own.device or 0:d}")[0]
        processors = next(iter(known.to_pylist()), None) or 0
        named = labels(state.trace, NameStyle.FULL)
        texts, label = named.texts.to_pylist(), work.labels_of_shapes(named)
        tunable = own.shapes_of("kernel") & ~np.array([is_tuned(text) for text in texts])[label]
        blocks = np.prod([own.values(f"grid_{axis}") for axis in "xyz"], axis=0, dtype=float)
        occupancy = np.asarray(work.shapes["occupancy_percent"].fill_null(100))
        small = tunable & (blocks > 0) & (2 * blocks <= processors)
        low = tunable & ~small & (occupancy <= LOW_OCCUPANCY)
        lost = np.select([small, low], [1 - blocks / max(processors, 1), 1 - occupancy / ENOUGH_OCCUPANCY], 0)

        # Kernels that run side by side fill the device together, and a tiny one is mostly its launch.
        running = state.work[self._is_kernel]
        alone = running.merged().lengths.sum() / max(running.lengths.sum(), 1)
        at_stake = state.work.lengths * lost[state.shapes] * (state.work.lengths >= 2 * TINY_KERNEL_NS) * alone
        for kind in (small, low):
            by_label = np.bincount(label[state.shapes], at_stake * kind[state.shapes], len(texts))
            for worst in (worst for worst in np.argsort(-by_label)[:2] if by_label[worst]):
                mine = (kind & (label == worst))[state.shapes]
                calls, shape = state.work[mine], state.shapes[(at_stake * mine).argmax()]
                name = f"{shorten(texts, 60)[texts[worst]]} runs for {duration(self._time(calls))} {self._each}"
                stake_ns = state.per_step(calls.starts, at_stake[mine])
                if kind is small:
                    evidence = f"{name} with {counted(int(blocks[shape]), 'block')}, on {processors} multiprocessors."
                    remedy = "Split its work into more blocks, or run other kernels beside it on other streams."
                    yield from self._if_worth(
                        "small_grid", "A grid too small for the device", stake_ns, evidence, remedy, calls
                    )
                else:
                    limiter = work.shapes["limiter"][shape].as_py()
                    evidence = f"{name} at a theoretical occupancy of {occupancy[shape]:.3g}%, limited by {limiter}."
                    remedy = _OCCUPANCY_REMEDIES.get(limiter, "Choose a block size of 128 to 512 threads.")
                    remedy += " This helps only if the kernel waits for memory or for its own results."
                    yield from self._if_worth("low_occupancy", "Low occupancy", stake_ns, evidence, remedy, calls)


_OCCUPANCY_REMEDIES = {
    "registers": "Use fewer registers, with __launch_bounds__ or less unrolling.",
    "shared memory": "Use less shared memory for each block, or more threads that share it.",
}
