from cudaprof.cli import terminal
from cudaprof.cli.options import NamesOption, SessionArgument, SessionOption
from cudaprof.cli.record import record_and_report
from cudaprof.errors import CudaprofError
from cudaprof.trace.names import NameStyle


def rerun(source: SessionArgument, session: SessionOption = None, names: NamesOption = NameStyle.FULL) -> None:
    """Record a new session with the settings of an earlier one."""
    from cudaprof.project.source import find_own_session

    with terminal.progress_bar() as progress:
        file, earlier = find_own_session(source, progress)
    if not earlier.settings:
        raise CudaprofError(f'"{earlier.name}" was imported, so it has no program to run.')
    terminal.notice(f"Running {earlier.settings.command_line}")
    record_and_report(file, file.placed(earlier.settings), session or file.read().name_of_rerun(earlier), names)
