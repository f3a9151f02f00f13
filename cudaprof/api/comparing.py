"""Compares sessions and commands."""

import os
from collections.abc import Sequence

import pyarrow as pa

from cudaprof.analysis.compare import comparison
from cudaprof.analysis.compare.criteria import MOST_TURNS, TOLERANCE_PERCENT, Criteria, Metric
from cudaprof.analysis.compare.headline import headline
from cudaprof.analysis.compare.peaks import peak_gate_failure, peak_lines_table
from cudaprof.api.profile import Profile
from cudaprof.collector.control import Control, Output
from cudaprof.collector.settings import Settings
from cudaprof.errors import choice
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Session
from cudaprof.reports.comparison import peak_json, write_report
from cudaprof.results.name_styles import NameStyle
from cudaprof.sessions import trends
from cudaprof.sessions.comparing import compare_sessions
from cudaprof.sessions.opening import find_session, project_sessions
from cudaprof.sessions.turns import Plan, compare_in_turns, settings_of
from cudaprof.system.progress import Progress
from cudaprof.system.remote.outputs import output_path


class Comparison:
    """How a new session differs from a base. Get one from `compare`.

    Changes are in percent of the base, and None where there is nothing to compare.
    """

    def __init__(self, compared: comparison.Comparison) -> None:
        self._compared = compared
        self.verdict = str(compared.verdict)
        self.headline = headline(compared)
        self.warnings = list(compared.warnings)
        self.change_percent = compared.judged.percent
        self.unseen_percent = compared.unseen_percent
        self.interval = None
        if compared.judged.low is not None:
            self.interval = (compared.judged.low, compared.judged.high)
        self.kernel_time_change_percent = compared.kernels.change.percent
        self.step_time_change_percent = compared.step.change.percent if compared.step else None
        self.peak_bytes: dict[str, int | None] = peak_json(compared)["peak_bytes"]

    def __repr__(self) -> str:
        return f"<Comparison {self.verdict}: {self.headline}>"

    def table(self, name: str = "kernels") -> pa.Table:
        """Returns the changes of kernels, members, families, ranges, lines or peak_lines, the largest first."""
        if name == "members":
            return self._compared.tables.members.arrow()
        if name == "peak_lines":
            peak = self._compared.peak
            return (peak.lines if peak else peak_lines_table([])).arrow()
        return self._compared.table(name).arrow()

    def passes(self, fail_above: float) -> bool:
        """Returns whether the new session is surely at most `fail_above` percent slower."""
        return not self._compared.gate_failure(fail_above)

    def passes_memory(self, fail_above: float) -> bool:
        """Returns whether the new session's peak of memory is at most `fail_above` percent higher."""
        return not peak_gate_failure(self._compared.peak, fail_above)

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """Writes the comparison as Markdown or HTML, by the path's suffix."""
        write_report(self._compared, output_path(path))


def compare(
    base: Profile | str | os.PathLike[str],
    new: Profile | str | os.PathLike[str],
    *,
    metric: str = "elapsed",
    tolerance: float = TOLERANCE_PERCENT,
    names: str = "full",
    step_range: str | None = None,
) -> Comparison:
    """Compares two sessions with all their repeats, as `cudaprof compare` does."""
    criteria = _criteria(metric, tolerance, names, step_range)
    return Comparison(compare_sessions(_session_of(base), _session_of(new), criteria, Progress()))


def _criteria(metric: str, tolerance: float, names: str, step_range: str | None) -> Criteria:
    style = choice(NameStyle, names, "name style")
    return Criteria(choice(Metric, metric, "metric"), tolerance, style, step_range=step_range)


def _session_of(source: Profile | str | os.PathLike[str]) -> tuple[ProjectFile, Session]:
    if isinstance(source, Profile):
        return source._opened.file, source._opened.session
    return find_session(source, Progress())


def compare_commands(
    base: str | Sequence[str | os.PathLike[str]],
    new: str | Sequence[str | os.PathLike[str]],
    *,
    project: str | os.PathLike[str] = "cudaprof.cpj",
    base_cwd: str | os.PathLike[str] | None = None,
    new_cwd: str | os.PathLike[str] | None = None,
    turns: int = MOST_TURNS,
    fail_above: float | None = None,
    metric: str = "elapsed",
    tolerance: float = TOLERANCE_PERCENT,
    names: str = "full",
    step_range: str | None = None,
) -> Comparison:
    """Records two commands in turns until their comparison is decided, as `cudaprof compare --commands` does."""
    criteria = _criteria(metric, tolerance, names, step_range)
    plan = Plan(_settings(base, base_cwd), _settings(new, new_cwd), criteria, most_turns=turns, gate_percent=fail_above)
    file = ProjectFile.named(output_path(project))
    control = Control(Output.LOG_ONLY)
    with control.forwarding_signals():
        compared = compare_in_turns(file, plan, control, Progress(), on_turn=lambda *_: None)
    return Comparison(compared)


def _settings(command: str | Sequence[str | os.PathLike[str]], cwd: str | os.PathLike[str] | None) -> Settings:
    folder = os.fspath(cwd) if cwd else None
    if isinstance(command, str):
        return settings_of(command, folder)
    return settings_of([os.fspath(word) for word in command], folder)


def trend(project: str | os.PathLike[str], name: str | None = None, *, names: str = "full") -> pa.Table:
    """Returns a row for each session, with the time of its steady step.

    With `name`, the time is instead that of one call of the kernels whose names have the words in `name`.
    """
    measure = trends.call_time(name, choice(NameStyle, names, "name style")) if name else trends.step_time
    return trends.trend(project_sessions(project, Progress()), measure, Progress()).arrow()
