"""One table of a session, with its search, copying and export."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QApplication

from cudaprof.analysis.catalogue import TableKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.dialogs import files
from cudaprof.gui.look import theme
from cudaprof.gui.panes.pane import Pane
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.tables.model import Content
from cudaprof.gui.tables.view import TableView
from cudaprof.gui.views.compare.changes import ChangesKind
from cudaprof.reports.spreadsheet import cell_text, clipboard_text, export_csv
from cudaprof.results.columns import Column
from cudaprof.results.table import Order, Table
from cudaprof.results.tree import Tree
from cudaprof.results.units import counted
from cudaprof.system.progress import Progress

if TYPE_CHECKING:
    from cudaprof.gui.views.query.pane import QueryKind

MOST_COPIED_ROWS = 100_000


class TablePane(Pane):
    manual_page = "tables"

    def __init__(self, kind: "TableKind | ChangesKind | QueryKind", tasks: Tasks) -> None:
        self.view = TableView()
        super().__init__(tasks, self.view)
        self.kind = kind
        self.order: Order | None = None
        self.search = self.filter = self.add_search("Search rows (Ctrl+F)", self._arrange)
        self.filter.returnPressed.connect(self._arrange)
        self.count = theme.label(muted=True, wrap=False)
        self.bar.addWidget(self.count)
        self.bar.addStretch()
        self.setFocusProxy(self.view)

        self.view.order_wanted.connect(self.sort)
        self.view.copy_wanted.connect(self.copy)
        self.view.activated.connect(lambda: self.jump_wanted.emit())
        self.view.selectionModel().selectionChanged.connect(lambda: self.changed.emit())
        self.view.selectionModel().currentColumnChanged.connect(lambda: self.changed.emit())
        self.view.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.view.customContextMenuRequested.connect(
            lambda at: self.menu_wanted.emit(self.view.viewport().mapToGlobal(at))
        )

    @property
    def table(self) -> Table | None:
        content = self.view.table_model.content
        return content.table if content and self.ready else None

    @property
    def target(self) -> Target | None:
        row = self.view.current_row
        return None if self.table is None or row is None else self.kind.target(self.table, row)

    @property
    def column(self) -> Column | None:
        """That of the cell last clicked."""
        at = self.view.currentIndex()
        return self.table.columns[at.column()] if self.table is not None and at.isValid() else None

    def set_subject(self, subject: Subject | None) -> None:
        old = self.subject
        self.view.cells.colours = subject.colours if subject and self.kind.has_colours else None
        if old and subject and (old.trace, old.style, old.compared) == (subject.trace, subject.style, subject.compared):
            self.subject = subject
            self.view.viewport().update()
        else:
            super().set_subject(subject)

    def builder(self, subject: Subject) -> Callable[[Progress], Any]:
        kind, order, words = self.kind, self.order, self.filter.text()
        if isinstance(kind, ChangesKind):
            return lambda _: Content.of(kind.table(subject), order, words)
        assert isinstance(kind, TableKind)
        return lambda progress: Content.of(kind.build(subject.trace, subject.style, progress), order, words)

    def display(self, built: Content) -> None:
        self.view.show_content(built)
        shown, total = len(built.rows), len(built.table)
        self.count.setText(counted(total, "row") if shown == total else f"{shown:,} of {counted(total, 'row')}")
        if not total and self.subject:
            self.say_empty(self.kind.why_empty(self.subject.trace))
        elif not shown:
            self.say("No row matches the search.", "A row's text must hold every word of it. Clear it to see all.")
        else:
            self.pages.setCurrentWidget(self.view)

    def release(self) -> None:
        self.view.show_content(None)
        self.count.clear()

    def sort(self, order: Order) -> None:
        self.order = order
        self._arrange()

    def _arrange(self, then: Callable[[], object] = lambda: None) -> None:
        table, order, words = self.table, self.order, self.filter.text()
        if table is None:
            self.reload()
            return

        def done(content: Content) -> None:
            self.display(content)
            then()
            self.changed.emit()

        self.tasks.start(self, "Sorting and searching", lambda _: Content.of(table, order, words), done, slot="order")

    def show_target(self, target: Target) -> None:
        if (table := self.table) is None:
            return
        rows = [target.index] if target.index is not None else table.rows_named(target.name).tolist()
        if isinstance(table, Tree):
            rows = [row for row in rows if tuple(table.path(row)) == target.path] or rows
        for row in rows[:1]:
            if not self.view.select(row):
                with QSignalBlocker(self.filter):
                    self.filter.clear()
                self.filter.setClearButtonEnabled(False)  # It hides itself by the signal that was blocked.
                self.filter.setClearButtonEnabled(True)
                self.view.table_model.folded = frozenset()
                self._arrange(partial(self.view.select, row))

    def copy(self) -> None:
        if (table := self.table) is None:
            return
        rows = self.view.selected_rows()
        if not 0 < len(rows) <= MOST_COPIED_ROWS:
            self.tasks.said.emit(f"Select 1 to {MOST_COPIED_ROWS:,} rows to copy. File > Export writes any number.")
            return

        def done(text: str) -> None:
            QApplication.clipboard().setText(text)
            self.tasks.said.emit(f"Copied {counted(len(rows), 'row')}.")

        self.tasks.start(self, "Copying", lambda _: clipboard_text(table, rows), done, slot="copy")

    def copy_cell(self) -> None:
        at = self.view.currentIndex()
        value = self.view.table_model.value(at.row(), at.column())
        QApplication.clipboard().setText("" if value is None else cell_text(value))

    def export(self) -> None:
        content = self.view.table_model.content
        if content and (path := files.ask_to_save(self, "Export Table", Path(f"{self.kind.key}.csv"), files.CSV)):
            message = f"Exported {counted(len(content.rows), 'row')} to {path}."
            self.tasks.start_job("Exporting", partial(export_csv, content.table, content.rows, path), message)
