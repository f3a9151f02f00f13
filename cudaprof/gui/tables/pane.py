"""One table of a session, with its search, choice of columns, total, copying and export."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Protocol

from PySide6.QtCore import QPoint, QSignalBlocker, Qt
from PySide6.QtWidgets import QApplication, QLineEdit, QVBoxLayout, QWidget

from cudaprof.analysis.catalogue import TableKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.errors import CudaprofError
from cudaprof.gui.dialogs import files
from cudaprof.gui.look import theme
from cudaprof.gui.panes.pane import Pane
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.tables.cells import selected_ranges
from cudaprof.gui.tables.chooser import ColumnChooser
from cudaprof.gui.tables.model import Content
from cudaprof.gui.tables.total_row import TotalRow
from cudaprof.gui.tables.view import TableView
from cudaprof.reports.spreadsheet import cell_text, clipboard_text, export_csv
from cudaprof.results.columns import Column
from cudaprof.results.table import Order, Table
from cudaprof.results.tree import Tree
from cudaprof.results.units import counted
from cudaprof.system.progress import Progress
from cudaprof.trace.patterns import PATTERN_HELP, parse_patterns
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

    def __init__(self, kind: Described, tasks: Tasks, preferences: Preferences | None) -> None:
        """Without `preferences`, the choice of columns is not remembered."""
        self.view = TableView()
        self.total_row = TotalRow(self.view, tasks)
        super().__init__(tasks, _stacked(self.view, self.total_row))
        self.kind = kind
        self._preferences = preferences
        self._hidden_keys: set[str] = set()
        self.order: Order | None = None
        self.search = self.add_search("Search rows (Ctrl+F)", self._arrange)
        self.search.returnPressed.connect(self._arrange)
        self.search.setToolTip(theme.tooltip(PATTERN_HELP))
        self.count = theme.Line(muted=True)
        self.bar.addWidget(self.count, 1)
        self.columns_button = theme.button("Columns", "Choose the columns (Shift+F4)")
        self.bar.addWidget(self.columns_button)
        self.setFocusProxy(self.view)
        self._connect()

    def _connect(self) -> None:
        header = self.view.horizontalHeader()
        header.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        header.customContextMenuRequested.connect(lambda at: self.choose_columns(header.mapToGlobal(at)))
        self.columns_button.clicked.connect(lambda: self.choose_columns())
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
        """The column of the cell that has the cursor."""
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
        words = "" if self._why_search_fails() else self.search.text()
        return lambda table: Content.of(table, order, words)

    def _why_search_fails(self) -> str:
        """Returns what is wrong with the regular expression in the search field, or else ""."""
        try:
            parse_patterns(self.search.text().strip())
        except CudaprofError as error:
            return str(error)
        return ""

    def display(self, built: Content) -> None:
        self.view.show_content(built)
        self._show_chosen_columns()
        shown = len(built.rows)
        total = len(built.table)
        count_text = counted(total, "row")
        if shown != total:
            count_text = f"{shown:,} of {count_text}"
        self.count.setText(self._why_search_fails() or count_text)
        if not total and self.subject:
            self.say_empty(self.kind.why_empty(self.subject.trace))
        elif not shown:
            self.say("No row matches the search.", f"{PATTERN_HELP} Clear it to see all.")
        else:
            self.pages.setCurrentWidget(self._content)

    def release(self) -> None:
        self.view.show_content(None)
        self.count.clear()
        self.columns_button.setEnabled(False)

    def choose_columns(self, at: QPoint | None = None) -> None:
        """Opens the list of columns at this point of the screen, or else below its button."""
        if self.view.hideable_columns:
            chooser = ColumnChooser(self, self.view.hideable_columns, self._hidden_keys)
            chooser.changed.connect(self.hide_columns)
            chooser.open_at(at or self.columns_button.mapToGlobal(self.columns_button.rect().bottomRight()))

    def hide_columns(self, keys: set[str]) -> None:
        """Hides just these of the table's columns. A column that only other sessions have keeps its setting."""
        present_keys = {column.key for column in self.view.hideable_columns}
        self._hidden_keys = (self._remembered_hidden_keys() - present_keys) | keys
        if self._preferences:
            self._preferences.set(self._preference_key, sorted(self._hidden_keys))
        self._show_chosen_columns()

    @property
    def _preference_key(self) -> str:
        return f"hidden-columns/{self.kind.key}"

    def _remembered_hidden_keys(self) -> set[str]:
        if not self._preferences:
            return self._hidden_keys
        return {str(key) for key in self._preferences.get(self._preference_key, [])}

    def _show_chosen_columns(self) -> None:
        self._hidden_keys = self._remembered_hidden_keys()
        self.view.hide_columns(self._hidden_keys)
        hidden_count = len(self.view.hidden_columns)
        self.columns_button.setText(f"Columns ({hidden_count} hidden)" if hidden_count else "Columns")
        self.columns_button.setEnabled(bool(self.view.hideable_columns))

    def _as_shown(self, table: Table, row_count: int) -> tuple[Table, str]:
        """Returns the table without its hidden columns, and words that say how much of it is copied or exported."""
        hidden = self.view.hidden_columns
        extent = counted(row_count, "row")
        if hidden:
            extent += f" without {counted(len(hidden), 'hidden column')}"
        return table.only(tuple(column for column in table.columns if column not in hidden)), extent

    def sort_by_cursor(self) -> None:
        self.view.sort_by(self.view.currentIndex().column())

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

    def chooser(self) -> Callable[[], object] | None:
        row = self.view.current_row
        if self.table is None or row is None:
            return None
        record = self.table.record(row)
        target = self.target
        place = self.view.currentIndex().row()
        selected_places = selected_ranges(self.view)

        def choose() -> None:
            rows = self.view.table_model.rows
            if self.table is not None and place < len(rows) and self.table.record(int(rows[place])) == record:
                self.view.select(int(rows[place]))
                self.view.select_places(selected_places)
            elif target:  # A tree was folded, or rows that tie have come in another order.
                self.show_target(target)

        return choose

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

        shown, extent = self._as_shown(table, len(rows))

        def done(text: str) -> None:
            QApplication.clipboard().setText(text)
            self.tasks.said.emit(f"Copied {extent}.")

        self.tasks.start(self, "Copying", lambda _: clipboard_text(shown, rows), done, slot="copy")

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
            shown, extent = self._as_shown(content.table, len(content.rows))
            message = f"Exported {extent} to {path}."
            self.tasks.start_job("Exporting", partial(export_csv, shown, content.rows, path), message)


def _stacked(view: TableView, total_row: TotalRow) -> QWidget:
    holder = QWidget()
    layout = QVBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(0)
    layout.addWidget(view)
    layout.addWidget(total_row)
    holder.setFocusProxy(view)
    return holder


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
