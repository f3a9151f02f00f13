"""A named horizontal bar, and the painting of a short list of such bars without an axis."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor

from cudaprof.gui.look.short_names import ShortNames
from cudaprof.gui.plots.figure import Hit
from cudaprof.gui.plots.look import Look
from cudaprof.gui.plots.page import Spots
from cudaprof.gui.plots.surface import RIGHT, Surface

BAR_INSET_PX = 3
AFTER_BAR_PX = 6
_MOST_NAME_SHARE = 0.4
# Measuring a name of thousands of characters would take long, and it never fits.
_MEASURED_CHARACTERS = 200
_COLUMN_GAP_PX = 10
_NAME_SPARE_PX = 4
_ROW_PADDING_PX = 5
_RGB_MASK = 0xFFFFFF


@dataclass(frozen=True, kw_only=True)
class Bar:
    """A bar that is labelled with `name` and `suffix`, and has `text` at its end. `hit` gives its tooltip and link.

    The name is shortened where it does not fit, and the suffix never. `value` is the length, or None if unknown.
    """

    name: str
    suffix: str = ""
    value: float | None
    text: str
    colour: int
    hit: Callable[[], Hit]

    def label(self, short_names: ShortNames, look: Look, width_px: float) -> str:
        """Returns the name, shortened so that it fits with its suffix."""
        return short_names.fit(self.name, look.metrics, width_px - look.width_of(self.suffix)) + self.suffix


@dataclass(frozen=True)
class BarColumns:
    """The widths of the names before some bars, and of the texts after them."""

    name_px: int
    text_px: int

    @classmethod
    def fitting(cls, bars: Sequence[Bar], look: Look, whole_px: float) -> Self:
        """Returns the widths that these bars need, in a plot that is `whole_px` wide."""
        names_px = [look.width_of(bar.name[:_MEASURED_CHARACTERS] + bar.suffix) for bar in bars]
        texts_px = [look.width_of(bar.text) for bar in bars]
        name_px = min(max(names_px, default=0) + _NAME_SPARE_PX, round(whole_px * _MOST_NAME_SHARE))
        return cls(name_px, max(texts_px, default=0) + _COLUMN_GAP_PX)

    @property
    def before_bars_px(self) -> int:
        return self.name_px + _COLUMN_GAP_PX


def bar_row_px(look: Look) -> int:
    return look.line_height + _ROW_PADDING_PX


def bar_length_px(value: float | None, largest: float, longest_px: float) -> int:
    """Returns the length of a bar, which is at least a pixel unless its value is zero or unknown."""
    if not value:
        return 0
    return max(round(longest_px * value / largest), 1)


def paint_bars(
    surface: Surface, first_line: QRectF, bars: Sequence[Bar], short_names: ShortNames, chosen: Hit | None, spots: Spots
) -> float:
    """Paints a row for each bar from `first_line` down, and returns the rows' total height.

    Each row is added to `spots`, the parts of the page that can be pointed at.
    """
    columns = BarColumns.fitting(bars, surface, first_line.width())
    left = first_line.x() + columns.before_bars_px
    longest_px = first_line.right() - columns.text_px - left
    largest = max((bar.value or 1 for bar in bars), default=1)
    row = QRectF(first_line.x(), first_line.y(), first_line.width(), bar_row_px(surface))
    for bar in bars:
        if chosen and chosen.name == bar.name:
            surface.highlight(row)
        label = bar.label(short_names, surface, columns.name_px)
        surface.text(QRectF(row.x(), row.y(), columns.name_px, row.height()), label, RIGHT)
        length_px = bar_length_px(bar.value, largest, longest_px)
        surface.fill(left, row.y() + BAR_INSET_PX, length_px, row.height() - 2 * BAR_INSET_PX, QColor(bar.colour))
        after_bar = QRectF(row)
        after_bar.setLeft(left + length_px + AFTER_BAR_PX)
        surface.text(after_bar, bar.text, colour=surface.muted)
        spots.add_lazily(row, bar.hit)
        row.translate(0, row.height())
    return row.y() - first_line.y()


def idle_colour(look: Look) -> int:
    """Returns the colour of idle time in a bar that is split by cause."""
    return look.grid.rgb() & _RGB_MASK
