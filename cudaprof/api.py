"""The public Python API. `cudaprof` exports these names; docs/python.md describes them."""

import os
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from cudaprof.analysis.catalogue import table_kind
from cudaprof.analysis.compare import comparison
from cudaprof.analysis.compare.criteria import MOST_TURNS, TOLERANCE_PERCENT, Criteria, Metric
from cudaprof.analysis.compare.headline import headline
from cudaprof.analysis.findings.budget import main_budget
from cudaprof.analysis.findings.ranking import findings
from cudaprof.analysis.query.sql import first_rows
from cudaprof.analysis.steps.phases import find_phases
from cudaprof.collector.control import Control, Output
from cudaprof.collector.counting import USUAL_LAUNCHES, parse_counting
from cudaprof.collector.settings import Collector, Settings, parse_traces
from cudaprof.errors import CudaprofError, choice
from cudaprof.project.consent import Request
from cudaprof.project.file import ProjectFile
from cudaprof.reports.comparison import write_report
from cudaprof.reports.export import export
from cudaprof.reports.steps import FINDING_SCHEMA, finding_records, phase_records
from cudaprof.reports.summary import summary_html
from cudaprof.sessions import trends
from cudaprof.sessions.comparing import compare_sessions
from cudaprof.sessions.opening import (
    OpenRun,
    Source,
    find_own_session,
    find_session,
    open_run,
    open_source,
    pack_source,
    project_sessions,
    read_output,
)
from cudaprof.sessions.recording import record as recording
from cudaprof.sessions.recording.rerunning import settings_for_rerun
from cudaprof.sessions.recording.turns import Plan, compare_in_turns, settings_of
from cudaprof.system.progress import Progress
from cudaprof.system.remote.outputs import output_path
from cudaprof.trace.launcher import find_rank
from cudaprof.trace.names import NameStyle
from cudaprof.trace.selection import Selection


@dataclass(frozen=True)
class Steps:
    """`elapsed_ns` is the mean steady step, which `budget` splits by cause. The other times are medians.

    `table` has a row for each step, warm-up included, and `phases` for each phase of the run.
    """

    range: str | None
    count: int
    step_ns: int
    kernel_ns: int
    copy_ns: int
    idle_ns: int
    table: pa.Table = field(repr=False)
    elapsed_ns: int
    budget: Mapping[str, int] = field(repr=False)
    phases: pa.Table = field(repr=False)


