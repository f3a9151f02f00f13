"""One page on a run, to paste into a bug report: the step's budget, the findings, and the top lines and kernels.

The page is meant for strangers. So it has no command line, no value of the environment, and no home folder.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from cudaprof.analysis.code.tables import top_lines
from cudaprof.analysis.findings.finding import Finding
from cudaprof.analysis.findings.memory import with_memory_findings
from cudaprof.analysis.findings.ranking import Assessment, assess
from cudaprof.analysis.memory.heaps import heaps_of
from cudaprof.analysis.memory.holdings import holdings_at
from cudaprof.analysis.memory.overview import main_heap
from cudaprof.analysis.memory.usage import usage_at
from cudaprof.analysis.memory.wording import categories_text, holders_text
from cudaprof.analysis.ranks.table import find_ranks
from cudaprof.analysis.steps.phases import find_steps, why_no_steps
from cudaprof.analysis.steps.steps import Steps
from cudaprof.analysis.summary.tables import summary_table
from cudaprof.project.withholding import Withholding
from cudaprof.reports import ranks
from cudaprof.reports.document import Block, Cell, Grid, Heading, Paragraph, Quotation, as_html, as_markdown, reworded
from cudaprof.reports.export import require_not_read
from cudaprof.reports.memory import peak_text
from cudaprof.reports.page_format import PageFormat, format_of
from cudaprof.reports.steps import causes_grid, finding_heading, quoted_line, steady_step
from cudaprof.reports.summary import heading, totals
from cudaprof.results import columns as c
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.shortening import cut, shorten
from cudaprof.results.table import Record, Table
from cudaprof.results.units import Unit, counted, duration, show
from cudaprof.sessions.opening import OpenRun
from cudaprof.system.files import writing_output
from cudaprof.system.progress import Progress
from cudaprof.trace.needs import Need
from cudaprof.trace.trace import Trace

_MOST_WARNINGS = 3
_MOST_FINDINGS = 8
_MOST_LINES = 5
_MOST_KERNELS = 8
_WIDEST_CODE = 80
_HOME_FOLDERS = r"(?:/home|/Users|[A-Z]:\\Users)[/\\][\w.@-]+|/root(?=/)"


def write_report(
    opened: OpenRun, path: Path, format: PageFormat | None, inputs: Collection[Path], progress: Progress
) -> None:
    """Writes the page, in the format of the path's suffix unless one is given. No file of `inputs` is replaced."""
    require_not_read(path, inputs)
    text = report_text(opened, format or format_of(path), progress)
    with writing_output(path, opened.file.session_access(opened.session.id)) as file:
        file.write(text.encode(errors="replace"))


def report_text(opened: OpenRun, format: PageFormat, progress: Progress) -> str:
    """Returns the page, without the values of the environment and without home folders."""
    settings = opened.session.settings
    withheld = Withholding(settings.environment if settings else ()).session(opened.session)
    blocks = [reworded(block, _without_homes) for block in _page(replace(opened, session=withheld), progress)]
    return as_html(blocks) if format is PageFormat.HTML else as_markdown(blocks)


def _without_homes(text: str) -> str:
    """Puts "~" for this user's home folder, and for the usual ones of other machines."""
    folders = _HOME_FOLDERS
    if Path.home().name:  # In a container, the home may be the root.
        folders = f"{re.escape(str(Path.home()))}|{folders}"
    # Neither /data/home/ann nor the start of a longer name is a home.
    return re.sub(rf"(?<![\w.])(?:{folders})(?![\w.@-])", "~", text)


def _page(opened: OpenRun, progress: Progress) -> Iterator[Block]:
    trace = opened.trace
    work = summary_table(trace, NameStyle.FULL, progress)
    yield Heading(heading(opened), level=2)
    origin = f"Recorded by {opened.session.tool}, and reported by cudaprof {version('cudaprof')}."
    yield Paragraph(f"{totals(trace, work)}. {origin}")
    yield from _warnings(opened)
    if Need.CUDA_RUN in trace.offers and len(work):
        if opened.session.rank_count > 1 and Need.TIMESTAMPS in trace.offers:
            yield Paragraph(ranks.verdict(find_ranks(trace, NameStyle.FULL, progress)))
        steps = find_steps(trace, None, progress)
        assessment = assess(trace, None, progress)
        yield from _step(trace, steps, assessment)
        # Without timestamps, the reason for having no findings is that for having no steps.
        if assessment.findings or Need.TIMESTAMPS in trace.offers:
            yield from _findings(assessment)
    elif found := with_memory_findings([], trace, None, progress):  # Memory can run out before any work.
        yield from _findings(Assessment(found, why_none="", main_budget={}))
    if heaps_of(trace, progress):
        yield from _memory(trace, progress)
    yield from _lines(top_lines(trace, _MOST_LINES, progress))
    if len(work):
        yield from _kernels(work)


