from pathlib import Path
from typing import Annotated, Any

import typer

from cudaprof.cli import terminal
from cudaprof.cli.options import Format, FormatOption
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Session
from cudaprof.sessions.recording.recovery import read_recovered


def sessions(
    project: Annotated[Path, typer.Argument(help="A .cpj file.")] = Path("cudaprof.cpj"),
    format: FormatOption = Format.TABLE,
) -> None:
    """List a project's sessions, in the order they were added."""
    from cudaprof.sessions.opening import Source

    with terminal.progress_bar() as progress:
        source = Source.parse(project)
        if source.host or project.exists():
            file = source.project_file(progress)
        else:
            file = ProjectFile.named(project)  # It may be named without its suffix.
        stored = read_recovered(file, progress).sessions
    has_notes = any(session.note for session in stored)
    records = [_record(session) for session in stored]
    terminal.print_records("sessions", records, format, [_shown(session, has_notes) for session in stored])
    if not stored:
        terminal.notice(f"{project} has no sessions yet.")


def _record(session: Session) -> dict[str, Any]:
    return {
        "name": session.name,
        "note": session.note,
        "created": session.created.isoformat(),
        "origin": session.origin,
        "runs": len(session.runs),
        "ranks": session.rank_count,
        "state": session.state,
        "complete": session.complete,
        "devices": session.device_names,
        "warnings": [str(problem) for problem in session.problems()],
    }


def _shown(session: Session, with_note: bool) -> dict[str, str]:
    from cudaprof.reports.summary import device_list

    cells = {
        "Name": session.name,
        "Created": f"{session.created:%Y-%m-%d %H:%M}",
        "Runs": str(len(session.runs)),
        "Outcome": session.state,
        "Devices": device_list(session.device_names),
        "Command or file": session.origin,
    }
    if with_note:
        cells["Note"] = session.note
    return cells
