"""The overview's list of the kernels and copies with the most time."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from PySide6.QtCore import QRectF

from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.bars import Bar, paint_bars
from cudaprof.gui.plots.figure import Hit, name_hit
from cudaprof.gui.plots.page import Spots
from cudaprof.gui.plots.surface import RIGHT, Surface
from cudaprof.results.units import Unit, counted, show
from cudaprof.trace.schema import DRAWS

MOST_KERNELS = 10
MOST_TRANSFERS = 4
_KERNEL_KINDS = ("kernel", "graph")
_BELOW_HEADING_PX = 2


class TopKernels:
    def __init__(self, subject: Subject) -> None:
        self._short_names = subject.short_names
        rows = subject.totals.rows()
        records = dict(zip(rows.tolist(), subject.totals.take(rows).to_pylist(), strict=True))
        kernel_rows = [row for row, record in records.items() if record["kind"] in _KERNEL_KINDS]
        transfer_rows = [row for row, record in records.items() if record["kind"] not in _KERNEL_KINDS]
        listed = {*kernel_rows[:MOST_KERNELS], *transfer_rows[:MOST_TRANSFERS]}
        whole_ns = max(sum(record["total_ns"] or 0 for record in records.values()), 1)
        self.bars = [_bar(subject, row, record, whole_ns) for row, record in records.items() if row in listed]

        self._heading = "Copies. No kernel ran"
        if kernel_rows:
            self._heading = f"Top {subject.trace.terms.work}s and copies"
        self._unlisted_note = ""
        if unlisted := len(records) - len(listed):
            table = "Draws" if subject.trace.has(DRAWS.name) else "The Summary"
            self._unlisted_note = f"{table} has {unlisted:,} more."

    def paint(self, surface: Surface, first_line: QRectF, chosen: Hit | None, spots: Spots) -> float:
        """Paints a heading and the bars from `first_line` down, and returns their height."""
        surface.text(first_line, self._heading, bold=True)
        surface.text(first_line, self._unlisted_note, RIGHT, surface.muted)
        heading_px = first_line.height() + _BELOW_HEADING_PX
        below_heading = first_line.translated(0, heading_px)
        return heading_px + paint_bars(surface, below_heading, self.bars, self._short_names, chosen, spots)


def _bar(subject: Subject, row: int, record: Mapping[str, Any], whole_ns: int) -> Bar:
    name = record["name"]
    total_ns = record["total_ns"]
    percent = None if total_ns is None else 100 * total_ns / whole_ns
    text = "   ".join([show(total_ns, Unit.DURATION), show(percent, Unit.PERCENT), counted(record["calls"], "call")])
    hit = partial(name_hit, subject, name, row)
    return Bar(name=name, value=total_ns, text=text, colour=subject.colours.of(name), hit=hit)
