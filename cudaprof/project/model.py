"""What a project holds."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime

from cudaprof.collector.ending import Ending
from cudaprof.collector.settings import Settings
from cudaprof.debugger.plan import Plan
from cudaprof.errors import CudaprofError
from cudaprof.hardware.gpu import Gpu
from cudaprof.trace.manifest import FRAME_TOOL, Manifest, Problem, StoredProcess

# The run number of the pass that reads hardware counters. It is none of a session's `runs`.
COUNTER_PASS = 0


@dataclass(frozen=True)
class Outcome:
    """What one recorder, or one import, made of one run. It is `pending` until its events are stored."""

    run: int
    rank: int | None = None
    pending: bool = False
    ending: Ending | None = None
    manifest: Manifest = field(default_factory=Manifest)


@dataclass(frozen=True)
class Session:
    id: str
    name: str
    created: datetime
    settings: Settings | None = None
    imported_from: str | None = None
    job: str | None = None
    ranks: int = 1
    outcomes: tuple[Outcome, ...] = ()
    note: str = ""
    counter_pass: Outcome | None = None
    # Where its host keeps a run until it is fetched, if not in the usual folder.
    host_folder: str | None = None

    @property
    def passes(self) -> tuple[Outcome, ...]:
        """Every outcome that has files."""
        return (*self.outcomes, *filter(None, [self.counter_pass]))

    @property
    def runs(self) -> list[int]:
        return sorted({outcome.run for outcome in self.outcomes})

    @property
    def rank_count(self) -> int:
        """`ranks` counts recorders, of which an import has none, and one may be around a launcher."""
        found = {process.rank for outcome in self.outcomes for process in outcome.manifest.processes}
        return max(self.ranks, len(found - {None}))

    @property
    def pending(self) -> bool:
        return any(outcome.pending for outcome in self.passes)

    @property
    def origin(self) -> str:
        own = self.settings.command_line if self.settings else self.imported_from or ""
        return f"{self.host}: {own}" if self.host else own

    @property
    def host(self) -> str | None:
        return self.settings.host if self.settings else None

    @property
    def is_frame(self) -> bool:
        return any(outcome.manifest.tool == FRAME_TOOL for outcome in self.outcomes)

    @property
    def tool(self) -> str:
        """What collected the events. Projects of format 2 imported only from nsys, and do not say so."""
        if self.is_frame:
            return FRAME_TOOL
        return self.settings.collector.value if self.settings else self.outcomes[0].manifest.tool or "nsys"

    @property
    def selected_part(self) -> str:
        """Says so if the user chose to record only a part."""
        return f"recorded only {part}" if self.settings and (part := str(self.settings.selection)) else ""

    @property
    def devices(self) -> list[Gpu]:
        """Only the first outcome that met a device holds its attributes."""
        found: dict[str, Gpu] = {}
        for gpu in (gpu for outcome in self.outcomes for gpu in outcome.manifest.devices):
            if gpu.identity not in found or len(gpu.attributes) > len(found[gpu.identity].attributes):
                found[gpu.identity] = gpu
        return list(found.values())

    @property
    def device_names(self) -> list[str | None]:
        return [gpu.name for gpu in self.devices]

    @property
    def complete(self) -> bool:
        return not any(problem.incomplete for problem in self.problems())

    @property
    def state(self) -> str:
        """In a few words, for lists."""
        if self.pending:
            return f"on {self.host}" if self.host else "recording"
        if self.is_frame and self.settings:
            return "captured"
        endings = dict.fromkeys(str(outcome.ending) for outcome in self.outcomes if outcome.ending)
        return ", ".join(
            [*(endings or ["recovered" if self.settings else "imported"]), *["incomplete"] * (not self.complete)]
        )

    def outcomes_of(self, run: int) -> list[Outcome]:
        return [outcome for outcome in self.passes if outcome.run == run]

    def processes(self, run: int) -> list[StoredProcess]:
        return [process for outcome in self.outcomes_of(run) for process in outcome.manifest.processes]

    def problems(self, run: int | None = None) -> list[Problem]:
        """Of one run, or of all. A problem that not every rank and run had says which had it."""
        outcomes = self.outcomes if run is None else self.outcomes_of(run)
        having: dict[Problem, list[Outcome]] = {}
        for outcome in outcomes:
            for problem in (self._pending,) if outcome.pending else outcome.manifest.problems:
                having.setdefault(problem, []).append(outcome)
        several_runs = len({outcome.run for outcome in outcomes}) > 1
        problems = [
            problem
            if len(some) == len(outcomes)
            else replace(problem, message=f"{_list(some, several_runs)}: {problem.message}")
            for problem, some in having.items()
        ]
        if (missing := self.ranks - len({outcome.rank for outcome in outcomes})) > 0:
            message = f"{missing} of its {self.ranks} ranks did not record into this project, or have not started yet."
            problems.append(Problem("missing_ranks", message, incomplete=True))
        if self.settings and not self.pending and len(self.runs) < self.settings.repeats:
            problems.append(Problem("fewer_runs", f"Only {len(self.runs)} of {self.settings.repeats} repeats ran."))
        if self.counter_pass:
            problems += self.counter_pass.manifest.problems
            if self.host and self.counter_pass.pending:
                problems.append(replace(self._pending, incomplete=False))
        elif self.settings and self.settings.counting and not self.pending:
            problems.append(Problem("no_counter_pass", "No counters were read, since the recording ended early."))
        return problems

    @property
    def _pending(self) -> Problem:
        on_host = f"Its recording is still on {self.host}. `cudaprof fetch`, or Session > Fetch, brings it here."
        return replace(_PENDING, message=on_host) if self.host else _PENDING

    def with_outcome(self, outcome: Outcome) -> "Session":
        if outcome.run == COUNTER_PASS:
            return replace(self, counter_pass=outcome)
        others = [other for other in self.outcomes if (other.run, other.rank) != (outcome.run, outcome.rank)]
        return replace(self, outcomes=tuple(sorted([*others, outcome], key=lambda o: (o.run, o.rank or 0))))


_PENDING = Problem(
    "pending",
    "It is still being recorded, or its folder cannot be written to. Open it again afterwards.",
    incomplete=True,
)


def _list(outcomes: list[Outcome], with_runs: bool) -> str:
    names = [
        " ".join([f"run {outcome.run}"] * with_runs + [f"rank {outcome.rank}"] * (outcome.rank is not None))
        for outcome in outcomes
    ]
    return (", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")).capitalize()


@dataclass(frozen=True)
class Project:
    """`settings` are those for the next recording from the window. Sessions are in the order they were added."""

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
        sessions = {other.id: other for other in self.sessions} | {session.id: session}
        return replace(self, sessions=tuple(sessions.values()))

    def without_session(self, session_id: str) -> "Project":
        return replace(self, sessions=tuple(session for session in self.sessions if session.id != session_id))

    def name_of_rerun(self, session: Session) -> str:
        return self.new_name(None, re.sub(r"-\d{1,3}$", "", session.name))

    def new_name(self, wanted: str | None, stem: str) -> str:
        """The name that the user asked for, which must be free, or else a free one made from `stem`."""
        return _free_name({session.name for session in self.sessions}, wanted, stem)

    def with_new_sessions(self, sessions: Iterable[Session], wanted: str | None) -> "Project":
        """Appends the sessions, each under the name that is `wanted` or else a free one made from its own."""
        taken = {session.name for session in self.sessions}
        added = []
        for session in sessions:
            name = _free_name(taken, wanted, session.name)
            taken.add(name)
            added.append(replace(session, name=name))
        return replace(self, sessions=(*self.sessions, *added))


def _free_name(taken: set[str], wanted: str | None, stem: str) -> str:
    if wanted is None:
        stem = "".join(c if c.isprintable() else "_" for c in stem).strip() or "session"
        names = (f"{stem}-{number}" if number > 1 else stem for number in range(1, len(taken) + 2))
        return next(name for name in names if name not in taken)
    if not wanted.strip() or not wanted.isprintable():
        raise CudaprofError(f"{wanted!r} cannot name a session. Use one line of visible text.")
    if wanted in taken:
        raise CudaprofError(f'The project already has a session "{wanted}". Choose another name.')
    return wanted


@dataclass(frozen=True)
class Recorded:
    """`status` is the last run's. If `storing_error` is set, that run's spool is kept, to be recovered or fetched."""

    session: Session
    status: int
    storing_error: str | None = None
