"""What `analyze` prints of compiled kernels."""

import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from cudaprof.trace.units import Unit, one_line, show

Record = dict[str, Any]


def kernels_text(kernels: Sequence[Record], width: int | None) -> str:
    return "\n\n".join("\n".join(_lines(kernel, width)) for kernel in kernels)


def _lines(kernel: Record, width: int | None) -> Iterator[str]:
    place = f"  {Path(kernel['file']).name}:{kernel['line']}" if kernel["line"] else ""
    yield one_line(f"{kernel['name']}{place}")
    facts = [f"{kernel['arch']}: {kernel['registers']} registers", f"{show(kernel['shared_bytes'], Unit.BYTES)} shared"]
    if kernel["block"]:
        facts.append(f"occupancy {kernel['occupancy_percent']:.3g}% with {kernel['block']} threads")
        facts += [f"limited by {kernel['limiter']}"] * (kernel["limiter"] != "none")
    for text in (", ".join(facts), *kernel["advice"]):
        yield textwrap.fill(text, width or len(text) + 2, initial_indent="  ", subsequent_indent="    ")


def gate_failures(kernels: Sequence[Record], on_spills: bool, least_percent: float | None) -> Iterator[str]:
    """Passing takes evidence, as it does for a comparison."""
    for kernel in kernels:
        who, spills, percent = (
            f"{kernel['name']} ({kernel['arch']})",
            kernel["spill_bytes"],
            kernel["occupancy_percent"],
        )
        if on_spills and spills is None:
            yield f"{who} may spill. Its source or its log of ptxas -v would tell."
        elif on_spills and spills:
            yield f"{who} spills {spills:,} bytes."
        if least_percent is not None and percent is None:
            yield f"{who} is for an architecture whose occupancy cudaprof does not know."
        elif least_percent is not None and percent < least_percent:
            yield f"{who} has an occupancy of {percent:.3g}%, below {least_percent:g}%."
