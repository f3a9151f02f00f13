"""One table of a session, with its filter, copying and export."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QPoint, Qt, QTimer, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QApplication, QHBoxLayout, QLineEdit, QMenu, QStackedWidget, QVBoxLayout, QWidget

from cudaprof.gui import theme
from cudaprof.gui.dialogs import files
from cudaprof.gui.placeholder import Placeholder
from cudaprof.gui.tables.model import Content
from cudaprof.gui.tables.view import TableView
from cudaprof.gui.tasks import Tasks
from cudaprof.progress import Progress
from cudaprof.reports.spreadsheet import cell_text, clipboard_text, export_csv
from cudaprof.trace.table import Order, Table
from cudaprof.trace.units import counted

MOST_COPIED_ROWS = 100_000
TYPING_PAUSE_MS = 150


class TablePane(QWidget):
    """Builds its table when it is first seen."""

    loaded = Signal()

    def __init__(self, key: str, when_empty: str, tasks: Tasks) -> None:
        super().__init__()
        self._key = key
        self._when_empty = when_empty
        self._tasks = tasks
        self._build: Callable[[Progress], Table] | None = None
        self._stale = False
        self._order: Order | None = None
        self.table: Table | None = None

        self.filter = QLineEdit(placeholderText="Filter rows (Ctrl+F)", clearButtonEnabled=True)
        self.filter.setMaximumWidth(320)
        self.count = theme.label(muted=True, wrap=False)
        self.view = TableView()
        self.placeholder = Placeholder()
        self._pages = QStackedWidget()
        self._pages.addWidget(self.placeholder)
        self._pages.addWidget(self.view)
        bar = QHBoxLayout()
        bar.addWidget(self.filter, 1)
        bar.addWidget(self.count)
        bar.addStretch()
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 6, 0, 0)
        layout.addLayout(bar)
        layout.addWidget(self._pages)

        pause = QTimer(self, singleShot=True, interval=TYPING_PAUSE_MS)
        self.filter.textChanged.connect(lambda: pause.start())
        pause.timeout.connect(self._arrange)
        self.view.order_wanted.connect(self.sort)
        self.view.copy_wanted.connect(self.copy)
        self.view.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.view.customContextMenuRequested.connect(self._show_menu)

    def set_source(self, build: Callable[[Progress], Table]) -> None:
        self._build, self._stale = build, True
        if self.isVisible():
            self._load()

    def showEvent(self, event: QShowEvent) -> None:
        if self._stale:
            self._load()

    def sort(self, order: Order) -> None:
        self._order = order
        self._arrange()

    def _load(self) -> None:
        self._stale, self.table = False, None
        self._arrange()

    def _arrange(self) -> None:
        build, table, order, words = self._build, self.table, self._order, self.filter.text()
        if build:
            doing = "Building the table" if table is None else "Sorting and filtering"

            def work(progress: Progress) -> Content:
                return Content.of(build(progress) if table is None else table, order, words)

            self._tasks.start(self, doing, work, self._show, self._on_failure, slot="content")

    def _show(self, content: Content) -> None:
        self.table = content.table
        self.view.show_content(content)
        shown, total = len(content.rows), len(content.table)
        self.count.setText(counted(total, "row") if shown == total else f"{shown:,} of {counted(total, 'row')}")
        if not total:
            self.placeholder.say(self._when_empty, "If there should be some, see the session's warnings and settings.")
        elif not shown:
            self.placeholder.say("No row matches the filter.", "Rows must hold every word of it. Clear it to see all.")
        self._pages.setCurrentWidget(self.view if shown else self.placeholder)
        self.loaded.emit()

    def _on_failure(self, message: str) -> None:
        if self.table is None:
            self._stale = True
            self.placeholder.say("The table was not built.", f"{message} Open this tab again to retry.")
            self._pages.setCurrentWidget(self.placeholder)

    def copy(self) -> None:
        if not (content := self.view.table_model.content):
            return
        rows = self.view.selected_rows()
        if not 0 < len(rows) <= MOST_COPIED_ROWS:
            self._tasks.said.emit(f"Select 1 to {MOST_COPIED_ROWS:,} rows to copy. File > Export writes any number.")
            return

        def done(text: str) -> None:
            QApplication.clipboard().setText(text)
            self._tasks.said.emit(f"Copied {counted(len(rows), 'row')}.")

        self._tasks.start(self, "Copying", lambda _: clipboard_text(content.table, rows), done, slot="copy")

    def export(self) -> None:
        content = self.view.table_model.content
        if content and (path := files.ask_to_save(self, "Export Table", Path(f"{self._key}.csv"), files.CSV)):
            message = f"Exported {counted(len(content.rows), 'row')} to {path}."
            self._tasks.start_job("Exporting", partial(export_csv, content.table, content.rows, path), message)

    def _show_menu(self, at: QPoint) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addAction("Copy Rows", self.copy)
        index = self.view.indexAt(at)
        if index.isValid() and (value := self.view.table_model.value(index.row(), index.column())) is not None:
            menu.addAction("Copy Cell", lambda: QApplication.clipboard().setText(cell_text(value)))
        menu.addAction("Export Table…", self.export)
        menu.popup(self.view.viewport().mapToGlobal(at))
