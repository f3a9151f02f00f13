"""What `record` says beneath its summary: the step, the first findings and the top lines, each in a few words."""

from cudaprof.analysis.code.tables import top_lines
from cudaprof.analysis.findings.budget import Budget
from cudaprof.analysis.findings.memory import OUT_OF_MEMORY
from cudaprof.analysis.findings.ranking import assess
from cudaprof.analysis.query.filtering import filtered
from cudaprof.analysis.steps.phases import find_steps
from cudaprof.analysis.summary.tables import summary_table
from cudaprof.reports.document import Cell, Grid
from cudaprof.reports.steps import finding_heading, paragraph, shown_causes, steady_step
from cudaprof.reports.text import cut_lines, grid_text
from cudaprof.results import columns as c
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.units import Unit, duration, show
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Filter, Span
from cudaprof.trace.needs import Need
from cudaprof.trace.trace import Trace

# The user waits for this text. So a larger run is judged by about this many kernels, copies and memsets.
MOST_CALLS = 200_000
# The middle of a run is estimated from one in this many calls.
_ONE_IN = 64
_MOST_CAUSES = 4
_MOST_FINDINGS = 3
_MOST_LINES = 3


def closing_text(trace: Trace, width: int, progress: Progress) -> str:
    """Returns the text, which is empty if there is nothing to tell."""
    if not {Need.CUDA_RUN, Need.TIMESTAMPS} <= trace.offers:
        return ""
    middle = _middle_if_large(trace, progress)
    if middle:
        trace = filtered(trace, Filter(span=middle), progress)
        trace.is_excerpt = True
    sections = [_step_and_findings(trace, width, progress), _top_lines(trace, width, progress)]
    sections = [section for section in sections if section]
    if sections and middle:
        sections.insert(0, f"To save time, the rest is of the middle of the run only (--span {middle}).")
    return "\n\n".join(sections)


def _step_and_findings(trace: Trace, width: int, progress: Progress) -> str:
    steps = find_steps(trace, None, progress)
    assessment = assess(trace, None, progress)
    lines = []
    if steps and assessment.main_budget:
        lines.append(f"{steady_step(steps)}: {_largest_causes(assessment.main_budget)}.")
    # `record` goes on to explain an out-of-memory error at length.
    findings = [finding for finding in assessment.findings if finding.code != OUT_OF_MEMORY]
    for rank, finding in enumerate(findings[:_MOST_FINDINGS], 1):
        lines.append(finding_heading(rank, finding))
        if finding.accusation:
            lines.append(paragraph(finding.accusation, width))
    return "\n".join(lines)


def _middle_if_large(trace: Trace, progress: Progress) -> Span | None:
    """Returns the span of the run's middle `MOST_CALLS` calls, or None if it has not many more than those."""
    calls = sum(row["calls"] for row in summary_table(trace, NameStyle.FULL, progress).records())
    if calls <= 2 * MOST_CALLS:
        return None
    half_share = MOST_CALLS / calls / 2
    sql = f"""SELECT quantile_disc(start_ns, [{0.5 - half_share}, {0.5 + half_share}]) AS bounds FROM work
              WHERE hash(start_ns) % {_ONE_IN} = 0"""
    bounds = trace.query(sql, progress)["bounds"][0].as_py()
    if not bounds:
        return None
    first_start_ns, last_start_ns = bounds
    return Span(first_start_ns, last_start_ns + 1)


def _largest_causes(budget: Budget) -> str:
    """Words the largest causes that have at least 1% of the step, as in "compute 80%, waits 20%"."""
    step_ns = sum(budget.values())
    largest = list(shown_causes(budget).items())[:_MOST_CAUSES]
    return ", ".join(f"{cause.heading.lower()} {ns / step_ns:.0%}" for cause, ns in largest if 100 * ns >= step_ns)


def _top_lines(trace: Trace, width: int, progress: Progress) -> str:
    rows = []
    for record in top_lines(trace, _MOST_LINES, progress):
        times = (duration(record[c.KERNEL_TIME.key]), show(record[c.CODE_SHARE.key], Unit.PERCENT))
        rows.append([Cell(text) for text in (*times, record[c.CODE_NAME.key], record[c.SOURCE_TEXT.key] or "")])
    if not rows:
        return ""
    grid = Grid((c.KERNEL_TIME.title, c.CODE_SHARE.title, c.LINE.title, ""), rows, numbers=(0, 1))
    return cut_lines(grid_text(grid), width)
