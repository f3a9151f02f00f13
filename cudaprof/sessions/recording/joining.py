"""Finds the session that other ranks of a recorder's run have begun.

A session's folder has a list of the ranks that have arrived, until the last has. No rank joins a session without one.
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
from cudaprof.trace.launcher import Rank
from cudaprof.trace.roster import Roster


@dataclass(frozen=True)
class _Arrival:
    rank: Rank
    arrived_ns: int


@dataclass(frozen=True)
class _OpenSession:
    session: Session
    arrivals: list[_Arrival]
    roster: Roster


def session_to_join(file: ProjectFile, project: Project, settings: Settings, rank: Rank) -> Session | None:
    """Returns None if the rank is the first of its run. The caller holds the project's lock."""
    candidates = [
        candidate
        for candidate in _sessions_without(file, project, rank)
        if _is_same_run(file, candidate, settings, rank)
    ]
    candidates = [other for other in candidates if other.session.origin == settings.command_line] or candidates
    if not candidates:
        return None
    # If each rank's script records several programs in turn, a slow rank has the oldest of their sessions still to do.
    newest = candidates[0]
    of_same_scripts = [other for other in candidates if other.roster.tasks & newest.roster.tasks] or [newest]
    return of_same_scripts[-1].session


def note_arrival(file: ProjectFile, session: Session, rank: Rank) -> None:
    """The caller holds the project's lock, and has made the session's folder."""
    arrivals = [*_read_arrivals(file, session), _Arrival(rank, time.time_ns())]
    if len(arrivals) >= rank.size:
        file.arrivals(session.id).unlink(missing_ok=True)
        return
    with replacing(file.arrivals(session.id)) as output:
        output.write(json.dumps([asdict(arrival) for arrival in arrivals]).encode())


def _sessions_without(file: ProjectFile, project: Project, rank: Rank) -> list[_OpenSession]:
    """Returns the job's sessions that still wait for this rank, the newest first."""
    waiting = []
    is_superseded = False
    for session in reversed(project.sessions):
        if session.job != rank.job:
            continue
        arrivals = _read_arrivals(file, session)
        roster = Roster(arrival.rank for arrival in arrivals)
        if not arrivals or rank.number in roster.numbers:
            is_superseded = True  # This rank has been in a later run than those that remain.
        elif not is_superseded or roster.has_agent_of(rank):
            waiting.append(_OpenSession(session, arrivals, roster))
    return waiting


def _is_same_run(file: ProjectFile, candidate: _OpenSession, settings: Settings, rank: Rank) -> bool:
    session = candidate.session
    if _is_being_recorded(file, session):
        return candidate.roster.admits(rank, None)
    if not candidate.roster.admits(rank, _ended_ns(candidate)):
        return False
    if session.origin == settings.command_line:
        return True
    # Ranks may have different commands. But a script may also record a step that only some ranks take.
    is_other_step = rank.is_in_script and session.settings is not None and session.settings.subject != settings.subject
    return (rank.is_unique or candidate.roster.has_agent_of(rank)) and not is_other_step


def _is_being_recorded(file: ProjectFile, session: Session) -> bool:
    """A run also stays pending if its recorder was killed, but then nobody holds its lock."""
    for outcome in session.outcomes:
        spool = file.spool(session.id, outcome)
        if outcome.pending and spool.path.is_dir():
            try:
                with spool.lock():
                    pass
            except Timeout:
                return True
    return False


def _ended_ns(candidate: _OpenSession) -> int:
    lasted_ns = {outcome.rank: outcome.ending.wall_ns for outcome in candidate.session.outcomes if outcome.ending}
    return max(arrival.arrived_ns + lasted_ns.get(arrival.rank.number, 0) for arrival in candidate.arrivals)


def _read_arrivals(file: ProjectFile, session: Session) -> list[_Arrival]:
    try:
        entries = json.loads(file.arrivals(session.id).read_bytes())
        return [_Arrival(_parse_rank(entry["rank"]), int(entry["arrived_ns"])) for entry in entries]
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return []


def _parse_rank(fields: dict[str, Any]) -> Rank:
    outer = fields.pop("outer")
    return Rank(**fields, outer=_parse_rank(outer) if outer else None)
