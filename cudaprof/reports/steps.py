"""What `steps` and `findings` print.

A step is one turn of a program's loop, and is *steady* after the warm-up. A *budget* shares a steady step's time out
among causes. A finding's *stake* is the time that its remedy should save. A *prefill* is a step in which a language
model reads its prompt.
"""

import textwrap
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from cudaprof.analysis.findings.budget import Budget
from cudaprof.analysis.findings.finding import Culprit, Finding
from cudaprof.analysis.findings.recording_cost import RecordingCost
from cudaprof.analysis.steps.phases import Phases
from cudaprof.analysis.steps.steps import PARTS, Steps
from cudaprof.reports.document import Cell, Grid
from cudaprof.reports.text import grid_text
from cudaprof.results.units import Unit, counted, duration, one_line, show

FINDING_SCHEMA = pa.schema(
    {
        "code": pa.string(),
        "title": pa.string(),
        "stake_ns": pa.int64(),
        "stake_percent": pa.float64(),
        "evidence": pa.string(),
        "remedy": pa.string(),
        "start_ns": pa.int64(),
        "end_ns": pa.int64(),
        "kernel": pa.string(),
        "loop": pa.int64(),
        "file": pa.string(),
        "line": pa.int64(),
        "text": pa.string(),
        "inferred": pa.bool_(),
        "stake_bytes": pa.int64(),
    }
)
_WIDEST_PARAGRAPH = 110
_INDENT = "   "
# A smaller share of a step is not worth a line.
LEAST_SHOWN_SHARE = 0.0005


def steps_json(phases: Phases | None, budget: Budget, cost: RecordingCost | None) -> dict[str, Any]:
    """Returns what `steps --format json` prints. It has the same keys if no loop was found."""
    steps = phases.main if phases else None
    described: dict[str, Any] = {
        "range": None,
        "count": 0,
        "warm_up": 0,
        "steady": 0,
        "elapsed_ns": None,
        **dict.fromkeys(PARTS),
        "prefill": 0,
        "prefill_ns": None,
    }
    if steps:
        described |= steps.medians
        described |= {
            "range": steps.range,
            "count": len(steps),
            "warm_up": int(steps.warm_up.sum()),
            "steady": steps.steady_count,
            "elapsed_ns": steps.elapsed_ns,
            "prefill": int((steps.prefill & steps.steady).sum()),
            "prefill_ns": steps.prefill_ns,
        }
    return described | {
        "budget": [{"cause": str(cause), "ns": ns} for cause, ns in budget.items()],
        "recording_idle_ns": cost.idle_ns if cost else None,
        "recording_idle_percent": cost.idle_percent if cost else None,
        "phases": phase_records(phases),
        "steps": steps.table().records() if steps else [],
    }


def phase_records(phases: Phases | None) -> list[dict[str, Any]]:
    if not phases:
        return []
    return [
        {
            "kind": str(phase.kind),
            "start_ns": phase.span.start_ns,
            "duration_ns": phase.span.duration_ns,
            "kernel_ns": phase.kernel_ns,
            "steps": len(phase.steps) if phase.steps else None,
            "elapsed_ns": phase.steps.elapsed_ns if phase.steps else None,
        }
        for phase in phases.phases
    ]


def steady_step(steps: Steps) -> str:
    text = f"A steady step takes {duration(steps.elapsed_ns)}"
    if steps.prefill_ns is not None:
        text += f", with its share of the prefills, which take {duration(steps.prefill_ns)} each"
    return text


def shown_causes(budget: Budget) -> Budget:
    """Gives the causes that are large enough to see, the largest first."""
    least_ns = LEAST_SHOWN_SHARE * sum(budget.values())
    largest_first = sorted(budget, key=lambda cause: -budget[cause])
    return {cause: budget[cause] for cause in largest_first if budget[cause] > least_ns}


def steps_text(phases: Phases, budget: Budget, cost: RecordingCost | None) -> str:
    """Returns what `steps` prints above its table of single steps."""
    steps = phases.main
    assert steps
    medians = {part: duration(ns) for part, ns in steps.medians.items()}
    heading = [
        f"{steady_step(steps)}. The median is {medians['step_ns']}: "
        f"kernels {medians['kernel_ns']}, copies {medians['copy_ns']}, idle {medians['idle_ns']}.",
        f"{one_line(str(steps))}.",
    ]
    causes = grid_text(causes_grid(budget))
    if cost:
        causes += f"\n{cost}"
    return "\n\n".join(["\n".join(heading), causes, grid_text(_phases_grid(phases))])