class Profile:
    """One run of a session. Get one from `open` or `record`."""

    def __init__(self, opened: OpenRun, source: Source | None = None) -> None:
        self._opened, self._path = opened, (source if source and not source.host else opened.file).path.absolute()

    def __repr__(self) -> str:
        return f"<Profile {self.name!r}, run {self._opened.run} of {self.runs}>"

    @property
    def name(self) -> str:
        return self._opened.session.name

    @property
    def runs(self) -> int:
        return len(self._opened.session.runs)

    @property
    def devices(self) -> list[str | None]:
        return self._opened.session.device_names

    @property
    def warnings(self) -> list[str]:
        return [str(problem) for problem in self._opened.problems]

    @property
    def complete(self) -> bool:
        return not any(problem.incomplete for problem in self._opened.problems)

    @property
    def exit_status(self) -> int | None:
        """Negative for a signal, as in `subprocess`. Of several ranks, the first that failed."""
        statuses = [o.ending.status for o in self._opened.session.outcomes_of(self._opened.run) if o.ending]
        return next((status for status in statuses if status), 0) if statuses else None

    @property
    def output(self) -> str:
        return read_output(self._opened.file, self._opened.session, self._opened.run)

    def table(self, name: str = "summary", *, names: str = "full") -> pa.Table:
        """`name` is summary, kernels, memcopies, api, ranges or calls; `names` is full, base or suffix."""
        style = choice(NameStyle, names, "name style")
        return table_kind(name).build(self._opened.trace, style, Progress()).arrow()

    def sql(self, query: str) -> pa.Table:
        """One SELECT in DuckDB's SQL, over the tables of docs/sql.md."""
        return first_rows(self._opened.trace, query, None, Progress())[0]

    def export(self, path: str | os.PathLike[str], table: str | None = None, *, format: str | None = None) -> None:
        """As `cudaprof export` does: CSV, Parquet, or with .json a Chrome trace."""
        access = self._opened.file.session_access(self._opened.session.id)
        sources = Source(self._path).files(Progress())
        export(self._opened.trace, output_path(path), table, format, sources, Progress(), access)

    def _repr_html_(self) -> str:
        return summary_html(self._opened, Progress())

    def steps(self, range: str | None = None) -> Steps | None:
        """None if nothing repeats. `range` names the step's NVTX range, which is otherwise found out."""
        phases = find_phases(self._opened.trace, range, Progress())
        if not phases or not (steps := phases.main):
            return None
        return Steps(
            range=steps.range,
            count=len(steps),
            **steps.medians,
            table=steps.table().arrow(),
            elapsed_ns=steps.elapsed_ns,
            budget={str(cause): ns for cause, ns in main_budget(self._opened.trace, range, Progress()).items()},
            phases=pa.Table.from_pylist(phase_records(phases)),
        )

    def findings(self, range: str | None = None) -> pa.Table:
        """The one whose remedy should save most comes first."""
        return pa.Table.from_pylist(finding_records(findings(self._opened.trace, range, Progress())), FINDING_SCHEMA)


class Comparison:
    """Get one from `compare`. Changes are in percent of the base, and None where there is nothing to compare."""

    def __init__(self, compared: comparison.Comparison) -> None:
        self._compared = compared
        self.verdict = str(compared.verdict)
        self.headline = headline(compared)
        self.warnings = list(compared.warnings)
        self.change_percent = compared.judged.percent
        self.unseen_percent = compared.unseen_percent
        self.interval = None if compared.judged.low is None else (compared.judged.low, compared.judged.high)
        self.kernel_time_change_percent = compared.kernels.change.percent
        self.step_time_change_percent = compared.step.change.percent if compared.step else None

    def __repr__(self) -> str:
        return f"<Comparison {self.verdict}: {self.headline}>"

    def table(self, name: str = "kernels") -> pa.Table:
        """`name` is kernels, members, families or ranges. The largest difference comes first."""
        if name == "members":
            return self._compared.tables.members.arrow()
        return self._compared.table(name).arrow()

    def passes(self, fail_above: float) -> bool:
        """Whether the new session is surely no more than so many percent slower."""
        return not self._compared.gate_failure(fail_above)

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """As Markdown or HTML, by the suffix."""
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
    style, progress = choice(NameStyle, names, "name style"), Progress()
    criteria = Criteria(choice(Metric, metric, "metric"), tolerance, style, step_range=step_range)
    before, after = (
        (side._opened.file, side._opened.session) if isinstance(side, Profile) else find_session(side, progress)
        for side in (base, new)
    )
    return Comparison(compare_sessions(before, after, criteria, progress))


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

    def settings(command: str | Sequence[str | os.PathLike[str]], cwd: str | os.PathLike[str] | None) -> Settings:
        words = command if isinstance(command, str) else [os.fspath(word) for word in command]
        return settings_of(words, os.fspath(cwd) if cwd else None)

    style = choice(NameStyle, names, "name style")
    criteria = Criteria(choice(Metric, metric, "metric"), tolerance, style, step_range=step_range)
    plan = Plan(settings(base, base_cwd), settings(new, new_cwd), criteria, turns, fail_above)
    control = Control(Output.LOG_ONLY)
    with control.forwarding_signals():
        compared = compare_in_turns(ProjectFile.named(output_path(project)), plan, control, Progress(), lambda *_: None)
    return Comparison(compared)


