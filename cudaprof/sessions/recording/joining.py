"""Finds the session that other ranks of a recorder's run have begun.

Under a launcher such as mpirun, each rank has its own recorder, and all must store into one session. That session's
folder has a list of the ranks that have *arrived*, which the last rank removes. No rank joins a session without such
a list. A `Roster` of the listed ranks tells from their launchers whether a further rank can be of the same run.
`Rank` defines a job, a task and an agent.
"""

import json
import time
from dataclasses import asdict, dataclass
from typing import Any

from filelock import Timeout

from cudaprof.collector.settings import Settings
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Project, Session
from cudaprof.system.files import replacing
from cudaprof.system.launcher import Rank
from cudaprof.system.roster import Roster


@dataclass(frozen=True)
class _Arrival:
    rank: Rank
    arrived_ns: int


@dataclass(frozen=True)
class _WaitingSession:
    """A session that still waits for some of its ranks."""

    session: Session
    arrivals: list[_Arrival]
    roster: Roster


def session_to_join(file: ProjectFile, project: Project, settings: Settings, rank: Rank) -> Session | None:
    """Returns the session of a rank's run, or None for the first rank. The caller holds the project's lock."""
    waiting = _sessions_waiting_for(file, project, rank)
    candidates = [candidate for candidate in waiting if _is_same_run(file, candidate, settings, rank)]
    if not candidates:
        return None
    of_same_command = [other for other in candidates if other.session.origin == settings.command_line]
    if of_same_command:
        candidates = of_same_command
    # Each rank's script may record several programs in turn. Their sessions then share tasks, and a slow rank must
    # join the oldest of those sessions first.
    newest = candidates[0]
    for candidate in reversed(candidates):
        if candidate.roster.tasks & newest.roster.tasks:
            return candidate.session
    return newest.session


def note_arrival(file: ProjectFile, session: Session, rank: Rank) -> None:
    """Adds a rank to a session's list. The caller holds the project's lock, and has made the session's folder."""
    arrivals = [*_read_arrivals(file, session), _Arrival(rank, time.time_ns())]
    if len(arrivals) >= rank.size:
        file.arrivals(session.id).unlink(missing_ok=True)
        return
    with replacing(file.arrivals(session.id)) as output:
        output.write(json.dumps([asdict(arrival) for arrival in arrivals]).encode())


def _sessions_waiting_for(file: ProjectFile, project: Project, rank: Rank) -> list[_WaitingSession]:
    """Returns the job's sessions that still wait for this rank, the newest first."""
    waiting = []
    is_superseded = False  # Set once a newer session of the job waits for no rank, or has this rank already.
    for session in reversed(project.sessions):
        if session.job != rank.job:
            continue
        arrivals = _read_arrivals(file, session)
        roster = Roster(arrival.rank for arrival in arrivals)
        if not arrivals or rank.number in roster.numbers:
            is_superseded = True
        elif not is_superseded or roster.has_agent_of(rank):
            waiting.append(_WaitingSession(session, arrivals, roster))
    return waiting


def _is_same_run(file: ProjectFile, candidate: _WaitingSession, settings: Settings, rank: Rank) -> bool:
    session = candidate.session
    if _is_being_recorded(file, session):
        return candidate.roster.admits(rank, ended_ns=None)
    if not candidate.roster.admits(rank, _ended_ns(candidate)):
        return False
    if session.origin == settings.command_line:
        return True
    # Ranks may have different commands. But a script may also record a step that only some ranks take.
    if rank.is_in_script and session.settings and session.settings.subject != settings.subject:
        return False
    return rank.is_unique or candidate.roster.has_agent_of(rank)


def _is_being_recorded(file: ProjectFile, session: Session) -> bool:
    """Returns whether a recorder is at work on the session.

    A run also stays pending if its recorder was killed, but then nobody holds its lock.
    """
    for outcome in session.outcomes:
        spool = file.spool(session.id, outcome)
        if outcome.pending and spool.path.is_dir():
            try:
                with spool.lock():
                    pass
            except Timeout:
                return True
    return False


def _ended_ns(candidate: _WaitingSession) -> int:
    """Returns when the last of the ranks that have arrived ended."""
    lasted_ns = {outcome.rank: outcome.ending.wall_ns for outcome in candidate.session.outcomes if outcome.ending}
    return max(arrival.arrived_ns + lasted_ns.get(arrival.rank.number, 0) for arrival in candidate.arrivals)


def _read_arrivals(file: ProjectFile, session: Session) -> list[_Arrival]:
    """Returns no arrivals if the list is missing or damaged."""
    try:
        entries = json.loads(file.arrivals(session.id).read_bytes())
        return [_Arrival(_parse_rank(entry["rank"]), int(entry["arrived_ns"])) for entry in entries]
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return []


def _parse_rank(fields: dict[str, Any]) -> Rank:
    outer = fields.pop("outer")
    return Rank(**fields, outer=_parse_rank(outer) if outer else None)
