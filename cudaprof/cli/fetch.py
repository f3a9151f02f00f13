from typing import Annotated

import typer

from cudaprof.cli import terminal
from cudaprof.cli.asking import TrustOption, obtain_consent
from cudaprof.cli.options import WheelOption
from cudaprof.collector.control import Control, Status
from cudaprof.errors import CudaprofError


def fetch(
    source: Annotated[
        str, typer.Argument(metavar="[SESSION]", help="project.cpj::session, or a project for all of its own.")
    ] = "cudaprof.cpj",
    stop: Annotated[
        bool, typer.Option("--stop", help="Stop the program, if it still runs. Else it is awaited.")
    ] = False,
    trust: TrustOption = False,
    wheel: WheelOption = None,
) -> None:
    """Bring recordings here that a lost connection left on their host."""
    from cudaprof.sessions.opening import Source, find_own_session
    from cudaprof.sessions.recording import remote as remote_recording

    with terminal.progress_bar() as progress:
        file, named = find_own_session(source, progress)
        waiting = [session for session in file.read().sessions if session.host and session.pending]
    names_a_session = Source.parse(source).session_name is not None
    sessions = [named] if names_a_session else waiting
    if not sessions:
        terminal.notice(f"{file.path.name} has nothing to fetch.")

    # Failures are raised only at the end, so that one refused session does not keep the others from being fetched.
    failures = []
    agreed = []
    for session in sessions:
        try:
            obtain_consent(remote_recording.fetch_request(session), trust)
            agreed.append(session)
        except CudaprofError as error:
            failures.append(str(error))

    with terminal.progress_bar() as progress:

        def on_status(status: Status) -> None:
            progress.report(f"The program has run for {status.elapsed_s:.0f} s")

        for session in agreed:
            terminal.notice(f'Fetching "{session.name}". If its program still runs, that is awaited.')
            control = Control(on_status=on_status, on_notice=terminal.notice, stop_requested=stop)
            try:
                stored = remote_recording.fetch(file, session, control, progress).session
            except CudaprofError as error:
                failures.append(str(error))
                continue
            terminal.notice(f'"{stored.name}" is stored.')
            terminal.warn(stored.problems())
    if failures:
        raise CudaprofError(" ".join(dict.fromkeys(failures)))
