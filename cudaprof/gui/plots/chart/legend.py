"""The legend below a plot. pyqtgraph's own legend lies over the data, does not wrap, and reads names as HTML."""

from dataclasses import dataclass

from PySide6.QtCore import QPointF, QRectF

from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.plots.figure import Figure, Hit
from cudaprof.gui.plots.look import Look
from cudaprof.gui.plots.surface import KEY_INDENT_PX, Surface

_MOST_LINES = 2
_WIDEST_NAME_PX = 250
_NARROWEST_NAME_PX = 30
_BETWEEN_ENTRIES_PX = 16
_GAP_ABOVE_PX = 6


@dataclass(frozen=True)
class _Entry:
    rect: QRectF
    text: str
    colour: int
    hit: Hit


class Legend:
    """A figure's legend, wrapped into lines at the bottom of `room`.

    The legend paints within `rect`. `height_px` is the height of `rect` plus a gap above it.
    """

    def __init__(self, figure: Figure, look: Look, room: QRectF) -> None:
        self._entries = _flow(figure, look, room.width())
        self._left_out = len(figure.legend) - len(self._entries) + figure.unlisted
        self.rect = QRectF()
        self.height_px = 0.0
        if self._entries:
            lines_px = self._entries[-1].rect.bottom()
            self.rect = QRectF(room.x(), room.bottom() - lines_px, room.width(), lines_px)
            self.height_px = lines_px + _GAP_ABOVE_PX
            for entry in self._entries:
                entry.rect.translate(self.rect.topLeft())

    def paint(self, surface: Surface) -> None:
        for entry in self._entries:
            surface.key(entry.rect, entry.text, entry.colour)
        if self._entries and self._left_out:
            rest = QRectF(self._entries[-1].rect)
            rest.setLeft(rest.right() + _BETWEEN_ENTRIES_PX)
            rest.setRight(self.rect.right() + _BETWEEN_ENTRIES_PX)
            surface.text(rest, f"and {self._left_out:,} more", colour=surface.muted)

    def hit_at(self, point: QPointF) -> Hit | None:
        return next((entry.hit for entry in self._entries if entry.rect.contains(point)), None)


def _flow(figure: Figure, look: Look, width_px: float) -> list[_Entry]:
    """Returns the entries that fit, placed from the top left corner on."""
    short_names = figure.subject.short_names
    # The last line keeps room for the count of the entries that are left out.
    last_line_px = width_px - look.width_of("and 0,000 more")

    def fitted(name: str, room_px: float) -> tuple[str, float]:
        """Returns the name, shortened for an entry of at most this width, and the width of that entry."""
        name_px = min(max(room_px - KEY_INDENT_PX, _NARROWEST_NAME_PX), _WIDEST_NAME_PX)
        text = short_names.fit(name, look.metrics, name_px)
        return text, KEY_INDENT_PX + min(look.width_of(text), name_px)

    entries: list[_Entry] = []
    x = 0.0
    line = 1
    for name, colour in figure.legend:
        text, entry_px = fitted(name, width_px)
        if line == _MOST_LINES and x + entry_px > last_line_px:
            break
        if entries and x + entry_px > width_px:
            x = 0
            line += 1
            if line == _MOST_LINES:
                text, entry_px = fitted(name, last_line_px)
        rect = QRectF(x, (line - 1) * look.line_height, entry_px, look.line_height)
        # Only a name of GPU work leads to another view. An entry such as "CPU time" has no target.
        is_work = name in short_names
        target = Target(EventKind.WORK, {"name": name}) if is_work else None
        entries.append(_Entry(rect, text, colour, Hit(name, target=target)))
        x += entry_px + _BETWEEN_ENTRIES_PX
    return entries
