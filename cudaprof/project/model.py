"""What a project holds."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from pathlib import Path

from cudaprof.collector.ending import Ending
from cudaprof.collector.passes import pass_of, wanted_passes
from cudaprof.collector.settings import Settings
from cudaprof.debugger.plan import Plan
from cudaprof.errors import CudaprofError
from cudaprof.hardware.gpu import Gpu
from cudaprof.trace.manifest import CAPTURE_FILE, FRAME_TOOL, Manifest, Problem, StoredProcess
from cudaprof.trace.needs import Need
from cudaprof.trace.terms import CUDA_TERMS, FRAME_TERMS, Terms

_MOST_OUTCOMES_NAMED = 4


class Occasion(StrEnum):
    """Why a snapshot was taken."""

    REQUEST = "request"
    SLOW_STEP = "slow-step"
    HANG = "hang"
    OUT_OF_MEMORY = "out-of-memory"


@dataclass(frozen=True)
class ExtraFile:
    """A file that a run needs besides its tables. `contents` tells a user who shares it what such a file holds."""

    name: str
    checksum: int | None
    contents: str


@dataclass(frozen=True)
class StoredFile:
    """A file that a run needs. It has no checksum if it was stored before version 5 of the format."""

    path: Path
    checksum: int | None


@dataclass(frozen=True)
class Outcome:
    """The result of one run, from one recorder or import. An outcome is `pending` until its events are stored."""

    run: int
    rank: int | None = None
    pending: bool = False
    ending: Ending | None = None
    manifest: Manifest = field(default_factory=Manifest)

    @property
    def extra_files(self) -> list[ExtraFile]:
        if self.manifest.tool != FRAME_TOOL:
            return []
        contents = "captured frames with their shaders and textures"
        return [ExtraFile(CAPTURE_FILE, self.manifest.capture_checksum, contents)]

    def stored_files(self, run_folder: Path) -> list[StoredFile]:
        """Lists the tables and extra files, without which the run is damaged. Its log is not among them."""
        files = []
        for process in self.manifest.processes:
            for table in process.tables:
                files.append(StoredFile(process.path(run_folder, table), process.checksum(table)))
        for extra in self.extra_files:
            files.append(StoredFile(run_folder / extra.name, extra.checksum))
        return files


@dataclass(frozen=True)
class Session:
    """A recording, which has `settings`, or an import.

    A recording runs its program once for each repeat. These are the *timed runs*, and `outcomes` has an entry for each
    timed run and rank. An *extra pass* is one more run, for what would spoil the timings, such as counters.
    """

    id: str
    name: str
    created: datetime
    settings: Settings | None = None
    imported_from: str | None = None
    # The job of a launcher such as mpirun, if each of the job's `ranks` ran a recorder (a `cudaprof record`).
    job: str | None = None
    ranks: int = 1
    outcomes: tuple[Outcome, ...] = ()
    note: str = ""
    # One outcome for each extra pass that has begun.
    extra_passes: tuple[Outcome, ...] = ()
    # Where a remote host keeps a run until it is fetched, if not in the usual folder.
    host_folder: str | None = None
    # Why it was taken, if it is a snapshot of a job that stood by.
    snapshot: Occasion | None = None

    @property
    def all_outcomes(self) -> tuple[Outcome, ...]:
        """Every outcome that has files: those of the timed runs, then those of the extra passes."""
        return self.outcomes + self.extra_passes

    @property
    def runs(self) -> list[int]:
        """The numbers of the timed runs."""
        return sorted({outcome.run for outcome in self.outcomes})

    @property
    def rank_count(self) -> int:
        """How many ranks took part.

        That may be more than `ranks`, which counts recorders: an import has no recorder, and a single recorder may
        have started a launcher with many ranks.
        """
        seen_ranks: set[int | None] = set()
        for outcome in self.outcomes:
            seen_ranks.update(process.rank for process in outcome.manifest.processes)
        seen_ranks.discard(None)
        return max(self.ranks, len(seen_ranks))

    @property
    def pending(self) -> bool:
        """Whether some run has yet to be stored."""
        return any(outcome.pending for outcome in self.all_outcomes)

    @property
    def stands_by(self) -> bool:
        """Whether its program may still run, and give snapshots."""
        return self.pending and self.settings is not None and self.settings.stands_by

    @property
    def origin(self) -> str:
        """The command that was recorded, prefixed by any remote host, or else the file that was imported."""
        if self.settings is None:
            return self.imported_from or ""
        if self.host:
            return f"{self.host}: {self.settings.command_line}"
        return self.settings.command_line

    @property
    def host(self) -> str | None:
        return self.settings.host if self.settings else None

    @property
    def _is_frame(self) -> bool:
        return any(outcome.manifest.tool == FRAME_TOOL for outcome in self.outcomes)

    @property
    def has_collectives(self) -> bool:
        """Whether it knows more of NCCL's operations than their kernels."""
        return self._has_table("collectives")

    @property
    def offers(self) -> frozenset[Need]:
        """What the session's traces offer to views, as far as that is known before a trace is opened.

        Only an open trace can tell that it lacks timestamps, so `Need.TIMESTAMPS` is always included.
        """
        offered = {Need.TIMESTAMPS}
        offered.add(Need.FRAME if self._is_frame else Need.CUDA_RUN)
        if not self._has_table("totals"):  # That table stands in for single calls where a file has only totals.
            offered.add(Need.SINGLE_CALLS)
        if self._has_table("stacks"):
            offered.add(Need.STACKS)
        if self._has_table("allocations") or self._has_table("allocation_failures"):
            offered.add(Need.MEMORY)
        in_passes = [process for outcome in self.extra_passes for process in outcome.manifest.processes]
        if any("stall_samples" in process.tables for process in in_passes):
            offered.add(Need.STALLS)
        return frozenset(offered)

    @property
    def has_only_memory(self) -> bool:
        """Whether it tells of nothing but memory, as a snapshot of PyTorch's allocator does."""
        return Need.MEMORY in self.offers and not any(map(self._has_table, ("kernels", "api_calls", "totals")))

    @property
    def has_allocation_failures(self) -> bool:
        return self._has_table("allocation_failures")

    @property
    def terms(self) -> Terms:
        """The words in which users know this session's events."""
        return FRAME_TERMS if self._is_frame else CUDA_TERMS

    @property
    def tool(self) -> str:
        """The name of the tool that collected the events."""
        if self._is_frame:
            return FRAME_TOOL
        if self.settings:
            return self.settings.collector.value
        # Projects of format 2 imported only from nsys, and do not say so.
        return self.outcomes[0].manifest.tool or "nsys"

    @property
    def selected_part(self) -> str:
        """A phrase that names the part which the user chose to record. It is empty for a whole run."""
        if self.settings and self.settings.flight_recorder_s:
            return f"recorded only for its last {self.settings.flight_recorder_s:g} s"
        if self.snapshot and not self.settings:
            return "a snapshot"
        conditions = str(self.settings.selection) if self.settings else ""
        return f"recorded only {conditions}" if conditions else ""

    @property
    def devices(self) -> list[Gpu]:
        """Each device once, from the outcome that has the most attributes for it. Later outcomes only name it."""
        by_identity: dict[str, Gpu] = {}
        for outcome in self.outcomes:
            for gpu in outcome.manifest.devices:
                known = by_identity.get(gpu.identity)
                if known is None or len(gpu.attributes) > len(known.attributes):
                    by_identity[gpu.identity] = gpu
        return list(by_identity.values())

    @property
    def device_names(self) -> list[str | None]:
        return [gpu.name for gpu in self.devices]

    @property
    def complete(self) -> bool:
        """Whether no events are known to be missing."""
        return not any(problem.incomplete for problem in self.problems())

    @property
    def state(self) -> str:
        """What became of the session, in a few words for a list."""
        if self.pending and self.host:
            return f"on {self.host}"
        if self.pending:
            return "standing by" if self.stands_by else "recording"
        if self._is_frame and self.settings:
            return "captured"
        endings = [str(outcome.ending) for outcome in self.outcomes if outcome.ending]
        words = list(dict.fromkeys(endings))
        if self.snapshot:
            words.append("snapshot")
        if not words:
            words.append("recovered" if self.settings else "imported")
        if not self.complete:
            words.append("incomplete")
        return ", ".join(words)

    def outcomes_of(self, run: int) -> list[Outcome]:
        return [outcome for outcome in self.all_outcomes if outcome.run == run]

    def has_stored_all_ranks(self, run: int) -> bool:
        return sum(not outcome.pending for outcome in self.outcomes_of(run)) == self.ranks

    def processes(self, run: int) -> list[StoredProcess]:
        return [process for outcome in self.outcomes_of(run) for process in outcome.manifest.processes]

    def problems(self, run: int | None = None) -> list[Problem]:
        """Returns the problems of one run, or of all runs, and those of the session as a whole."""
        outcomes = self.outcomes if run is None else tuple(self.outcomes_of(run))
        problems = self._problems_of(outcomes)
        missing_ranks = self.ranks - len({outcome.rank for outcome in outcomes})
        if missing_ranks > 0:
            message = (
                f"{missing_ranks} of its {self.ranks} ranks did not record into this project, or have not started yet."
            )
            problems.append(Problem("missing_ranks", message, incomplete=True))
        if self.settings and not self.pending and len(self.runs) < self.settings.repeats:
            message = f"Only {len(self.runs)} of {self.settings.repeats} repeats ran."
            problems.append(Problem("fewer_runs", message))
        return problems + self._problems_of_passes()

    def with_outcome(self, outcome: Outcome) -> "Session":
        """Returns the session with this outcome added, or in place of the one of the same run and rank."""
        if pass_of(outcome.run):  # Extra passes have run numbers of their own.
            return replace(self, extra_passes=_including(self.extra_passes, outcome))
        outcomes = _including(self.outcomes, outcome)
        in_order = sorted(outcomes, key=lambda other: (other.run, other.rank or 0))
        return replace(self, outcomes=tuple(in_order))

    def without_outcome(self, outcome: Outcome) -> "Session":
        return replace(
            self,
            outcomes=tuple(other for other in self.outcomes if other != outcome),
            extra_passes=tuple(other for other in self.extra_passes if other != outcome),
        )

    def _has_table(self, table: str) -> bool:
        processes = (process for outcome in self.outcomes for process in outcome.manifest.processes)
        return any(table in process.tables for process in processes)

    def _problems_of(self, outcomes: tuple[Outcome, ...]) -> list[Problem]:
        """Returns each problem once. A problem that only some outcomes had is prefixed by their runs and ranks."""
        affected_by: dict[Problem, list[Outcome]] = {}
        for outcome in outcomes:
            its_problems = [self._not_stored_yet()] if outcome.pending else outcome.manifest.problems
            for problem in its_problems:
                affected_by.setdefault(problem, []).append(outcome)
        has_several_runs = len({outcome.run for outcome in outcomes}) > 1
        problems = []
        for problem, affected in affected_by.items():
            if len(affected) != len(outcomes):
                names = _names_of(affected, with_runs=has_several_runs)
                problem = replace(problem, message=f"{names}: {problem.message}")
            problems.append(problem)
        return problems

    def _problems_of_passes(self) -> list[Problem]:
        problems: list[Problem] = []
        for outcome in self.extra_passes:
            problems += outcome.manifest.problems
            if self.host and outcome.pending:
                problems.append(replace(self._not_stored_yet(), incomplete=False))
        if self.settings and not self.pending:
            has_pass_ended_early = any(problem.code.endswith("_pass_ended") for problem in problems)
            for wanted in wanted_passes(self.settings):
                if not self.outcomes_of(wanted.run) and (has_pass_ended_early or wanted.is_promised(self.settings)):
                    message = f"No {wanted.collects} were read, since the recording ended early."
                    problems.append(Problem(f"no_{wanted.name}_pass", message))
        return list(dict.fromkeys(problems))  # Two passes may meet one obstacle.

    def _not_stored_yet(self) -> Problem:
        if self.host:
            message = f"Its recording is still on {self.host}. `cudaprof fetch`, or Session > Fetch, brings it here."
        elif self.stands_by:
            message = "Its program stands by. `cudaprof snapshot`, or Profile > Snapshot, stores a part of it."
        else:
            message = "It is still being recorded, or its folder cannot be written to. Open it again afterwards."
        return Problem("pending", message, incomplete=True)


