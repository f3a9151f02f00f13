"""Opens a run, and reads what it holds."""

import copy
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import pyarrow as pa

from cudaprof.analysis.catalogue import table_kind
from cudaprof.analysis.code.flame import flame_tree
from cudaprof.analysis.code.groupings import CodeGrouping
from cudaprof.analysis.code.margin import file_called, margin_table
from cudaprof.analysis.code.tables import most_time_first
from cudaprof.analysis.compare.stalls import kernel_changes
from cudaprof.analysis.findings.budget import main_account
from cudaprof.analysis.findings.ranking import findings
from cudaprof.analysis.findings.recording_cost import recording_cost
from cudaprof.analysis.gaps.table import longest_gaps
from cudaprof.analysis.memory.overview import main_heap, memory_overview
from cudaprof.analysis.query.sql import first_rows
from cudaprof.analysis.stalls.table import weighed_stalls
from cudaprof.analysis.steps.phases import find_phases
from cudaprof.api.communication import Communication
from cudaprof.api.kernel import Kernel
from cudaprof.api.memory import Memory
from cudaprof.errors import choice
from cudaprof.reports.export import export
from cudaprof.reports.page_format import PageFormat
from cudaprof.reports.report import report_text, write_report
from cudaprof.reports.stalls import change_record, instruction_records
from cudaprof.reports.steps import FINDING_SCHEMA, finding_records, phase_records
from cudaprof.reports.summary import summary_html
from cudaprof.results.name_styles import NameStyle
from cudaprof.sessions.kernel_pages import kernel_pages
from cudaprof.sessions.opening import OpenRun, Source, open_source, pack_source, read_output
from cudaprof.system.progress import Progress
from cudaprof.system.remote.outputs import output_path
from cudaprof.trace.filter import Filter, Span


