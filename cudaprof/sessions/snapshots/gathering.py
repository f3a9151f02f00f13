"""Fetches the events that a job's collectors have written for a request, and cuts the wanted span out of them."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cudaprof.analysis.steps.phases import find_steps
from cudaprof.analysis.steps.steps import Steps
from cudaprof.collector.standby.asking import Asking
from cudaprof.collector.standby.signs import State, pid_of
from cudaprof.errors import CudaprofError
from cudaprof.readers.spool.binaries import Symbols, fetch_symbols, symbols_of
from cudaprof.readers.spool.ring import SpanOf, cut_joined, read_joined
from cudaprof.readers.spool.segments import Joined, common_start_ns, join_all
from cudaprof.results.units import counted
from cudaprof.sessions.snapshots.jobs import Job
from cudaprof.sessions.snapshots.spans import Timing, timing_of
from cudaprof.system.progress import Progress
from cudaprof.trace.census import count_untimed_kernels, count_work
from cudaprof.trace.cutting import cut_to_span
from cudaprof.trace.manifest import Manifest, Problem
from cudaprof.trace.trace import Trace

# A process whose last work is so much older than another's ring takes no part in what the job does now.
_LONG_IDLE_NS = 60 * 10**9


@dataclass(frozen=True)
class Draft:
    """A snapshot that is not stored yet. Its times count from 1970, and those in its tables from `origin_ns`."""

    folder: Path
    manifest: Manifest
    origin_ns: int
    from_ns: int
    until_ns: int
    # Whether it is the flight recorder's past, and not what followed a request.
    is_past: bool = False

    def trace(self) -> Trace:
        return Trace(self.folder, self.manifest.processes)

    def with_problem(self, problem: Problem) -> "Draft":
        return replace(self, manifest=replace(self.manifest, problems=(*self.manifest.problems, problem)))

    def saying_if_empty(self, message: str) -> "Draft":
        if count_work(self.folder, self.manifest.processes):
            return self
        return self.with_problem(Problem("no_cuda_work", message))


@dataclass(frozen=True)
class Gathered:
    """Our own copies of a job's spools, from which a draft is made in `folder`."""

    spools: Sequence[Joined]
    timing: Timing
    symbols: Symbols
    origin_ns: int
    problems: Sequence[Problem]
    folder: Path

    def past(self, progress: Progress) -> Draft:
        """Returns all that the flight recorder holds."""
        timing = self.timing
        starts_ns = {spool: common_start_ns(self.spools, spool) for spool in self.spools}
        from_ns = max(max(start_ns, spool.start_ns) - timing.skew_ns(spool) for spool, start_ns in starts_ns.items())

        def span_of(spool: Joined) -> tuple[int, int]:
            return starts_ns[spool], timing.stopped_ns + timing.skew_ns(spool)

        draft = replace(self._read(span_of, from_ns, timing.stopped_ns, progress), is_past=True)
        # An idle process's ring stands still, and might stretch the snapshot over days. A stuck kernel matters, though.
        for spool, process in zip(self.spools, draft.manifest.processes, strict=True):
            latest_ns = max(start_ns for other, start_ns in starts_ns.items() if other.host == spool.host)
            is_long_idle = spool.newest_segment_ns + _LONG_IDLE_NS < latest_ns
            if is_long_idle and not count_untimed_kernels(draft.folder, process):
                cut_to_span(draft.folder, process, latest_ns, None)
        return draft.saying_if_empty(
            "The flight recorder holds no kernel, copy or memset. The program has launched none yet, or none for so "
            "long that other records have pushed them out."
        )

    def seconds(self, seconds: float, progress: Progress) -> Draft:
        """Returns so many seconds from when all processes were awake, or as many as there are."""
        wanted_from_ns = self.timing.settled_ns
        wanted_until_ns = wanted_from_ns + round(seconds * 1e9)
        # A flight recorder keeps to its bound on disk even now.
        kept_from_ns = max(common_start_ns(self.spools, spool) - self.timing.skew_ns(spool) for spool in self.spools)
        from_ns = max(wanted_from_ns, kept_from_ns)
        until_ns = max(min(wanted_until_ns, self.timing.stopped_ns or wanted_until_ns), from_ns)
        draft = self._read(self._same_span(from_ns, until_ns), from_ns, until_ns, progress)
        if from_ns > wanted_from_ns:
            message = "The snapshot's beginning did not fit into the flight recorder. Raise --flight-mib."
            draft = draft.with_problem(Problem("short_snapshot", message))
        if until_ns < wanted_until_ns:
            draft = draft.with_problem(Problem("short_snapshot", "The program ended before the snapshot did."))
        return draft.saying_if_empty(self._nothing_launched)

    @property
    def _nothing_launched(self) -> str:
        if any(spool.has_ring for spool in self.spools):
            return "The program launched nothing during the snapshot. One without --seconds or --steps has its past."
        return "The program launched nothing during the snapshot. To see into a hang, use --flight-recorder."

    def count_steps(self, progress: Progress) -> int:
        """Counts the steps so far, while the recording goes on."""
        steps = self._all_steps(None, progress)[1]
        return len(steps) if steps else 0

    def steps(self, count: int, progress: Progress) -> Draft:
        """Returns the last whole steps, or all that was recorded if it has not so many."""
        draft, steps = self._all_steps(self.timing.stopped_ns, progress)
        # The first and the last step may be cut.
        whole_count = len(steps) - 2 if steps else 0
        if not steps or whole_count < count:
            message = f"Only {counted(max(whole_count, 0), 'whole step')} could be found, and not {count}."
            return draft.with_problem(Problem("short_snapshot", message)).saying_if_empty(self._nothing_launched)
        from_ns = self.origin_ns + int(steps.marks.opens[-1 - count])
        until_ns = self.origin_ns + int(steps.marks.closes[-2]) - 1
        cut_joined(self.spools, self._same_span(from_ns, until_ns), draft.folder, draft.manifest, progress)
        return replace(draft, from_ns=from_ns, until_ns=until_ns)

    def _all_steps(self, until_ns: int | None, progress: Progress) -> tuple[Draft, Steps | None]:
        from_ns = self.timing.settled_ns
        draft = self._read(self._same_span(from_ns, until_ns or None), from_ns, until_ns or 0, progress)
        return draft, find_steps(draft.trace(), None, progress)

    def _same_span(self, from_ns: int, until_ns: int | None) -> SpanOf:
        def span_of(spool: Joined) -> tuple[int, int | None]:
            skew_ns = self.timing.skew_ns(spool)
            return from_ns + skew_ns, until_ns and until_ns + skew_ns

        return span_of

    def _read(self, span_of: SpanOf, from_ns: int, until_ns: int, progress: Progress) -> Draft:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        manifest = read_joined(self.spools, span_of, self.folder, self.origin_ns, None, self.symbols, progress)
        manifest = replace(manifest, problems=(*manifest.problems, *self.problems))
        return Draft(self.folder, manifest, self.origin_ns, from_ns, until_ns)


