"""The SASS of a recorded kernel, with each instruction's samples in the margin."""

from pathlib import Path

from PySide6.QtCore import QEvent, QRect, Qt
from PySide6.QtGui import QHelpEvent, QMouseEvent, QPainter
from PySide6.QtWidgets import QToolTip

from cudaprof.analysis.stalls.results import InstructionStalls, KernelStalls, SourceLine
from cudaprof.compiler.kernel import name_of
from cudaprof.compiler.listing import Row, RowKind
from cudaprof.compiler.ptx import Place
from cudaprof.gui.editor.heat import Heat, HeatMargin, share_text
from cudaprof.gui.editor.listing_view import ListingView
from cudaprof.gui.editor.recorded_notes import main_cause
from cudaprof.gui.editor.stall_words import heat_of, waste_facts
from cudaprof.results.units import one_line

# An instruction is followed by a remark if at least this share of the samples waits there, or is charged to it.
_REMARKED_PERCENT = 2
_REMARK_INDENT = "     "


class SampledView(ListingView):
    """Lists a kernel's instructions. `links` leads from each row that names a wait's cause to that cause's row."""

    def __init__(self) -> None:
        super().__init__()
        self.stalls: KernelStalls | None = None
        self.margin = HeatMargin()
        self.links: dict[int, int] = {}
        self.viewport().setMouseTracking(True)

    @property
    def margin_px(self) -> int:
        return self.margin.width_px

    def show_stalls(self, stalls: KernelStalls | None) -> None:
        """Shows a kernel at its hottest instruction, unless it is shown already."""
        if stalls is self.stalls:
            return
        self.stalls = stalls
        layout = _Layout(stalls.instructions if stalls else ())
        self.links = layout.links
        self.margin = HeatMargin(layout.heats)
        self.show_rows(layout.rows, max((row.text for row in layout.rows), key=len, default=""), "")
        self.verticalScrollBar().setValue(0)
        if layout.heats:
            self.reveal(self._hottest(list(layout.heats)))

    def mark_place(self, place: SourceLine | None, scrolls: bool) -> None:
        """Marks the instructions of a source line, and scrolls to the hottest of them."""
        places = places_of(place)
        rows = [index for index, row in enumerate(self.rows) if places and row.places == places]
        self.mark(rows, shown=self._hottest(rows) if rows and scrolls else None)

    def paint_text(self, painter: QPainter, row: int, rect: QRect) -> None:
        self.margin.paint(painter, row, rect, self.palette())
        painter.setClipRect(rect.adjusted(self.margin_px, 0, 0, 0))
        if row in self.links:
            painter.setPen(self.palette().link().color())
            painter.drawText(self.text_left_px, rect.y() + self.fontMetrics().ascent(), self.rows[row].text)
        else:
            super().paint_text(painter, row, rect)
        painter.setClipping(False)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        row = self.row_at(event.position().y())
        if row in self.links:
            self.reveal(self.links[row])
            self.choose(self.links[row])
        else:
            super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        is_on_link = self.row_at(event.position().y()) in self.links
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor if is_on_link else Qt.CursorShape.ArrowCursor)
        if event.buttons() and not is_on_link:
            super().mouseMoveEvent(event)

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ToolTip and isinstance(event, QHelpEvent):
            QToolTip.showText(event.globalPos(), self.margin.tip_of(self.row_at(event.pos().y())), self)
            return True
        return super().viewportEvent(event)

    def _hottest(self, rows: list[int]) -> int:
        heats = self.margin.heats
        return max(rows, key=lambda row: heats[row].share_percent if row in heats else 0)


class _Layout:
    """Makes the rows of some instructions, with their headings, labels and remarks."""

    def __init__(self, instructions: tuple[InstructionStalls, ...]) -> None:
        self.rows: list[Row] = []
        self.heats: dict[int, Heat] = {}
        self._by_address = {(instruction.symbol, instruction.address): instruction for instruction in instructions}
        self._row_of: dict[tuple[str, int], int] = {}
        self._causes: dict[int, InstructionStalls] = {}
        for instruction in instructions:
            self._add(instruction)
        self.links = {row: self._row_of[cause.symbol, cause.address] for row, cause in self._causes.items()}

    def _add(self, instruction: InstructionStalls) -> None:
        symbol = instruction.symbol
        if not self.rows or self.rows[-1].function != symbol:
            self.rows.append(Row(f"// {one_line(name_of(symbol))}", RowKind.HEADING, symbol))
        if instruction.label and instruction.label != symbol:
            self.rows.append(Row(f"{one_line(instruction.label)}:", RowKind.OTHER, symbol))

        self._row_of[symbol, instruction.address] = len(self.rows)
        if heat := heat_of(instruction.cost, _origin(instruction)):
            self.heats[len(self.rows)] = heat
        text = one_line(instruction.text or "(not disassembled)")
        self.rows.append(Row(f"{instruction.address:04x} {text}", RowKind.CODE, symbol, places_of(instruction.place)))
        self._add_remarks(instruction)

    def _add_remarks(self, instruction: InstructionStalls) -> None:
        cost = instruction.cost
        remarks = waste_facts(cost.counts) if cost.share_percent >= _REMARKED_PERCENT else []
        if instruction.causes and cost.dependent_percent >= _REMARKED_PERCENT:
            cause = main_cause([self._by_address[instruction.symbol, address] for address in instruction.causes])
            if cause is not instruction:
                self._causes[len(self.rows) + len(remarks)] = cause
                remarks.append(f"{share_text(cost.dependent_percent)} wait here for {cause.address:04x}")
        places = places_of(instruction.place)
        self.rows += [Row(f"{_REMARK_INDENT}└ {text}", RowKind.OTHER, instruction.symbol, places) for text in remarks]


def places_of(place: SourceLine | None) -> tuple[Place, ...]:
    return (Place(Path(place.file), place.line),) if place else ()


def _origin(instruction: InstructionStalls) -> str:
    if not instruction.place:
        return ""
    text = f"It comes from {instruction.place}"
    if instruction.is_inferred:
        text += " (inferred)"
    if instruction.inlined:
        text += f", through {instruction.inlined}"
    return f"{text}."
