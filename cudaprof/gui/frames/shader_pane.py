"""Steps through the shader of one pixel or vertex."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import PureWindowsPath

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QAction, QTextDocument
from PySide6.QtWidgets import QComboBox, QSplitter, QStackedWidget, QToolBar, QVBoxLayout, QWidget

from cudaprof.debugger.radix import Radix
from cudaprof.debugger.running import Move
from cudaprof.frames.helper.protocol import INPUTS, LOCALS, OUTPUTS, REGISTERS
from cudaprof.frames.nodes import Node
from cudaprof.frames.replay import Replay
from cudaprof.frames.stepping import LISTING, Invocation, Line, Pixel, ShaderRun
from cudaprof.gui.debug.value_tree import ValueTree
from cudaprof.gui.editor.editor import Dot, Editor
from cudaprof.gui.frames.node_values import values_of
from cudaprof.gui.frames.replaying import Replaying, Slot
from cudaprof.gui.look import theme
from cudaprof.gui.panes.placeholder import Placeholder

NO_SHADER = "No shader is being debugged."
_HOW_TO_START = "Double-click a pixel of the picture, or a vertex."
_NO_SOURCE = "The shader has no debug information. Compile it with glslangValidator -V -g for its source."
_HEADINGS = {
    "Name": "A variable or a member. Outputs are as the shader leaves them, before blending.",
    "Value": "It is bold and red if it differs from what was shown before.",
    "Type": "With its rows and columns.",
}
_ICON_SIZE_PX = 16
_WIDEST_FILE_LIST_PX = 150
_VALUE_WIDTH_PX = 180
_MARGIN_PX = 2
# The heights of the text and of the variables, of which only the ratio counts.
_HEIGHTS = [1000, 800]


class ShaderPane(QStackedWidget):
    """Shows a shader's `run` at one of its steps, or else says that there is none.

    A run is the recorded steps of one invocation, which is a pixel or a vertex. Its `texts` are the shader's source
    files and the listing, which is the text of the shader's instructions.
    """

    changed = Signal()
    started = Signal(object)  # With the Invocation.

    def __init__(self, replaying: Replaying) -> None:
        super().__init__()
        self.run: ShaderRun | None = None
        self._replaying = replaying
        self._radix = Radix.DECIMAL
        self._step_index = 0
        self._shown_file = ""
        self._shown_text = ""
        self._variables: Sequence[Node] = ()
        # The invocation and the step that the variables are of.
        self._place_of_variables: object = None
        # Line numbers, keyed by a file's whole text since different shaders share file names. They outlast a run.
        self._breakpoints: dict[str, set[int]] = defaultdict(set)

        self.placeholder = Placeholder(NO_SHADER, _HOW_TO_START)
        self.toolbar = QToolBar(iconSize=QSize(_ICON_SIZE_PX, _ICON_SIZE_PX))
        self.files = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.files.setMaximumWidth(_WIDEST_FILE_LIST_PX)
        self.files.activated.connect(lambda: self._show_file(self.files.currentData()))
        self.status = theme.label(muted=True)
        self.editor = Editor(QTextDocument(self))
        self.editor.setReadOnly(True)
        self.editor.setTextInteractionFlags(
            Qt.TextInteractionFlag.TextBrowserInteraction | Qt.TextInteractionFlag.TextSelectableByKeyboard
        )
        self.editor.gutter_clicked.connect(self.toggle_breakpoint)
        self.tree = ValueTree(columns=3, headings=_HEADINGS)
        self.tree.opened |= {(LOCALS,), (OUTPUTS,), (INPUTS,)}  # The paths of the nodes that start expanded.
        self.tree.setColumnWidth(1, _VALUE_WIDTH_PX)
        self._body = self._make_body()
        self.addWidget(self.placeholder)
        self.addWidget(self._body)

    @property
    def has_ended(self) -> bool:
        return not self.run or self._step_index == self.run.last

    def fill_toolbar(self, actions: Sequence[QAction]) -> None:
        """Puts the window's actions into the toolbar. Only the first call counts."""
        if not self.toolbar.actions():
            self.toolbar.addActions(actions)
            self.toolbar.addWidget(self.files)

    def start(self, invocation: Invocation) -> None:
        """Debugs a pixel or a vertex from its first step."""

        def show(run: ShaderRun) -> None:
            self._show_run(run, step_index=0, in_listing=False)

        self._drop_run("", f"Running the {invocation}…")
        on_failure = partial(self._drop_run, f"The {invocation} cannot be debugged.")
        self._replaying.ask(Slot.SHADER_RUN, partial(Replay.debug, invocation=invocation), show, on_failure)

    def turn(self, offset: int) -> None:
        """Debugs the pixel or vertex at this offset, from the matching step. On failure, the present run stays."""
        present_run = self.run
        if not present_run:
            return

        def show(run: ShaderRun) -> None:
            step_index = run.step_like(present_run, self._step_index)
            self._show_run(run, step_index, in_listing=self._shown_file == LISTING)

        neighbour = present_run.invocation.neighbour(offset)
        self._replaying.ask(Slot.SHADER_RUN, partial(Replay.debug, invocation=neighbour), show, self.status.setText)

    def end(self) -> None:
        self._drop_run(NO_SHADER, _HOW_TO_START)

    def go(self, move: Move) -> None:
        run = self.run
        if not run:
            return
        breakpoints = {Line(file, number) for file, text in run.texts.items() for number in self._breakpoints[text]}
        step_index = run.after(self._step_index, move, breakpoints)
        is_by_instruction = move in (Move.OVER_INSTRUCTION, Move.INTO_INSTRUCTION)
        is_stopped_in_listing = run.steps[step_index].listing_line in breakpoints
        self._show_step(run, step_index, in_listing=is_by_instruction or is_stopped_in_listing)

    def toggle_breakpoint(self, line: int) -> None:
        if self.run:
            self._breakpoints[self._shown_text] ^= {line}
            self._mark_lines(self.run)

    def set_radix(self, radix: Radix) -> None:
        self._radix = radix
        self._fill_tree()
        self._show_status()

    def _make_body(self) -> QWidget:
        splitter = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        splitter.addWidget(self.editor)
        splitter.addWidget(self.tree)
        splitter.setSizes(_HEIGHTS)
        body = QWidget()
        layout = QVBoxLayout(body)
        layout.setContentsMargins(_MARGIN_PX, _MARGIN_PX, _MARGIN_PX, _MARGIN_PX)
        layout.setSpacing(_MARGIN_PX)
        layout.addWidget(self.toolbar)
        layout.addWidget(self.status)
        layout.addWidget(splitter, stretch=1)
        return body

    def _drop_run(self, title: str, detail: str) -> None:
        """Forgets the run, and shows a message in its place."""
        self._replaying.drop(Slot.SHADER_RUN, Slot.SHADER_VALUES)
        self.run = None
        self.placeholder.say(title, detail)
        self.setCurrentWidget(self.placeholder)
        self.changed.emit()

    def _show_run(self, run: ShaderRun, step_index: int, in_listing: bool) -> None:
        self.run = run
        self.files.clear()
        for file in run.texts:
            self.files.addItem(PureWindowsPath(file).name, file)  # A Windows path splits at either slash.
        if not run.has_source:
            self.tree.opened.add((REGISTERS,))
        self.setCurrentWidget(self._body)
        self._show_step(run, step_index, in_listing)
        self.started.emit(run.invocation)

    def _show_step(self, run: ShaderRun, step_index: int, in_listing: bool) -> None:
        def show_variables(variables: Sequence[Node]) -> None:
            self._variables = variables
            self._place_of_variables = (run.invocation, step_index)
            self._fill_tree()
            self._show_status()

        self._step_index = step_index
        self._show_file(LISTING if in_listing else run.steps[step_index].line.file)
        self._show_status()
        read = partial(Replay.values, run=run, step=step_index)
        self._replaying.ask(Slot.SHADER_VALUES, read, show_variables, self.tree.say)
        self.changed.emit()

    def _show_file(self, file: str) -> None:
        run = self.run
        assert run
        text = run.texts[file]
        if file != self._shown_file or text != self._shown_text:
            self._shown_file = file
            self._shown_text = text
            self.editor.setPlainText(text)
        self.files.setCurrentIndex(self.files.findData(file))
        if line := run.steps[self._step_index].line_in(file):
            self.editor.go_to(line)
        self._mark_lines(run)

    def _mark_lines(self, run: ShaderRun) -> None:
        """Shows a dot at each breakpoint, and marks the line at which the shader stands. Line 0 is none."""
        dots = dict.fromkeys(self._breakpoints[self._shown_text], Dot.FULL)
        standing_line = 0 if self.has_ended else run.steps[self._step_index].line_in(self._shown_file)
        self.editor.show_debugger(dots, standing_line)

    def _fill_tree(self) -> None:
        self.tree.show_values(values_of(self._variables, self._radix), self._place_of_variables, self._radix)

    def _show_status(self) -> None:
        if self.run:
            self.status.setText(_status_text(self.run, self._step_index, self._radix))


def _status_text(run: ShaderRun, step_index: int, radix: Radix) -> str:
    invocation = run.invocation
    if isinstance(invocation, Pixel):
        subject = f"Pixel {radix.show((invocation.x, invocation.y))}"
    else:
        subject = f"Vertex {radix.show(invocation.row)}"
    text = f"{subject} of event {invocation.event} {_progress_text(run, step_index)}."
    if not run.has_source:
        text += f" {_NO_SOURCE}"
    return text


def _progress_text(run: ShaderRun, step_index: int) -> str:
    if step_index != run.last:
        return f"is in {' › '.join(run.steps[step_index].stack)}"
    if run.is_discarded:
        return "was discarded"
    if run.is_whole:
        return "has ended"
    return f"was followed for only {run.last:,} instructions"
