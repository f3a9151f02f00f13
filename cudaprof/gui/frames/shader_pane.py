"""Steps through the shader of one pixel or vertex."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QAction, QTextDocument
from PySide6.QtWidgets import QComboBox, QSplitter, QStackedWidget, QToolBar, QVBoxLayout, QWidget

from cudaprof.debugger.radix import Radix
from cudaprof.debugger.running import Move
from cudaprof.frames.nodes import Node
from cudaprof.frames.replay import Replay
from cudaprof.frames.stepping import LISTING, Invocation, Line, ShaderRun
from cudaprof.gui.debug.value_tree import ValueTree
from cudaprof.gui.editor.editor import Dot, Editor
from cudaprof.gui.frames.details import values_of
from cudaprof.gui.frames.replaying import Replaying
from cudaprof.gui.look import theme
from cudaprof.gui.panes.placeholder import Placeholder

_NONE = "No shader is being debugged.", "Double-click a pixel of the picture, or a vertex."
_NO_SOURCE = "The shader has no debug information. Compile it with glslangValidator -V -g for its source."
_HEADINGS = {
    "Name": "A variable or a member. Outputs are as the shader leaves them, before blending.",
    "Value": "It is bold and red if it differs from what was shown before.",
    "Type": "With its rows and columns.",
}


class ShaderPane(QStackedWidget):
    changed = Signal()
    started = Signal(Invocation)

    def __init__(self, replaying: Replaying) -> None:
        super().__init__()
        self._replaying, self._radix = replaying, Radix.DECIMAL
        self.run: ShaderRun | None = None
        self.at = 0
        self._values: tuple[object, Sequence[Node]] = None, ()
        # By a file's text, since shaders share names. They outlast a run.
        self._breakpoints: dict[str, set[int]] = {}
        self.placeholder, self.status = Placeholder(*_NONE), theme.label(muted=True)
        self.toolbar = QToolBar(iconSize=QSize(18, 18))
        self.files = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.files.setMaximumWidth(150)
        self.editor, self.tree = Editor(QTextDocument(self)), ValueTree(3, _HEADINGS)
        self.editor.setReadOnly(True)
        self.editor.setTextInteractionFlags(
            Qt.TextInteractionFlag.TextBrowserInteraction | Qt.TextInteractionFlag.TextSelectableByKeyboard
        )
        self.tree.opened |= {("Locals",), ("Outputs",), ("Inputs",)}
        self.tree.setColumnWidth(1, 210)
        self._shown: Line = "", 0
        both, self._body = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False), QWidget()
        both.addWidget(self.editor)
        both.addWidget(self.tree)
        both.setSizes([1000, 800])
        layout = QVBoxLayout(self._body)
        layout.setContentsMargins(2, 2, 2, 2)
        layout.setSpacing(2)
        for part in (self.toolbar, self.status, both):
            layout.addWidget(part, part is both)
        self.addWidget(self.placeholder)
        self.addWidget(self._body)
        self.files.activated.connect(lambda: self._show_text(self.files.currentData()))
        self.editor.gutter_clicked.connect(self.toggle_breakpoint)

    def offer(self, actions: Sequence[QAction]) -> None:
        if not self.toolbar.actions():
            self.toolbar.addActions(actions)
            self.toolbar.addWidget(self.files)

    @property
    def has_ended(self) -> bool:
        return not self.run or self.at == self.run.last

    def start(self, invocation: Invocation, like: ShaderRun | None = None) -> None:
        """If it is `like` the present run, it stands where that does, and that stays if it fails."""

        def show(run: ShaderRun) -> None:
            at, self.run = run.like(like, self.at) if like else 0, run
            self.files.clear()
            for name in run.texts:
                self.files.addItem(name.replace("\\", "/").rpartition("/")[2], name)
            if not run.has_source:
                self.tree.opened.add(("Registers",))
            self.setCurrentWidget(self._body)
            self.started.emit(invocation)
            self._stand(at, in_listing=bool(like) and self._shown[0] == LISTING)

        if not like:
            self.end("", f"Running the {invocation}…")
        say = self.status.setText if like else partial(self.end, f"The {invocation} cannot be debugged.")
        self._replaying.ask("shader", partial(Replay.debug, invocation=invocation), show, say)

    def turn(self, step: int) -> None:
        if self.run:
            self.start(replace(self.run.invocation, x=self.run.invocation.x + step), self.run)

    def end(self, title: str = _NONE[0], detail: str = _NONE[1]) -> None:
        self._replaying.drop("shader", "values")
        self.run = None
        self.placeholder.say(title, detail)
        self.setCurrentWidget(self.placeholder)
        self.changed.emit()

    def go(self, move: Move) -> None:
        if run := self.run:
            stops = {(name, line) for name, text in run.texts.items() for line in self._breakpoints.get(text, ())}
            at = run.after(self.at, move, stops)
            is_fine = move in (Move.OVER_INSTRUCTION, Move.INTO_INSTRUCTION)
            self._stand(at, is_fine or (run.steps[at].listed in stops))

    def toggle_breakpoint(self, line: int) -> None:
        if self.run:
            self._breakpoints.setdefault(self.run.texts[self._shown[0]], set()).symmetric_difference_update({line})
            self._mark()

    def _stand(self, at: int, in_listing: bool) -> None:
        run, self.at = self.run, at
        assert run
        self._show_text(LISTING if in_listing else run.steps[at].line[0])
        self._show_status()

        def show(nodes: Sequence[Node]) -> None:
            self._values = (run.invocation, at), nodes
            self.set_radix(self._radix)

        self._replaying.ask("values", partial(Replay.values, run=run, step=at), show, self.tree.say)
        self.changed.emit()

    def _show_status(self) -> None:
        if run := self.run:
            own, show = run.invocation, self._radix.show
            who = f"Pixel {show((own.x, own.y))}" if own.is_pixel else f"Vertex {show(own.x)}"
            ending = "has ended" if run.is_whole else f"was followed for only {run.last:,} instructions"
            ending = "was discarded" if self.has_ended and run.is_discarded else ending
            where = ending if self.has_ended else f"is in {' › '.join(run.steps[self.at].stack)}"
            self.status.setText(f"{who} of event {own.event} {where}." + f" {_NO_SOURCE}" * (not run.has_source))

    def _show_text(self, name: str) -> None:
        assert self.run
        step, text = self.run.steps[self.at], self.run.texts[name]
        if (name, hash(text)) != self._shown:
            self._shown = name, hash(text)
            self.editor.setPlainText(text)
        self.files.setCurrentIndex(self.files.findData(name))
        if line := dict((step.line, step.listed)).get(name):
            self.editor.go_to(line)
        self._mark()

    def _mark(self) -> None:
        assert self.run
        step, name = self.run.steps[self.at], self._shown[0]
        standing = 0 if self.has_ended else dict((step.line, step.listed)).get(name, 0)
        self.editor.show_debugger(dict.fromkeys(self._breakpoints.get(self.run.texts[name], ()), Dot.FULL), standing)

    def set_radix(self, radix: Radix) -> None:
        self._radix = radix
        self.tree.show_values(values_of(self._values[1], radix), self._values[0], radix)
        self._show_status()