def gather(job: Job, asking: Asking, scratch: Path, progress: Progress) -> Gathered:
    """Copies what the collectors have written so far into `scratch`. The request must still stand."""
    answers = asking.answers
    files = job.mailbox.data_files(scratch, progress)
    progress.report("Gathering the events")
    joined = join_all(files, scratch / "joined", have_ended=False)
    answering_stems = {answer.stem for answer in answers}
    answering = [spool for spool in joined if spool.stem in answering_stems]
    if not answering:
        raise CudaprofError("The snapshot's events are gone from the program's folder. Take it again.")
    # A rank that has died lately may be why the others hang.
    oldest_ns = min(spool.whole_from_ns for spool in answering)
    dead = [
        spool for spool in joined if spool not in answering and spool.has_ring and spool.newest_segment_ns >= oldest_ns
    ]
    spools = sorted(answering + dead, key=lambda spool: spool.start_ns)

    stems = {spool.stem for spool in spools}
    originals = [path for path in files if path.suffix == ".spool" and path.stem in stems]
    if job.mailbox.host:
        fetch_symbols(originals, job.mailbox.host, progress)
    origin_ns = min(job.started_ns or spools[0].start_ns, spools[0].start_ns)
    symbols = symbols_of(originals, progress)
    timing = timing_of(answers, spools, asking.first_stems or ())
    return Gathered(spools, timing, symbols, origin_ns, _problems(asking), scratch / "tables")


def _problems(asking: Asking) -> list[Problem]:
    problems = []
    if pids := _pids(asking.silent_stems):
        problems.append(Problem("no_answer", f"No answer came from process {pids}, which is stopped or was killed."))
    if pids := _pids([answer.stem for answer in asking.answers if answer.state is not State.DONE]):
        message = f"Process {pids} did not hand over its last work, which may be missing."
        problems.append(Problem("not_drained", message, incomplete=True))
    return problems


def _pids(stems: Sequence[str]) -> str:
    return ", ".join(str(pid_of(stem)) for stem in stems)
