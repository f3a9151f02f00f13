from pathlib import Path
from typing import Annotated

import typer

from cudaprof.cli import terminal
from cudaprof.cli.options import Format, FormatOption
from cudaprof.project.file import ProjectFile
from cudaprof.sessions.recording.recovery import read_recovered


def sessions(
    project: Annotated[Path, typer.Argument(help="A .cpj file.")] = Path("cudaprof.cpj"),
    format: FormatOption = Format.TABLE,
) -> None:
    """List a project's sessions, in the order they were added."""
    from cudaprof.reports.summary import device_list
    from cudaprof.sessions.opening import Source

    with terminal.progress_bar() as progress:
        source = Source.parse(project)
        file = source.project_file(progress) if source.host or project.exists() else ProjectFile.named(project)
        found = read_recovered(file, progress).sessions
    records = [
        {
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
        for session in found
    ]
    shown = [
        {
            "Name": session.name,
            "Created": f"{session.created:%Y-%m-%d %H:%M}",
            "Runs": str(len(session.runs)),
            "Outcome": session.state,
            "Devices": device_list(session.device_names),
            "Command or file": session.origin,
        }
        | ({"Note": session.note} if any(other.note for other in found) else {})
        for session in found
    ]
    terminal.print_records("sessions", records, format, shown)
    if not found:
        terminal.notice(f"{project} has no sessions yet.")
