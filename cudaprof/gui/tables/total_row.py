"""The row below a table that sums up its selected rows."""

from collections.abc import Mapping

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from cudaprof.gui.look import theme
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.tables.cells import PADDING_PX, rows_in, selected_ranges
from cudaprof.gui.tables.view import TableView
from cudaprof.results.columns import Column
from cudaprof.results.totals import totals_of
from cudaprof.results.units import counted, show
from cudaprof.system.progress import Progress

_Totals = Mapping[Column, float]
_EXPLANATION = (
    "The sum of the selected rows. Mean, Min and Max are those of all their calls. A row is not counted again within"
    " its selected parent. A column that cannot be summed stays empty."
)


class TotalRow(QWidget):
    """Shows each column's total below that column, while several rows are selected."""

    def __init__(self, view: TableView, tasks: Tasks) -> None:
        super().__init__()
        self._view = view
        self._tasks = tasks
        self.title = ""
        self.texts: dict[Column, str] = {}
        self.setFixedHeight(view.verticalHeader().defaultSectionSize())
        font = self.font()
        font.setBold(True)
        self.setFont(font)
        self.setToolTip(theme.tooltip(_EXPLANATION))
        self.hide()

        view.selectionModel().selectionChanged.connect(self._follow_selection)
        view.table_model.modelReset.connect(self._forget)
        header = view.horizontalHeader()
        for moved in (header.sectionResized, header.sectionMoved, view.horizontalScrollBar().valueChanged):
            moved.connect(lambda: self.update())

    def _forget(self) -> None:
        self._tasks.abandon(self)
        self.hide()

    def _follow_selection(self) -> None:
        content = self._view.table_model.content
        shown_rows = self._view.table_model.rows
        ranges = selected_ranges(self._view)
        if not content or sum(map(len, ranges)) <= 1:
            self._forget()
            return

        def add_up(progress: Progress) -> tuple[int, _Totals]:
            rows = rows_in(ranges, shown_rows)
            return len(rows), totals_of(content.table, rows, progress)

        # The totals of the last selection must not pass for those of this one.
        self.texts = {}
        self.title = ""
        self.update()
        self._tasks.start(self, "Adding up the rows", add_up, lambda result: self._show(*result), slot="total")

    def _show(self, row_count: int, totals: _Totals) -> None:
        self.title = f"{counted(row_count, 'row')} selected"
        self.texts = {column: show(value, column.unit) for column, value in totals.items()}
        spoken = [f"{column.title} {text}" for column, text in self.texts.items()]
        self.setAccessibleName(", ".join([self.title, *spoken]))
        self.show()
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        view = self._view
        title_right = self.width()
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), theme.shades().hover)
            for number, column in enumerate(view.table_model.columns):
                left = view.viewport().x() + view.columnViewportPosition(number)
                cell = QRect(left, 0, view.columnWidth(number) - PADDING_PX - 1, self.height())
                if column in self.texts and not view.isColumnHidden(number) and cell.right() > 0:
                    title_right = min(title_right, left)
                    alignment = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
                    painter.drawText(cell, alignment | Qt.TextFlag.TextDontClip, self.texts[column])
            # The title takes the room before the first total.
            room = QRect(PADDING_PX, 0, title_right - PADDING_PX, self.height())
            title = self.fontMetrics().elidedText(self.title, Qt.TextElideMode.ElideRight, room.width())
            painter.drawText(room, Qt.AlignmentFlag.AlignVCenter, title)
