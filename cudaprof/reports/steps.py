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
from cudaprof.analysis.findings.finding import Finding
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
    }
)
_WIDEST_PARAGRAPH = 110
# A smaller share of a step is not worth a line.
LEAST_SHOWN_SHARE = 0.0005


def steps_json(phases: Phases | None, budget: Budget) -> dict[str, Any]:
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


def steps_text(phases: Phases, budget: Budget) -> str:
    """Returns what `steps` prints above its table of single steps."""
    steps = phases.main
    assert steps
    medians = {part: duration(ns) for part, ns in steps.medians.items()}
    heading = [
        f"{steady_step(steps)}. The median is {medians['step_ns']}: "
        f"kernels {medians['kernel_ns']}, copies {medians['copy_ns']}, idle {medians['idle_ns']}.",
        f"{one_line(str(steps))}.",
    ]
    return "\n\n".join(["\n".join(heading), grid_text(_causes_grid(steps, budget)), grid_text(_phases_grid(phases))])


def _causes_grid(steps: Steps, budget: Budget) -> Grid:
    rows = []
    for cause, ns in shown_causes(budget).items():
        share_percent = 100 * ns / max(steps.elapsed_ns, 1)
        rows.append([Cell(cause.heading), Cell(duration(ns)), Cell(show(share_percent, Unit.PERCENT))])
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
        }
        for finding in findings
    ]


def stake(finding: Finding, has_steps: bool) -> str:
    """Words what a finding's remedy should save."""
    certainty = "up to" if finding.is_upper_bound else "about"
    saving = f"saves {certainty} {duration(finding.stake_ns)}"
    if finding.loop:
        return f"{saving} in a step of loop {finding.loop}, {finding.stake_percent:.0f}% of all loops"
    whole = "a step" if has_steps else "the run"
    return f"{saving}, {finding.stake_percent:.0f}% of {whole}"


def findings_text(findings: Sequence[Finding], has_steps: bool, width: int | None) -> str:
    line_width = min(width or _WIDEST_PARAGRAPH, _WIDEST_PARAGRAPH)

    def paragraph(text: str) -> str:
        indent = "   "
        return textwrap.fill(one_line(text), line_width, initial_indent=indent, subsequent_indent=indent)

    sections = []
    for rank, finding in enumerate(findings, 1):
        lines = [f"{rank}. {finding.title}: the remedy {stake(finding, has_steps)}"]
        lines += [paragraph(finding.evidence), paragraph(f"Remedy: {finding.remedy}")]
        if finding.span:
            lines.append(paragraph(f"Example: --span {finding.span}"))
        sections.append("\n".join(lines))
    return "\n\n".join(sections)
