"""The source and the stack of what is chosen in a pane, shown below that pane's content.

The pane's `target` is what its chosen row or flame stands for.
"""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QCheckBox, QHBoxLayout, QListWidget, QListWidgetItem, QSplitter, QWidget

from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.editor.code_panes import titled
from cudaprof.gui.look import theme
from cudaprof.gui.panes.pane import Pane
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.views.code.annotated import AnnotatedFile, remembered_file
from cudaprof.gui.views.code.kinds import FLAME_GRAPH, LIBRARIES
from cudaprof.gui.views.code.shown_stack import ShownStack
from cudaprof.gui.views.code.source_view import SourceView
from cudaprof.results.units import one_line
from cudaprof.system.progress import Progress
from cudaprof.trace.needs import Need
from cudaprof.trace.ownership import Owner
from cudaprof.trace.stacks import Frame
from cudaprof.trace.trace import Trace

NOTHING_CHOSEN = "Choose something above to see its source."
NO_LINE = "No line of yours is known for this. `cudaprof record` finds lines in Python, and in C++ built with -g."
# Qt scales the sizes of a splitter's parts, so these are only proportions.
_SOURCE_AND_STACK = (720, 280)
_CONTENT_AND_PANEL = (600, 400)


class SourcePanel(QSplitter):
    """Puts itself below a pane's content, and follows the pane's `target`."""

    def __init__(self, pane: Pane, preferences: Preferences) -> None:
        super().__init__(childrenCollapsible=False)
        self._pane = pane
        self._preferences = preferences
        # What gives a file its margin, off the UI thread. A pane that shows other things than time replaces it.
        self.annotate: Callable[[Trace, str, Progress], AnnotatedFile] = remembered_file
        # The pane's target when the panel was last filled. `follow` does nothing until that changes.
        self._followed: Target | None = None
        self._shown: ShownStack | None = None
        # The frame of each item of `stack`.
        self._frames: tuple[Frame, ...] = ()

        # The title above the source, such as "train.py:21".
        self.place = theme.label(bold=True, wrap=False)
        self.note = theme.Line(muted=True)
        self.source = SourceView()
        self.stack_heading = theme.Line(bold=True)
        self.libraries = QCheckBox(LIBRARIES.title)
        self.libraries.setToolTip(theme.tooltip(LIBRARIES.explanation))
        self.stack = QListWidget()
        self.stack.setTextElideMode(Qt.TextElideMode.ElideMiddle)  # A long file name must not hide the function.
        self.stack.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._lay_out()
        self._clear(NOTHING_CHOSEN)

        self.stack.currentRowChanged.connect(self._on_frame_chosen)
        # The stack and the flame graph share this switch.
        self.libraries.clicked.connect(lambda is_on: preferences.set_option(FLAME_GRAPH.key, LIBRARIES.key, is_on))
        preferences.options_changed.connect(self._list_frames)
        pane.changed.connect(self.follow)
        pane.pages.currentChanged.connect(self._hide_unless_useful)

    def _lay_out(self) -> None:
        self.addWidget(titled(_title_bar(self.place, self.note), self.source))
        self.addWidget(titled(_title_bar(self.stack_heading, self.libraries), self.stack))
        self.setSizes(list(_SOURCE_AND_STACK))
        splitter = QSplitter(Qt.Orientation.Vertical)
        splitter.addWidget(self._pane.pages)
        splitter.addWidget(self)
        splitter.setCollapsible(0, False)
        splitter.setSizes(list(_CONTENT_AND_PANEL))
        self._pane.body.insertWidget(0, splitter, 1)
        self._hide_unless_useful()

    def follow(self) -> None:
        """Shows the pane's target, if that has changed."""
        if self._pane.target != self._followed:
            self.point_at(self._pane.target)

    def point_at(self, target: Target | None) -> None:
        """Shows this target until the user chooses another in the pane."""
        self._followed = self._pane.target
        subject = self._pane.subject
        if not target or not subject:
            self._pane.tasks.abandon(self)
            self._clear(NOTHING_CHOSEN)
            return
        work = partial(ShownStack.of, subject.trace, target)
        self._pane.tasks.start(self, "Looking up the code", work, self._on_stack_found, slot="source")

    def forget(self) -> None:
        """Has the next `follow` load its target anew. Call it when the pane's content is replaced."""
        self.point_at(None)
        self._followed = None

    def _hide_unless_useful(self) -> None:
        subject = self._pane.subject
        has_stacks = subject is not None and Need.STACKS in subject.trace.offers
        self.setVisible(has_stacks and self._pane.has_content)

    def _clear(self, why_empty: str) -> None:
        self._shown = None
        self._list_frames()
        self._show_no_line(why_empty)

    def _show_no_line(self, why: str) -> None:
        self.place.setText("Source")
        self.place.setToolTip("")
        self.note.setText("")
        self.source.say(why)

    def _on_stack_found(self, shown: ShownStack) -> None:
        self._shown = shown
        self._list_frames()
        self._load_line(shown.file, shown.line)

    def _list_frames(self) -> None:
        with_libraries = self._preferences.option(FLAME_GRAPH.key, LIBRARIES.key, LIBRARIES.default)
        self.libraries.setChecked(with_libraries)
        shown = self._shown
        self._frames = shown.frames(with_libraries) if shown else ()
        self.stack_heading.setText(shown.heading if shown else "Stack")
        with QSignalBlocker(self.stack):
            self.stack.clear()
            for frame in self._frames:
                self._add_frame(frame)

    def _add_frame(self, frame: Frame) -> None:
        assert self._shown
        label = self._shown.label(frame)
        item = QListWidgetItem(one_line(label), self.stack)
        item.setToolTip(theme.tooltip(label, frame.file or f"Kind: {frame.kind}"))
        if frame.owner is Owner.USER:
            font = self.stack.font()
            font.setBold(True)
            item.setFont(font)
        is_shown_line = frame.file is not None and (frame.file, frame.line) == (self._shown.file, self._shown.line)
        if is_shown_line and not self.stack.currentItem():
            self.stack.setCurrentItem(item)

    def _on_frame_chosen(self, row: int) -> None:
        """Shows the frame's line. A module or an operator has none, so that of its caller is shown."""
        if row < 0:  # Nothing is chosen.
            return
        for frame in self._frames[row:]:  # Callers follow what they call.
            if frame.file is not None:
                self._load_line(frame.file, frame.line)
                return

    def _load_line(self, file: str | None, line: int | None) -> None:
        subject = self._pane.subject
        if file is None or not subject:
            self._show_no_line(NO_LINE)
            return
        work = partial(self.annotate, subject.trace, file)
        self._pane.tasks.start(self, "Reading the source", work, partial(self._show_line, line), slot="source")

    def _show_line(self, line: int | None, file: AnnotatedFile) -> None:
        assert self._shown
        self.place.setText(one_line(self._shown.stacks.place(file.path, line) or ""))
        self.place.setToolTip(theme.tooltip(file.path))
        self.note.setText(file.why_partial or file.measure.hint)
        self.source.show_file(file, line)


def _title_bar(*parts: QWidget) -> QWidget:
    """Returns a widget of one line, with the parts side by side."""
    bar = QWidget()
    layout = QHBoxLayout(bar)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(10)
    for part in parts:
        part.setFixedHeight(part.fontMetrics().height() + 4)
        layout.addWidget(part, stretch=1 if isinstance(part, theme.Line) else 0)
    return bar