def causes_grid(budget: Budget) -> Grid:
    rows = []
    for cause, ns in shown_causes(budget).items():
        share = ns / max(sum(budget.values()), 1)
        share_cell = Cell(show(100 * share, Unit.PERCENT), bar=share)
        rows.append([Cell(cause.heading, tooltip=cause.explanation), Cell(duration(ns)), share_cell])
    return Grid(("Cause", "In a step", "Share"), rows, numbers=(1, 2))


def _phases_grid(phases: Phases) -> Grid:
    rows = []
    loops_listed = 0
    for phase in phases.phases:
        name = str(phase.kind)
        detail = ""
        if phase.steps:
            loops_listed += 1
            if len(phases.loops) > 1:
                name += f" {loops_listed}"
            detail = f"{counted(phase.steps.steady_count, 'steady step')} of {duration(phase.steps.elapsed_ns)}"
        times = (show(phase.span.start_ns, Unit.TIMESTAMP), duration(phase.span.duration_ns), duration(phase.kernel_ns))
        rows.append([Cell(text) for text in (name, *times, detail)])
    return Grid(("Phase", "Start", "Time", "In kernels", ""), rows, numbers=(1, 2, 3))


def finding_records(findings: Sequence[Finding]) -> list[dict[str, Any]]:
    return [
        {
            "code": finding.code,
            "title": finding.title,
            "stake_ns": finding.stake_ns,
            "stake_percent": finding.stake_percent,
            "evidence": finding.evidence,
            "remedy": finding.remedy,
            "start_ns": finding.span.start_ns if finding.span else None,
            "end_ns": finding.span.end_ns if finding.span else None,
            "kernel": finding.kernel,
            "loop": finding.loop,
            **_line_record(finding.culprit),
            "stake_bytes": finding.stake_bytes,
        }
        for finding in findings
    ]


def _line_record(culprit: Culprit | None) -> dict[str, Any]:
    if not culprit:
        return dict.fromkeys(("file", "line", "text", "inferred"))
    return {"file": culprit.file, "line": culprit.line, "text": culprit.text, "inferred": culprit.is_inferred}


def quoted_line(finding: Finding) -> str:
    """Returns the finding's line as "train.py:21  x = f(y)", or "" if its text is not known.

    An inferred line is not quoted, since it is only the CUDA call after the time in question.
    """
    culprit = finding.culprit
    if not culprit or not culprit.text or culprit.is_inferred:
        return ""
    return one_line(f"{culprit.place}  {culprit.text}")


def stake(finding: Finding) -> str:
    """Words what a finding's remedy should save."""
    if finding.memory_stake:
        return finding.memory_stake.words
    certainty = "up to" if finding.is_upper_bound else "about"
    saving = f"saves {certainty} {duration(finding.stake_ns)}"
    if finding.loop:
        return f"{saving} in a step of loop {finding.loop}, {finding.stake_percent:.0f}% of all loops"
    whole = "a step" if finding.is_per_step else "the run"
    return f"{saving}, {finding.stake_percent:.0f}% of {whole}"


def finding_heading(rank: int, finding: Finding) -> str:
    return f"{rank}. {finding.title}: the remedy {stake(finding)}"


def paragraph(text: str, width: int | None) -> str:
    """Wraps and indents a text beneath a finding's heading."""
    line_width = min(width or _WIDEST_PARAGRAPH, _WIDEST_PARAGRAPH)
    return textwrap.fill(one_line(text), line_width, initial_indent=_INDENT, subsequent_indent=_INDENT)


def findings_text(findings: Sequence[Finding], width: int | None) -> str:
    sections = []
    for rank, finding in enumerate(findings, 1):
        lines = [finding_heading(rank, finding), paragraph(finding.evidence, width)]
        if quotation := quoted_line(finding):
            lines.append(f"{_INDENT}> {quotation}")
        lines.append(paragraph(f"Remedy: {finding.remedy}", width))
        if finding.span:
            lines.append(paragraph(f"Example: --span {finding.span}", width))
        sections.append("\n".join(lines))
    return "\n\n".join(sections)
