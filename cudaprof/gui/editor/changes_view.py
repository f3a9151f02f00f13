"""What has changed in a kernel since an earlier session: its figures, its lines' times, and its SASS."""

from collections.abc import Iterator
from typing import NamedTuple

from PySide6.QtCore import QRect
from PySide6.QtGui import QPainter

from cudaprof.analysis.stalls.changes import KernelChange, LineChange
from cudaprof.compiler.listing import Row, RowKind
from cudaprof.compiler.ptx import Places
from cudaprof.gui.editor.listing_view import ListingView
from cudaprof.gui.editor.sampled_view import places_of
from cudaprof.gui.editor.stall_words import change_facts, time_of
from cudaprof.gui.look import theme
from cudaprof.results.units import one_line

_ADDED = "+"
_REMOVED = "-"
_NEW_STRETCH = "@@"
_TINTS = {_ADDED: theme.GOOD, _REMOVED: theme.ERROR}
_TINT_ALPHA = 0.16
# A line is listed if it has at least this share of the samples in either session.
_LISTED_PERCENT = 1
_ABSENT = "none"
_INDENT = "    "
_NO_CHANGE = "The session before this one has no samples of this kernel. Edit it and run again, to see what changes."


class _SignedRow(NamedTuple):
    """A row, with the sign that a diff gives it if it was added or removed."""

    row: Row
    sign: str = ""


class ChangesView(ListingView):
    def __init__(self) -> None:
        super().__init__()
        self._change: KernelChange | None = None
        self._signs: list[str] = []
        self.when_empty = _NO_CHANGE

    def show_change(self, change: KernelChange | None) -> None:
        if change is self._change:
            return
        self._change = change
        signed = [*_figure_rows(change), *_line_rows(change), *_diff_rows(change)] if change else []
        self._signs = [signed_row.sign for signed_row in signed]
        rows = [signed_row.row for signed_row in signed]
        self.show_rows(rows, max((row.text for row in rows), key=len, default=""), _NO_CHANGE)
        self.verticalScrollBar().setValue(0)

    def paint_text(self, painter: QPainter, row: int, rect: QRect) -> None:
        if tint := _TINTS.get(self._signs[row]):
            painter.fillRect(rect, theme.with_alpha(tint, _TINT_ALPHA))
        super().paint_text(painter, row, rect)


def _row(text: str, kind: RowKind = RowKind.CODE, places: Places = (), sign: str = "") -> _SignedRow:
    return _SignedRow(Row(one_line(text), kind, places=places), sign)


def _figure_rows(change: KernelChange) -> Iterator[_SignedRow]:
    yield _row("// A call", RowKind.HEADING)
    yield from map(_row, change_facts(change.base, change.new))
    if change.base.kernel.variant or change.new.kernel.variant:
        yield _row(f"was: {change.base.kernel.variant or 'the only variant'}", RowKind.OTHER)


def _line_rows(change: KernelChange) -> Iterator[_SignedRow]:
    if not change.base.has_lines or not change.new.has_lines:
        return
    yield _row("")
    yield _row("// Its lines, the largest change first", RowKind.HEADING)
    for line in change.lines:
        if any(side and side.cost.share_percent >= _LISTED_PERCENT for side in (line.base, line.new)):
            yield from _rows_of_line(change, line)


def _rows_of_line(change: KernelChange, line: LineChange) -> Iterator[_SignedRow]:
    latest = line.new or line.base
    assert latest
    places = places_of(line.new.place) if line.new else ()
    before = time_of(line.base.cost, change.base) if line.base else _ABSENT
    after = time_of(line.new.cost, change.new) if line.new else _ABSENT
    yield _row(f"{before} → {after}  {latest.place or 'without a line'}", places=places)

    reasons = [side.cost.reason_words for side in (line.base, line.new) if side and side.cost.reason_words]
    yield _row(_INDENT + " → ".join(dict.fromkeys(reasons)), RowKind.OTHER, places)
    base_text = (line.base and line.base.text) or ""
    new_text = (line.new and line.new.text) or ""
    if base_text.split() == new_text.split():
        texts = {" ": new_text}
    else:
        texts = {_REMOVED: base_text, _ADDED: new_text}
    for sign, text in texts.items():
        if text:
            yield _row(sign.ljust(len(_INDENT)) + text.strip(), places=places, sign=sign)


def _diff_rows(change: KernelChange) -> Iterator[_SignedRow]:
    yield _row("")
    yield _row("// Its SASS, without register numbers", RowKind.HEADING)
    if change.sass_diff is None:
        yield _row("One of the sessions lacks it.", RowKind.OTHER)
    elif not change.sass_diff:
        yield _row("It is the same.", RowKind.OTHER)
    for text in change.sass_diff or ():
        if text.startswith(_NEW_STRETCH):
            yield _row(text, RowKind.OTHER)
        else:
            yield _row(f"{text[:1]} {text[1:]}", sign=text[:1])
