import os
import shlex
import signal
import sys
import threading
from dataclasses import replace
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from cudaprof.cli import terminal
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
from cudaprof.collector.counting import USUAL_LAUNCHES, parse_counting
from cudaprof.collector.settings import NEXT_FRAME, Collector, Settings, SystemTrace, parse_environment, parse_traces
from cudaprof.errors import CudaprofError, explain
from cudaprof.project.consent import Request
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Session
from cudaprof.sessions.recording import record as recording
from cudaprof.system.progress import Progress
from cudaprof.system.remote.sources import parse_source_map
from cudaprof.trace.launcher import find_rank
from cudaprof.trace.names import NameStyle
from cudaprof.trace.selection import Selection

NO_CUDA_WORK = 2
SUMMARY_ROWS = 12
WIDTH_IN_LOGS = 160


def record(
    command: CommandArgument,
    project: ProjectOption = Path("cudaprof.cpj"),
    session: SessionOption = None,
    cwd: CwdOption = None,
    env: EnvOption = None,
    host: HostOption = None,
    source_map: SourceMapOption = None,
    wheel: WheelOption = None,
    collector: Annotated[Collector, typer.Option(help="nsys drives an installed Nsight Systems.")] = Collector.CUPTI,
    trace: Annotated[
        list[str] | None,
        typer.Option(metavar="LIST", help=f"With nsys, also: {', '.join(SystemTrace)}."),
    ] = None,
    time_limit: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Stop the program after this long.")
    ] = None,
    delay: Annotated[float, typer.Option(metavar="SECONDS", help="Begin recording this long after the start.")] = 0,
    duration: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Record for this long. The program runs on.")
    ] = None,
    skip: Annotated[int, typer.Option(metavar="N", help="Leave out the first N kernels of each process.")] = 0,
    take: Annotated[int | None, typer.Option(metavar="N", help="Keep only the next N kernels.")] = None,
    nvtx_range: Annotated[
        str | None, typer.Option(metavar="NAME", help="Record only what is launched inside this NVTX range.")
    ] = None,
    profiler_api: Annotated[
        bool, typer.Option("--profiler-api", help="Record only between cudaProfilerStart and cudaProfilerStop.")
    ] = False,
    all_api_calls: Annotated[
        bool, typer.Option("--all-api-calls", help="Not only those that launch, copy, allocate or wait. Slower.")
    ] = False,
    counters: Annotated[
        list[str] | None,
        typer.Option(metavar="SET", help="basic, memory, full, or metrics. Read in a second run of the program."),
    ] = None,
    counters_for: Annotated[
        str | None, typer.Option(metavar="WORDS", help="Only for kernels whose names have these words.")
    ] = None,
    counters_skip: Annotated[int, typer.Option(metavar="N", help="Not for the first N launches of each kernel.")] = 0,
    counters_take: Annotated[
        int, typer.Option(metavar="N", help="For the next N launches of each kernel; 0 for all.")
    ] = USUAL_LAUNCHES,
    repeats: Annotated[int, typer.Option(metavar="N", help="Run the program N times into one session.")] = 1,
    names: NamesOption = NameStyle.FULL,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Print no summary, only warnings.")] = False,
    direct_output: Annotated[
        bool, typer.Option("--direct-output", help="Keep no copy of the output. For full-screen programs.")
    ] = False,
) -> None:
    """Run a program, store a session and print where its GPU time went.

    The program keeps stdout, and its exit status becomes ours. If that is 0 but no CUDA work was seen, ours is 2.
    """
    selection = Selection(delay, duration, nvtx_range, profiler_api, skip, take)
    variables, traces = parse_environment(env or []), parse_traces(trace or [])
    counting = parse_counting(counters or [], counters_for, counters_skip, counters_take)
    program, arguments = command[0], tuple(command[1:])
    settings = Settings(
        program, arguments, cwd, variables, collector, time_limit, repeats, all_api_calls, selection, traces, counting
    )
    settings = replace(settings, host=host, source_map=parse_source_map(source_map or ()))
    output = Output.DIRECT if direct_output else Output.RELAYED
    Request(settings).agree()
    record_and_report(ProjectFile.named(project), settings, session, names, quiet, output)


def record_and_report(
    file: ProjectFile,
    settings: Settings,
    session: str | None,
    names: NameStyle,
    quiet: bool = False,
    output: Output = Output.RELAYED,
) -> NoReturn:
    rank = None if settings.host else find_rank()
    said: list[str] = []

    def notice(message: str) -> None:
        said.append(message)
        terminal.notice(message)

    control = Control(output, on_notice=notice)
    if settings.frame == NEXT_FRAME:
        terminal.notice("Press Enter to capture the next frame.")
        threading.Thread(target=_await_enter, args=(control,), daemon=True).start()
    with control.forwarding_signals(), terminal.progress_bar() as progress:
        recorded = recording.record(file, settings, session, control, progress, rank)

    stored = recorded.session
    worked = recording.has_work(stored, stored.runs[-1], rank)
    if recorded.storing_error:
        terminal.notice(f"error: {recorded.storing_error}")
    elif _is_finished(stored, recorded.status):
        if worked and not quiet:
            _print_summary(file, stored, names)
        terminal.warn(problem for problem in stored.problems() if problem.message not in said)
        if not quiet:
            path = file.path.relative_to(Path.cwd()) if file.path.is_relative_to(Path.cwd()) else file.path
            source = shlex.quote(f"{path}::{stored.name}")
            terminal.notice(f"The session is stored. Open it with: cudaprof {source}")
    _exit_like(recorded.status or (0 if worked else NO_CUDA_WORK))


def _await_enter(control: Control) -> None:
    control.capture_requested = bool(os.read(0, 1))
    control.stop_requested = not control.capture_requested


def _is_finished(session: Session, status: int) -> bool:
    """Of many ranks the last one reports, or one that failed, since its launcher will now kill the others."""
    assert session.settings
    stored = sum(not outcome.pending for outcome in session.outcomes)
    return session.job is None or status != 0 or stored == session.ranks * session.settings.repeats


def _print_summary(file: ProjectFile, session: Session, names: NameStyle) -> None:
    from cudaprof.reports.summary import summary_text
    from cudaprof.sessions.opening import open_run

    width = terminal.width_of(sys.stderr) or WIDTH_IN_LOGS
    try:
        terminal.say("\n" + summary_text(open_run(file, session), names, width, SUMMARY_ROWS, Progress()) + "\n")
    except (CudaprofError, OSError) as error:  # The program's status matters more.
        terminal.notice(f"error: {explain(error)}")


def _exit_like(status: int) -> NoReturn:
    """Dies of the program's signal, so that a shell or launcher sees what it would have, but without a core dump."""
    if -signal.NSIG < status < 0 and sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    raise typer.Exit(status if status >= 0 else 128 - status)