@dataclass(frozen=True)
class Steps:
    """The steps of a run's main loop.

    `elapsed_ns` is the mean steady step, which `budget` splits by cause. The other times are medians.
    `table` has a row for each step, warm-up included, and `phases` for each phase of the run.
    The last two estimate the idle time that recording itself caused, and are None where that is not known.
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
    recording_idle_ns: int | None = field(default=None, repr=False)
    recording_idle_percent: float | None = field(default=None, repr=False)


class Profile:
    """One run of a session. Get one from `open` or `record`."""

    def __init__(self, opened: OpenRun, source: Source | None = None) -> None:
        self._opened = opened
        # The file that an export must not overwrite. For a host's file, that is our copy.
        if source and not source.host:
            self._path = source.path.absolute()
        else:
            self._path = opened.file.path.absolute()

    def __repr__(self) -> str:
        return f"<Profile {self.name!r}, run {self._opened.run} of {self.runs}>"

    @property
    def name(self) -> str:
        return self._opened.session.name

    @property
    def runs(self) -> int:
        """How many runs its session has."""
        return len(self._opened.session.runs)

    @property
    def devices(self) -> list[str | None]:
        return self._opened.session.device_names

    @property
    def warnings(self) -> list[str]:
        return [str(problem) for problem in self._opened.problems]

    @property
    def complete(self) -> bool:
        """Whether no events are known to be missing."""
        return not any(problem.incomplete for problem in self._opened.problems)

    @property
    def exit_status(self) -> int | None:
        """The program's exit code, or the negated signal as in `subprocess`, or None for an import.

        With several ranks, it is the status of the first rank that failed.
        """
        outcomes = self._opened.session.outcomes_of(self._opened.run)
        statuses = [outcome.ending.status for outcome in outcomes if outcome.ending]
        if not statuses:
            return None
        failures = [status for status in statuses if status != 0]
        return failures[0] if failures else 0

    @property
    def output(self) -> str:
        """What the program wrote."""
        return read_output(self._opened.file, self._opened.session, self._opened.run)

    def filter(
        self,
        name: str = "",
        *,
        range: str | None = None,
        span: str | None = None,
        process: int | None = None,
        device: int | None = None,
        stream: int | None = None,
    ) -> "Profile":
        """Returns the part of the whole run that meets all conditions, which are those of docs/filter.md.

        `name` has words, an "exact name", one|another, or re:EXPRESSION. `span` reads like "1.5s..2s".
        """
        wanted_span = None if span is None else Span.parse(span)
        wanted = Filter(wanted_span, device=device, stream=stream, pid=process, name=name.strip(), nvtx_range=range)
        part = copy.copy(self)
        part._opened = self._opened.filtered(wanted, Progress())
        return part

    def table(self, name: str = "summary", *, names: str = "full") -> pa.Table:
        """Returns a table such as summary, kernels, memcopies, api, ranges or calls.

        `names` is full, base or suffix.
        """
        style = choice(NameStyle, names, "name style")
        return table_kind(name).build(self._opened.trace, style, Progress()).arrow()

    def code(self, by: str = "line", *, names: str = "full") -> pa.Table:
        """Returns the GPU's time by line, function, module, operator or shape, the most first."""
        kind = table_kind(choice(CodeGrouping, by, "grouping").table_key)
        table = kind.build(self._opened.trace, choice(NameStyle, names, "name style"), Progress())
        return pa.Table.from_batches([table.take(most_time_first(table))])

    def flame(self, *, libraries: bool = False, names: str = "full") -> pa.Table:
        """Returns the flame graph's tree, each row followed by its children. `libraries` keeps their frames in it."""
        style = choice(NameStyle, names, "name style")
        return flame_tree(self._opened.trace, style, Progress(), with_libraries=libraries).arrow()

    def margin(self, file: str | os.PathLike[str]) -> pa.Table:
        """Returns the time of each line of one source file. The end of its path is enough."""
        trace = self._opened.trace
        return margin_table(trace, file_called(trace, os.fspath(file), Progress()), Progress()).arrow()

    def sql(self, query: str) -> pa.Table:
        """Returns the result of one SELECT in DuckDB's SQL, over the tables of docs/sql.md."""
        return first_rows(self._opened.trace, query, None, Progress())[0]

    def export(self, path: str | os.PathLike[str], table: str | None = None, *, format: str | None = None) -> None:
        """Writes CSV, Parquet, or for a .json a Chrome trace, as `cudaprof export` does."""
        access = self._opened.file.session_access(self._opened.session.id)
        sources = Source(self._path).files(Progress())
        export(self._opened.trace, output_path(path), table, format, sources, Progress(), access)

    def _repr_html_(self) -> str:
        return summary_html(self._opened, Progress())

    def steps(self, range: str | None = None) -> Steps | None:
        """Returns the steps of the main loop, or None if nothing repeats.

        `range` names the NVTX range that marks a step. Without it, the step is detected.
        """
        phases = find_phases(self._opened.trace, range, Progress())
        if not phases or not phases.main:
            return None
        steps = phases.main
        account = main_account(self._opened.trace, range, Progress())
        budget = account.budget if account else {}
        cost = recording_cost(account) if account else None
        return Steps(
            range=steps.range,
            count=len(steps),
            **steps.medians,
            table=steps.table().arrow(),
            elapsed_ns=steps.elapsed_ns,
            budget={str(cause): ns for cause, ns in budget.items()},
            phases=pa.Table.from_pylist(phase_records(phases)),
            recording_idle_ns=cost.idle_ns if cost else None,
            recording_idle_percent=cost.idle_percent if cost else None,
        )

    def findings(self, range: str | None = None) -> pa.Table:
        """Returns the findings with their `file` and `line`. The one whose remedy should save most comes first."""
        records = finding_records(findings(self._opened.trace, range, Progress()))
        return pa.Table.from_pylist(records, FINDING_SCHEMA)

    def gaps(self, *, start_up: bool = False, names: str = "full") -> pa.Table:
        """Returns the longest gaps in the GPU's work. `start_up` adds those of set-up, compilation and warm-up."""
        style = choice(NameStyle, names, "name style")
        return longest_gaps(self._opened.trace, style, Progress(), with_start_up=start_up).table.arrow()

    def communication(self) -> Communication:
        """Returns NCCL's collectives with their size, bandwidth and waiting, and the rank that is late."""
        return Communication(self._opened.trace)

    def stalls(self, *, start_up: bool = False, names: str = "full") -> pa.Table:
        """Returns what each source line of the sampled kernels waits for. `start_up` adds set-up and autotuning."""
        style = choice(NameStyle, names, "name style")
        return weighed_stalls(self._opened.trace, style, Progress(), with_start_up=start_up).table().arrow()

    def sass(self, *, start_up: bool = False, names: str = "full") -> pa.Table:
        """Returns what `stalls` does, but for each instruction."""
        style = choice(NameStyle, names, "name style")
        kernels = weighed_stalls(self._opened.trace, style, Progress(), with_start_up=start_up).kernels
        return pa.Table.from_pylist([record for kernel in kernels for record in instruction_records(kernel)])

    def stall_changes(self, base: "Profile") -> list[dict[str, object]]:
        """Returns what has changed inside each kernel since `base`, as `cudaprof compare --stalls` does."""
        return list(map(change_record, kernel_changes(base._opened.trace, self._opened.trace, Progress())))

    def kernel(
        self, name: str = "", *, variant: int | str = "", base: "Profile | None" = None, names: str = "full"
    ) -> Kernel:
        """Returns the page of the kernel with the most time that has the words of `name`, as `cudaprof kernel` does.

        `variant` is a number or "all". With a `base`, the page also has the same kernel there, and the changes.
        """
        style = choice(NameStyle, names, "name style")
        opened_base = base._opened if base else None
        return Kernel(kernel_pages(self._opened, name, str(variant), opened_base, style, Progress()))

    def memory(
        self,
        *,
        device: int | None = None,
        process: int | None = None,
        pinned: bool = False,
        range: str | None = None,
    ) -> Memory:
        """Returns what holds the memory of one process on one device: that which ran out, or else the fullest.

        `process` is a process id. `pinned` asks for the host's pinned memory, and `range` is as for `steps`.
        """
        trace = self._opened.trace
        wanted = trace.filter
        if device is not None:
            wanted = replace(wanted, device=device)
        if process is not None:
            wanted = replace(wanted, pid=process)
        if wanted != trace.filter:
            trace = self._opened.filtered(wanted, Progress()).trace
        heap = main_heap(trace, Progress(), pinned=pinned)
        return Memory(trace, memory_overview(trace, heap, range, Progress()))

    def report(self, path: str | os.PathLike[str] | None = None, *, format: str | None = None) -> str | None:
        """Writes the page of `cudaprof report` or, without a path, returns its text.

        `format` is markdown or html. Without it, the path's suffix decides, or it is Markdown.
        """
        page_format = None if format is None else choice(PageFormat, format, "format")
        if path is None:
            return report_text(self._opened, page_format or PageFormat.MARKDOWN, Progress())
        write_report(self._opened, output_path(path), page_format, Source(self._path).files(Progress()), Progress())
        return None


def open(source: str | os.PathLike[str], *, run: int = 1) -> Profile:
    """Opens a profile of any tool, a folder of ranks, `project.cpj` (its newest session) or `project.cpj::session`."""
    return Profile(open_source(source, run, Progress()), Source.parse(source))


def pack(source: str | os.PathLike[str], path: str | os.PathLike[str], *, with_values: bool = False) -> str:
    """Makes one file of a project or a session, as `cudaprof pack` does, and returns a text on what it holds."""
    return pack_source(source, output_path(path), Progress(), with_values)
