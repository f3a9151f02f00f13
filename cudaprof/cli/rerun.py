"""The command that records an earlier session's program again."""

from cudaprof.cli import terminal
from cudaprof.cli.asking import TrustOption, obtain_consent
from cudaprof.cli.options import EnvOption, NamesOption, SessionArgument, SessionOption
from cudaprof.cli.record import record_and_report
from cudaprof.collector.settings import parse_environment
from cudaprof.project.consent import Request
from cudaprof.results.name_styles import NameStyle
from cudaprof.sessions.recording.rerunning import settings_for_rerun


def rerun(
    source: SessionArgument,
    session: SessionOption = None,
    env: EnvOption = None,
    trust: TrustOption = False,
    names: NamesOption = NameStyle.FULL,
) -> None:
    """Record a new session with the settings of an earlier one."""
    from cudaprof.sessions.opening import find_own_session

    with terminal.progress_bar() as progress:
        file, earlier = find_own_session(source, progress)
    settings = settings_for_rerun(file, earlier, parse_environment(env or ()))
    obtain_consent(Request(settings), trust)
    terminal.notice(f"Running {settings.command_line}")
    record_and_report(file, settings, session or file.read().name_of_rerun(earlier), names)
