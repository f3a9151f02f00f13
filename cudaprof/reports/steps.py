"""What `steps` and `findings` print."""

import textwrap
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from cudaprof.analysis.finding import Finding
from cudaprof.analysis.steps import PARTS, Steps
from cudaprof.trace.units import duration, one_line

FINDING_SCHEMA = pa.schema(
    {"code": pa.string(), "title": pa.string(), "stake_ns": pa.int64(), "stake_percent": pa.float64()}
    | {"evidence": pa.string(), "remedy": pa.string(), "start_ns": pa.int64(), "end_ns": pa.int64()}
    | {"kernel": pa.string()}
)
_WIDEST = 110


def steps_json(steps: Steps | None) -> dict[str, Any]:
    if not steps:
        return {"range": None, "count": 0, "warm_up": 0, "steady": 0, **dict.fromkeys(PARTS), "steps": []}
    counts = {"count": len(steps), "warm_up": steps.steady.start, "steady": steps.steady_count}
    return {"range": steps.range, **counts, **steps.medians, "steps": steps.table().records()}


def steady_step(steps: Steps) -> str:
    step, kernels, copies, idle = map(duration, steps.medians.values())
    return f"Steady step {step}: kernels {kernels}, copies {copies}, idle {idle}"


def finding_records(found: Sequence[Finding]) -> list[dict[str, Any]]:
    return [
        {key: getattr(finding, key) for key in ("code", "title", "stake_ns", "stake_percent", "evidence", "remedy")}
        | {key: getattr(finding.span, key, None) for key in ("start_ns", "end_ns")}
        | {"kernel": finding.kernel}
        for finding in found
    ]


def stake(finding: Finding, has_steps: bool) -> str:
    return f"{duration(finding.stake_ns)}, {finding.stake_percent:.0f}% of {'a step' if has_steps else 'the run'}"


def findings_text(found: Sequence[Finding], has_steps: bool, width: int | None) -> str:
    def paragraph(text: str) -> str:
        return textwrap.fill(
            one_line(text), min(width or _WIDEST, _WIDEST), initial_indent="   ", subsequent_indent="   "
        )

    return "\n\n".join(
        "\n".join(
            [
                f"{rank}. {finding.title}: {stake(finding, has_steps)}",
                *map(paragraph, (finding.evidence, f"Remedy: {finding.remedy}")),
                *([paragraph(f"Example: --span {finding.span}")] if finding.span else []),
            ]
        )
        for rank, finding in enumerate(found, 1)
    )
