"""One table of a session, with its search, copying and export."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Protocol

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QApplication, QLineEdit

from cudaprof.analysis.catalogue import TableKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.dialogs import files
from cudaprof.gui.look import theme
from cudaprof.gui.panes.pane import Pane
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.tables.model import Content
from cudaprof.gui.tables.view import TableView
from cudaprof.reports.spreadsheet import cell_text, clipboard_text, export_csv
from cudaprof.results.columns import Column
from cudaprof.results.table import Order, Table
from cudaprof.results.tree import Tree
from cudaprof.results.units import counted
from cudaprof.system.progress import Progress
from cudaprof.trace.trace import Trace

MOST_COPIED_ROWS = 100_000


class Described(Protocol):
    """A kind of table: what a pane must know besides the rows. A `Target` is the events that a row stands for."""

    @property
    def key(self) -> str: ...

    @property
    def has_colours(self) -> bool: ...

    def why_empty(self, trace: Trace) -> str: ...

    def target(self, table: Table, row: int) -> Target | None: ...


class TablePane(Pane):
    """Shows a table that can be sorted, searched, copied and exported. A subclass's `builder` supplies it."""

    search: QLineEdit

    def __init__(self, kind: Described, tasks: Tasks) -> None:
        self.view = TableView()
        super().__init__(tasks, self.view)
        self.kind = kind
        self.order: Order | None = None
        self.search = self.add_search("Search rows (Ctrl+F)", self._arrange)
        self.search.returnPressed.connect(self._arrange)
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
        if not content or not self.ready:
            return None
        return content.table

    @property
    def target(self) -> Target | None:
        row = self.view.current_row
        if self.table is None or row is None:
            return None
        return self.kind.target(self.table, row)

    @property
    def column(self) -> Column | None:
        """The column of the cell that was clicked last."""
        index = self.view.currentIndex()
        if self.table is None or not index.isValid():
            return None
        return self.table.columns[index.column()]

    def set_subject(self, subject: Subject | None) -> None:
        old = self.subject
        self.view.cells.colours = subject.colours if subject and self.kind.has_colours else None
        if old and subject and _gives_same_rows(old, subject):
            self.subject = subject
            self.view.viewport().update()
        else:
            super().set_subject(subject)

    def arranger(self) -> Callable[[Table], Content]:
        """Returns a function that sorts and searches a table as the user wants it now. Any thread may call that."""
        order = self.order
        words = self.search.text()
        return lambda table: Content.of(table, order, words)

    def display(self, built: Content) -> None:
        self.view.show_content(built)
        shown = len(built.rows)
        total = len(built.table)
        count_text = counted(total, "row")
        if shown != total:
            count_text = f"{shown:,} of {count_text}"
        self.count.setText(count_text)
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
        """Sorts and searches the table that is built already, and calls `then` once the result is shown."""
        table = self.table
        arrange = self.arranger()
        if table is None:
            self.reload()
            return

        def done(content: Content) -> None:
            self.display(content)
            then()
            self.changed.emit()

        self.tasks.start(self, "Sorting and searching", lambda _: arrange(table), done, slot="order")

    def show_target(self, target: Target) -> None:
        """Selects the row that stands for the target. A search or a fold that hides the row is undone."""
        row = self.row_of(target)
        if row is None or self.view.select(row):
            return
        with QSignalBlocker(self.search):
            self.search.clear()
        # The blocked signal would have hidden the field's clear button. Turning the button off and on does so too.
        self.search.setClearButtonEnabled(False)
        self.search.setClearButtonEnabled(True)
        self.view.table_model.folded = frozenset()
        self._arrange(partial(self.view.select, row))

    def row_of(self, target: Target) -> int | None:
        """Finds the target's row by its index or its name. In a tree, the path decides among rows of one name."""
        table = self.table
        if table is None:
            return None
        if target.index is not None:
            return target.index
        rows: list[int] = table.rows_named(target.name).tolist()
        if isinstance(table, Tree):
            for row in rows:
                if tuple(table.path(row)) == target.path:
                    return row
        return rows[0] if rows else None

    def copy(self) -> None:
        table = self.table
        if table is None:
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
        index = self.view.currentIndex()
        value = self.view.table_model.value(index.row(), index.column())
        QApplication.clipboard().setText("" if value is None else cell_text(value))

    def export(self) -> None:
        content = self.view.table_model.content
        if not content:
            return
        path = files.ask_to_save(self, "Export Table", Path(f"{self.kind.key}.csv"), files.CSV)
        if path:
            message = f"Exported {counted(len(content.rows), 'row')} to {path}."
            self.tasks.start_job("Exporting", partial(export_csv, content.table, content.rows, path), message)


def _gives_same_rows(old: Subject, new: Subject) -> bool:
    """Returns whether both subjects give the same table. They may differ in other things, such as colours."""
    return old.trace == new.trace and old.style == new.style and old.compared == new.compared


class AnalysisPane(TablePane):
    """Shows a table that an analysis makes from the trace."""

    kind: TableKind

    def builder(self, subject: Subject) -> Callable[[Progress], Content]:
        build = self.kind.build
        arrange = self.arranger()
        return lambda progress: arrange(build(subject.trace, subject.style, progress))