def _warnings(opened: OpenRun) -> Iterator[Block]:
    problems = opened.problems
    for problem in problems[:_MOST_WARNINGS]:
        yield Paragraph(f"Warning: {problem}")
    if len(problems) > _MOST_WARNINGS:
        yield Paragraph(f"And {counted(len(problems) - _MOST_WARNINGS, 'more warning')}.")


def _step(trace: Trace, steps: Steps | None, assessment: Assessment) -> Iterator[Block]:
    if not steps:
        yield Paragraph(why_no_steps(trace))
        return
    yield Heading(steady_step(steps), level=3)
    yield Paragraph(f"{steps}.")
    if assessment.main_budget:
        yield causes_grid(assessment.main_budget)
    if assessment.recording_cost:
        yield Paragraph(str(assessment.recording_cost))


def _findings(assessment: Assessment) -> Iterator[Block]:
    yield Heading("What to fix first", level=3)
    if not assessment.findings:
        yield Paragraph(assessment.why_none)
    for rank, finding in enumerate(assessment.findings[:_MOST_FINDINGS], 1):
        yield from _finding(rank, finding)


def _finding(rank: int, finding: Finding) -> Iterator[Block]:
    yield Paragraph(finding_heading(rank, finding), strong=True)
    yield Paragraph(finding.evidence)
    if quotation := quoted_line(finding):
        yield Quotation(quotation)
    yield Paragraph(f"Remedy: {finding.remedy}")


def _memory(trace: Trace, progress: Progress) -> Iterator[Block]:
    heap = main_heap(trace, progress)
    peak = holdings_at(trace, heap, None, progress)
    usage = usage_at(trace, heap, peak.time_ns, progress)
    yield Heading("Memory", level=3)
    sentences = (peak_text(heap, peak.bytes, usage), heap.pool_note, holders_text(peak), categories_text(peak))
    yield Paragraph(" ".join(filter(None, sentences)))


def _lines(records: list[Record]) -> Iterator[Block]:
    if not records:
        return
    has_texts = any(record[c.SOURCE_TEXT.key] for record in records)
    titles = [c.LINE.title, c.KERNEL_TIME.title, c.SHARE.title]
    rows = [
        [Cell(record[c.CODE_NAME.key]), Cell(duration(record[c.KERNEL_TIME.key])), _share_cell(record)]
        for record in records
    ]
    if has_texts:
        titles.append(c.SOURCE_TEXT.title)
        for row, record in zip(rows, records, strict=True):
            text = cut(_without_homes(record[c.SOURCE_TEXT.key] or ""), _WIDEST_CODE)
            row.append(Cell(text, is_code=bool(text)))
    yield Heading("Lines with most kernel time", level=3)
    yield Grid(titles, rows, numbers=(1, 2))


def _kernels(work: Table) -> Iterator[Block]:
    records = work.take(work.rows()[:_MOST_KERNELS]).to_pylist()
    names = [_without_homes(record[c.NAME.key]) for record in records]
    short_names = shorten(names, _WIDEST_CODE)
    rows = []
    for name, record in zip(names, records, strict=True):
        numbers = [Cell(show(record[column.key], column.unit)) for column in (c.CALLS, c.MEAN, c.TOTAL)]
        rows.append([Cell(short_names[name], is_code=True, tooltip=name), *numbers, _share_cell(record)])
    yield Heading("GPU work with most time", level=3)
    yield Grid([column.title for column in (c.NAME, c.CALLS, c.MEAN, c.TOTAL, c.SHARE)], rows, numbers=(1, 2, 3, 4))


def _share_cell(record: Record) -> Cell:
    percent = record[c.SHARE.key]
    return Cell(show(percent, Unit.PERCENT), bar=(percent or 0) / 100)