def trend(project: str | os.PathLike[str], name: str | None = None, *, names: str = "full") -> pa.Table:
    """In each session, the steady step's time, or that of a call of the kernels whose names have these words."""
    measure = trends.call_time(name, choice(NameStyle, names, "name style")) if name else trends.step_time
    return trends.trend(project_sessions(project, Progress()), measure, Progress()).arrow()


def open(source: str | os.PathLike[str], *, run: int = 1) -> Profile:
    """Opens a profile of any tool, a folder of ranks, `project.cpj` (its newest session) or `project.cpj::session`."""
    return Profile(open_source(source, run, Progress()), Source.parse(source))


def pack(source: str | os.PathLike[str], path: str | os.PathLike[str], *, with_values: bool = False) -> str:
    """Makes one file of a project or a session, as `cudaprof pack` does, and returns a text on what it holds."""
    return pack_source(source, output_path(path), Progress(), with_values)


def record(
    command: Sequence[str | os.PathLike[str]],
    *,
    project: str | os.PathLike[str] = "cudaprof.cpj",
    session: str | None = None,
    cwd: str | os.PathLike[str] | None = None,
    env: Mapping[str, str] | None = None,
    collector: str = "cupti",
    time_limit: float | None = None,
    delay: float = 0,
    duration: float | None = None,
    skip: int = 0,
    take: int | None = None,
    nvtx_range: str | None = None,
    profiler_api: bool = False,
    all_api_calls: bool = False,
    repeats: int = 1,
    trace: Sequence[str] = (),
    counters: str | Sequence[str] = (),
    counters_for: str | None = None,
    counters_skip: int = 0,
    counters_take: int = USUAL_LAUNCHES,
    host: str | None = None,
) -> Profile:
    """Records `command` as `cudaprof record` does, and returns its first run. A program that fails raises nothing."""
    if isinstance(command, str) or not command:
        raise CudaprofError('Give the command as a list, such as ["./app", "--size", "64"].')
    program, *arguments = (os.fspath(word) for word in command)
    selection = Selection(delay, duration, nvtx_range, profiler_api, skip, take)
    settings = Settings(
        program,
        tuple(arguments),
        os.fspath(cwd) if cwd else None,
        _variables(env),
        choice(Collector, collector, "collector"),
        time_limit,
        repeats,
        all_api_calls,
        selection,
        parse_traces([trace] if isinstance(trace, str) else trace),
        parse_counting(
            [counters] if isinstance(counters, str) else counters, counters_for, counters_skip, counters_take
        ),
        host,
    )
    file = ProjectFile.named(output_path(project))
    Request(settings).agree()
    return _record(file, settings, session)


def rerun(
    source: str | os.PathLike[str],
    *,
    session: str | None = None,
    env: Mapping[str, str] | None = None,
    trust: bool = False,
) -> Profile:
    """Records a new session with the settings of an earlier one, as `cudaprof rerun` does.

    Settings that this user neither made nor agreed to raise an error that shows them, unless `trust` agrees to them.
    """
    file, earlier = find_own_session(os.fspath(source), Progress())
    settings = settings_for_rerun(file, earlier, _variables(env))
    request = Request(settings)
    if trust:
        request.agree()
    request.require("Nothing was run. To agree to this, pass trust=True.")
    return _record(file, settings, session or file.read().name_of_rerun(earlier))


def _variables(env: Mapping[str, str] | None) -> tuple[tuple[str, str], ...]:
    return tuple((name, str(value)) for name, value in (env or {}).items())


def _record(file: ProjectFile, settings: Settings, session: str | None) -> Profile:
    control = Control()
    with control.forwarding_signals():
        recorded = recording.record(file, settings, session, control, Progress(), find_rank())
    if control.interrupted_by:
        signal.raise_signal(control.interrupted_by)
    if recorded.storing_error:
        raise CudaprofError(recorded.storing_error)
    return Profile(open_run(file, recorded.session))
