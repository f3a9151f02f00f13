"""The command that stores a part of a job that stands by."""

from pathlib import Path
from typing import Annotated

import typer

from cudaprof.cli import terminal
from cudaprof.cli.asking import TrustOption, obtain_consent
from cudaprof.cli.options import NamesOption, ProjectOption, SessionOption
from cudaprof.cli.record import NO_CUDA_WORK, print_summary, say_how_to_open
from cudaprof.errors import CudaprofError
from cudaprof.project.file import ProjectFile
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.units import one_line
from cudaprof.sessions.recording.record import has_work
from cudaprof.sessions.snapshots import jobs
from cudaprof.sessions.snapshots.watching import AlarmWatch
from cudaprof.system.progress import Progress


def snapshot(
    folder: Annotated[
        str | None,
        typer.Argument(metavar="[[HOST:]FOLDER]", help="The folder of `cudaprof env`, if the job was started so."),
    ] = None,
    *,
    project: ProjectOption = Path("cudaprof.cpj"),
    session: SessionOption = None,
    seconds: Annotated[float | None, typer.Option(metavar="S", help="Store the next S seconds.")] = None,
    steps: Annotated[int | None, typer.Option(metavar="N", help="Store N whole steps.")] = None,
    job: Annotated[
        str | None, typer.Option(metavar="NAME", help="The job's session, if several stand by in the project.")
    ] = None,
    watch: Annotated[
        bool, typer.Option("--watch", help="Keep running, and store the slow steps and hangs of a FOLDER's job.")
    ] = False,
    names: NamesOption = NameStyle.FULL,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Print no summary, only warnings.")] = False,
    trust: TrustOption = False,
) -> None:
    """Store a session of a program that stands by, while it runs on.

    Without --seconds or --steps, that is the flight recorder's last seconds, or else the next 5.
    """
    from cudaprof.sessions.snapshots.taking import Length, take_snapshot

    length = Length(seconds, steps)
    if watch and (not folder or session or length != Length()):
        raise CudaprofError("--watch takes only a FOLDER and a project. `record` watches its own flight recorder.")
    file = ProjectFile.named(project)
    found = _job(file, folder, job, trust)
    if watch:
        terminal.notice("Watching for slow steps, hangs and memory that runs out. Ctrl+C ends that, and not the job.")
        AlarmWatch(file, found, terminal.notice, Progress()).run()
        return

    with terminal.progress_bar() as progress:
        stored = take_snapshot(file, found, length, session, progress)
    has_events = has_work(stored, stored.runs[0])
    if has_events and not quiet:
        print_summary(file, stored, names, has_work=True)
    for line in stored.note.splitlines():
        terminal.say(one_line(line))
    terminal.warn(stored.problems())
    if not quiet:
        say_how_to_open(file, stored)
    if not has_events:
        raise typer.Exit(NO_CUDA_WORK)


def _job(file: ProjectFile, folder: str | None, name: str | None, trust: bool) -> jobs.Job:
    from cudaprof.sessions.opening import Source
    from cudaprof.sessions.recording.recovery import read_recovered

    if folder and name:
        raise CudaprofError("Name the job by its FOLDER or with --job, not both.")
    if folder:
        source = Source.parse(folder)
        return jobs.job_in_folder(source.path, source.host, Progress())
    session = jobs.standing_session(read_recovered(file, Progress()), name)
    if request := jobs.connection_request(session):
        obtain_consent(request, trust)
    return jobs.job_of_session(file, session, Progress())
