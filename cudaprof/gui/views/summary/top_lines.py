"""The overview's list of the user's lines with the most kernel time."""

from collections.abc import Sequence
from typing import Self

from PySide6.QtCore import QRectF

from cudaprof.analysis.code.rows import CodeTable
from cudaprof.analysis.code.tables import line_table
from cudaprof.gui.look import colours
from cudaprof.gui.look.short_names import ShortNames
from cudaprof.gui.plots.bars import Bar, paint_bars
from cudaprof.gui.plots.figure import Hit
from cudaprof.gui.plots.page import Spots
from cudaprof.gui.plots.surface import RIGHT, Surface
from cudaprof.gui.views.code.targets import code_target
from cudaprof.results import columns as c
from cudaprof.results.facts import row_facts
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.shortening import cut
from cudaprof.results.units import Unit, duration, one_line, show
from cudaprof.system.progress import Progress
from cudaprof.trace.needs import Need
from cudaprof.trace.trace import Trace

MOST_LINES = 5
_MOST_SOURCE_CHARACTERS = 42
_BELOW_HEADING_PX = 2
# Lines are cut at their end, and not shortened as kernels' names are.
_NO_SHORT_NAMES = ShortNames([])


class TopLines:
    """A bar for each of the first `rows` of the table of lines."""

    def __init__(self, table: CodeTable, rows: Sequence[int]) -> None:
        self.bars = [_bar(table, row) for row in rows[:MOST_LINES]]
        unlisted = len(table) - len(self.bars)
        self._unlisted_note = f"Code has {unlisted:,} more." if unlisted else ""

    @classmethod
    def of(cls, trace: Trace, style: NameStyle, progress: Progress) -> Self | None:
        """Returns None unless some line of the user's launched a kernel."""
        if Need.STACKS not in trace.offers:
            return None
        table = line_table(trace, style, progress)
        times_ns = table.data[c.KERNEL_TIME.key].to_pylist()
        functions = table.data[c.FUNCTION.key].to_pylist()
        rows = [row for row in table.rows().tolist() if times_ns[row]]
        # A row without a function gathers work whose line is unknown, such as "(no stack)".
        has_real_line = any(functions[row] for row in rows)
        return cls(table, rows) if has_real_line else None

    def paint(self, surface: Surface, first_line: QRectF, spots: Spots) -> float:
        """Paints a heading and the bars from `first_line` down, and returns their height."""
        surface.text(first_line, "Your lines with the most kernel time", bold=True)
        surface.text(first_line, self._unlisted_note, RIGHT, surface.muted)
        heading_px = first_line.height() + _BELOW_HEADING_PX
        below_heading = first_line.translated(0, heading_px)
        return heading_px + paint_bars(surface, below_heading, self.bars, _NO_SHORT_NAMES, None, spots)


def _bar(table: CodeTable, row: int) -> Bar:
    record = table.record(row)
    name = record[c.CODE_NAME.key]
    kernel_ns = record[c.KERNEL_TIME.key]
    figures = [duration(kernel_ns), show(record[c.CODE_SHARE.key], Unit.PERCENT)]
    if text := record[c.SOURCE_TEXT.key]:
        figures.append(cut(one_line(" ".join(text.split())), _MOST_SOURCE_CHARACTERS))
    hit = Hit(name, row_facts(table, row), code_target(table, row), link=True)
    return Bar(name=name, value=kernel_ns, text="   ".join(figures), colour=colours.OWN_CODE, hit=lambda: hit)
