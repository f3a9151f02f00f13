"""The command that records a program."""

import os
import shlex
import signal
import sys
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from cudaprof.cli import terminal
from cudaprof.cli.option_flags import with_option_flags
from cudaprof.cli.options import (
    CommandArgument,
    CwdOption,
    EnvOption,
    HostOption,
    NamesOption,
    ProjectOption,
    SessionOption,
    SourceMapOption,
    WheelOption,
)
from cudaprof.collector.control import Control, Output
from cudaprof.collector.ending import SHELL_SIGNAL_BASE
from cudaprof.collector.options.catalogue import OPTIONS
from cudaprof.collector.options.values import Values, with_options
from cudaprof.collector.settings import NEXT_FRAME, Settings, parse_environment
from cudaprof.errors import CudaprofError, explain
from cudaprof.project.consent import Request
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Session
from cudaprof.results.name_styles import NameStyle
from cudaprof.sessions.recording import record as recording
from cudaprof.system.launcher import find_rank
from cudaprof.system.progress import Progress
from cudaprof.system.remote.sources import parse_source_map
from cudaprof.trace.needs import Need

NO_CUDA_WORK = 2
SUMMARY_ROWS = 12
WIDTH_IN_LOGS = 160
# Importing these loads all that `print_summary` needs.
_SUMMARY_MODULES = ("cudaprof.reports.summary", "cudaprof.reports.closing", "cudaprof.reports.memory")


@with_option_flags({option: option.help for option in OPTIONS})
def record(
    command: CommandArgument,
    *,
    project: ProjectOption = Path("cudaprof.cpj"),
    session: SessionOption = None,
    cwd: CwdOption = None,
    env: EnvOption = None,
    host: HostOption = None,
    source_map: SourceMapOption = None,
    wheel: WheelOption = None,
    options: Values,
    names: NamesOption = NameStyle.FULL,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Print no summary, only warnings.")] = False,
    direct_output: Annotated[
        bool, typer.Option("--direct-output", help="Keep no copy of the output. For full-screen programs.")
    ] = False,
) -> None:
    """Run a program, store a session and print where its GPU time went.

    The program keeps stdout, and its exit status becomes ours. If that is 0 but no CUDA work was seen, ours is 2.
    """
    program = Settings(
        program=command[0],
        arguments=tuple(command[1:]),
        working_folder=cwd,
        environment=parse_environment(env or ()),
        host=host,
        source_map=parse_source_map(source_map or ()),
    )
    settings = with_options(program, options)
    output = Output.DIRECT if direct_output else Output.RELAYED
    Request(settings).agree()
    record_and_report(ProjectFile.named(project), settings, session, names, quiet=quiet, output=output)


def record_and_report(
    file: ProjectFile,
    settings: Settings,
    session: str | None,
    names: NameStyle,
    *,
    quiet: bool = False,
    output: Output = Output.RELAYED,
) -> NoReturn:
    """Records a session, tells the user what came of it, and exits as the program did."""
    rank = None if settings.host else find_rank()
    already_said: list[str] = []
    if settings.standby and not settings.flight_recorder_s:
        quiet = True  # Its session will have no events to sum up.

    def notice(message: str) -> None:
        already_said.append(message)
        terminal.notice(message)

    afterwork = ExitStack()
    control = Control(output, on_notice=notice, later_modules=() if quiet else _SUMMARY_MODULES, afterwork=afterwork)
    if settings.stands_by and not (rank and rank.number):
        terminal.notice(f"Standing by. For a snapshot, run: cudaprof snapshot -p {shlex.quote(str(_shown(file)))}")
    if settings.frame == NEXT_FRAME:
        terminal.notice("Press Enter to capture the next frame.")
        threading.Thread(target=_await_enter, args=(control,), daemon=True).start()
    with afterwork:
        with control.forwarding_signals(), terminal.progress_bar() as progress:
            recorded = recording.record(file, settings, session, control, progress, rank)

        stored = recorded.session
        has_work = recording.has_work(stored, stored.runs[-1], rank)
        if recorded.storing_error:
            terminal.notice(f"error: {recorded.storing_error}")
        elif _is_ours_to_report(stored, recorded.status):
            if (has_work or Need.MEMORY in stored.offers) and not quiet:
                print_summary(file, stored, names, has_work=has_work)
            _say_problems(stored, already_said)
            if not quiet:
                say_how_to_open(file, stored)
    if recorded.status == 0 and not has_work:
        raise typer.Exit(NO_CUDA_WORK)
    _exit_like(recorded.status)


def _say_problems(session: Session, already_said: list[str]) -> None:
    for problem in session.problems():
        if problem.code == "stood_by":  # That is as it should be.
            terminal.notice(problem.message)
        elif problem.message not in already_said:
            terminal.warn([problem])


def _await_enter(control: Control) -> None:
    """Asks for the frame once the user presses Enter, or for a stop if the input ends first."""
    first_byte_of_input = os.read(0, 1)
    if first_byte_of_input:
        control.capture_requested = True
    else:
        control.stop_requested = True


def _is_ours_to_report(session: Session, status: int) -> bool:
    """Returns whether this recorder reports on the session.

    Each rank of a job has its own recorder, and the last to store its run reports. So does a rank that failed, since
    the launcher will now kill the other ranks.
    """
    assert session.settings
    if session.job is None or status != 0:
        return True
    stored = [outcome for outcome in session.outcomes if not outcome.pending]
    return len(stored) == session.ranks * session.settings.repeats


def _shown(file: ProjectFile) -> Path:
    return file.path.relative_to(Path.cwd()) if file.path.is_relative_to(Path.cwd()) else file.path


def say_how_to_open(file: ProjectFile, session: Session) -> None:
    source = shlex.quote(f"{_shown(file)}::{session.name}")
    terminal.notice(f"The session is stored. Open it with: cudaprof {source}")


def print_summary(file: ProjectFile, session: Session, names: NameStyle, *, has_work: bool) -> None:
    """Prints where the time went, and then the memory, which may have run out before any work was launched."""
    from cudaprof.reports.closing import closing_text
    from cudaprof.reports.memory import closing_memory_text
    from cudaprof.reports.summary import summary_text
    from cudaprof.sessions.opening import open_run

    width = terminal.width_of(sys.stderr) or WIDTH_IN_LOGS
    try:
        opened = open_run(file, session)
        if has_work:
            terminal.say(f"\n{summary_text(opened, names, width, SUMMARY_ROWS, Progress())}\n")
            if closing := closing_text(opened.trace, width, Progress()):
                terminal.say(f"{closing}\n")
        if memory := closing_memory_text(opened.trace, width, Progress()):
            terminal.say(f"{memory}\n")
    except (CudaprofError, OSError) as error:  # The program's status matters more.
        terminal.notice(f"error: {explain(error)}")


def _exit_like(status: int) -> NoReturn:
    """Exits with the program's status, so that a shell or launcher sees the same as without cudaprof.

    A negative status is a signal. We die of it too, but without a core dump.
    """
    if status >= 0:
        raise typer.Exit(status)
    number = -status
    if number < signal.NSIG and sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if number != signal.SIGKILL:  # Its handler cannot be set.
            signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
    raise typer.Exit(SHELL_SIGNAL_BASE + number)
