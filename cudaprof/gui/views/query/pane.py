"""The query pane: SQL over the session's tables, and its result."""

from collections.abc import Callable
from dataclasses import dataclass

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QPlainTextEdit, QTreeWidget, QTreeWidgetItem, QVBoxLayout

from cudaprof.analysis.query.sql import first_rows, for_reading, table_columns
from cudaprof.errors import CudaprofError
from cudaprof.gui.look import theme
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.tables.model import Content
from cudaprof.gui.tables.pane import TablePane
from cudaprof.results.table import Table
from cudaprof.system.progress import Progress
from cudaprof.trace.trace import Trace

MOST_ROWS = 200_000
EXAMPLE = """SELECT name, count(*) AS calls, sum(gpu_ns) AS total_ns, max(gpu_ns) AS max_ns
FROM work
GROUP BY name ORDER BY total_ns DESC"""
_EDITOR_LINES = 6
_EDITOR_MARGINS_PX = 12
_TABLE_LIST_WIDTH_PX = 200


class _QueryRows:
    """Tells `TablePane` what it must know of a query's result besides the rows."""

    key = "sql"
    has_colours = False

    def target(self, table: Table, row: int) -> None:
        """A result's rows stand for no events."""

    def why_empty(self, trace: Trace) -> str:
        return "The query gave no rows."


@dataclass(frozen=True, eq=False)
class _Answer:
    """`tables` has the columns of each table that a query may use. `content` is the result, or an error's message."""

    tables: dict[str, list[str]]
    content: Content | str
    has_more: bool = False


class QueryPane(TablePane):
    """Shows an editor for a query above the table of its result."""

    def __init__(self, tasks: Tasks) -> None:
        super().__init__(_QueryRows(), tasks, preferences=None)
        self._query = EXAMPLE
        self._has_more = False
        self.editor = QPlainTextEdit(EXAMPLE, tabChangesFocus=True)
        self.editor.setFont(theme.fixed_font())
        self.editor.setFixedHeight(_EDITOR_LINES * self.editor.fontMetrics().lineSpacing() + _EDITOR_MARGINS_PX)
        self.editor.setAcceptDrops(False)

        self.tables = QTreeWidget()
        self.tables.setHeaderHidden(True)
        self.tables.setFixedWidth(_TABLE_LIST_WIDTH_PX)
        self.tables.setToolTip("The tables and their columns. A double click puts the name into the query.")
        self.tables.setExpandsOnDoubleClick(False)
        self.tables.itemActivated.connect(self._insert)

        self.run_button = theme.button("Run Query", "Run Query (Ctrl+Enter)")
        self.run_button.clicked.connect(self.run)
        # The menu binds Ctrl+Return. This adds the number pad's key, which Qt calls Enter.
        keypad = QShortcut(QKeySequence("Ctrl+Enter"), self, context=Qt.ShortcutContext.WidgetWithChildrenShortcut)
        keypad.activated.connect(self.run)

        self.bar.insertWidget(0, self.run_button)
        self.body.addWidget(self.tables)
        layout = self.layout()
        assert isinstance(layout, QVBoxLayout)
        layout.insertWidget(0, self.editor)
        self.setFocusProxy(self.editor)

    def run(self) -> None:
        self._query = self.editor.toPlainText()
        self.order = None  # The new result has the order of its query, until the user sorts it.
        self.hide_columns(set())
        self.reload()

    def builder(self, subject: Subject) -> Callable[[Progress], _Answer]:
        query = self._query
        arrange = self.arranger()

        def answer(progress: Progress) -> _Answer:
            tables = table_columns(subject.trace, progress)
            try:
                result, has_more = first_rows(subject.trace, query, MOST_ROWS, progress)
            except CudaprofError as error:
                return _Answer(tables, str(error))
            return _Answer(tables, arrange(for_reading(result)), has_more)

        return answer

    def display(self, built: _Answer | Content) -> None:
        """Shows a new answer, or the last answer's `Content` after it was sorted or searched."""
        if isinstance(built, Content):
            self._show_content(built)
            return
        self._has_more = built.has_more
        if not self.tables.topLevelItemCount():
            self._list_tables(built.tables)
        self._show_content(built.content)

    def _show_content(self, content: Content | str) -> None:
        if isinstance(content, str):
            self.release()
            self.say("The query was not answered.", content)
            return
        super().display(content)
        if self._has_more:
            self.count.setText(f"{self.count.text()}; there are more, which `cudaprof sql` prints")

    def say_empty(self, why: str) -> None:
        """Leaves out the usual advice to see the session's warnings, since a query may well give no rows."""
        if self.subject and self.subject.trace.filter:
            super().say_empty(why)
        else:
            self.say(why)

    def _list_tables(self, tables: dict[str, list[str]]) -> None:
        for name, columns in tables.items():
            table_item = QTreeWidgetItem(self.tables, [name])
            table_item.addChildren([QTreeWidgetItem([column]) for column in columns])

    def _insert(self, item: QTreeWidgetItem) -> None:
        self.editor.insertPlainText(item.text(0))
        self.editor.setFocus()