def _including(outcomes: Iterable[Outcome], new: Outcome) -> tuple[Outcome, ...]:
    by_run_and_rank = {(outcome.run, outcome.rank): outcome for outcome in outcomes}
    by_run_and_rank[new.run, new.rank] = new
    return tuple(by_run_and_rank.values())


def _names_of(outcomes: list[Outcome], with_runs: bool) -> str:
    """Returns a text such as "Run 1 rank 0, run 2 rank 0"."""
    names = []
    for outcome in outcomes[:_MOST_OUTCOMES_NAMED]:
        words = []
        if with_runs:
            words.append(f"run {outcome.run}")
        if outcome.rank is not None:
            words.append(f"rank {outcome.rank}")
        names.append(" ".join(words))
    text = ", ".join(names)
    if len(outcomes) > len(names):
        text += f" and {len(outcomes) - len(names)} more"
    return text.capitalize()


@dataclass(frozen=True)
class Project:
    """Sessions in the order in which they were added or moved, and the `settings` for the next recording."""

    settings: Settings | None = None
    sessions: tuple[Session, ...] = ()
    debugging: Plan = field(default_factory=Plan)

    def session(self, name: str) -> Session:
        for session in self.sessions:
            if session.name == name:
                return session
        names = ", ".join(session.name for session in self.sessions) or "none"
        raise CudaprofError(f'The project has no session "{name}". It has: {names}.')

    def session_by_id(self, session_id: str) -> Session:
        for session in self.sessions:
            if session.id == session_id:
                return session
        raise CudaprofError("The session has been removed from the project.")

    def with_session(self, session: Session) -> "Project":
        """Returns the project with this session appended, or in place of the one with its id."""
        by_id = {other.id: other for other in self.sessions}
        by_id[session.id] = session
        return replace(self, sessions=tuple(by_id.values()))

    def without_session(self, session_id: str) -> "Project":
        others = tuple(session for session in self.sessions if session.id != session_id)
        return replace(self, sessions=others)

    def name_of_rerun(self, session: Session) -> str:
        """Returns a free name that continues the session's, such as train-3 after train-2."""
        return self.new_name(None, re.sub(r"-\d{1,3}$", "", session.name))

    def require_free_name(self, wanted: str | None) -> None:
        """Raises if the name that the user wants is taken or invalid."""
        self.new_name(wanted, stem="")

    def new_name(self, wanted: str | None, stem: str) -> str:
        """Returns `wanted`, and raises if that is taken. If `wanted` is None, returns a free name made from `stem`."""
        return _new_name({session.name for session in self.sessions}, wanted, stem)

    def with_new_sessions(self, sessions: Iterable[Session], wanted: str | None) -> "Project":
        """Appends the sessions, under the `wanted` name. With None, each gets a free name made from its own."""
        taken = {session.name for session in self.sessions}
        added = []
        for session in sessions:
            name = _new_name(taken, wanted, session.name)
            taken.add(name)
            added.append(replace(session, name=name))
        return replace(self, sessions=(*self.sessions, *added))


def _new_name(taken: set[str], wanted: str | None, stem: str) -> str:
    if wanted is None:
        return _free_name(taken, stem)
    if not wanted.strip() or not wanted.isprintable():
        raise CudaprofError(f"{wanted!r} cannot name a session. Use one line of visible text.")
    if wanted in taken:
        raise CudaprofError(f'The project already has a session "{wanted}". Choose another name.')
    return wanted


def _free_name(taken: set[str], stem: str) -> str:
    printable = "".join(character if character.isprintable() else "_" for character in stem)
    stem = printable.strip() or "session"
    name = stem
    number = 1
    while name in taken:
        number += 1
        name = f"{stem}-{number}"
    return name


@dataclass(frozen=True)
class Recorded:
    """The result of a recording, with the exit status of its last run.

    If `storing_error` is set, that run's spool (the collector's raw files) is kept, to be recovered or fetched.
    """

    session: Session
    status: int
    storing_error: str | None = None
