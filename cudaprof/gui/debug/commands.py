"""What the Debug menu does.

The focus is the GPU thread that the debugger looks at. A check is a run under compute-sanitizer.
`Obstacles` gives the reason why an action is disabled.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal

from cudaprof.analysis.events.labels import shown_names
from cudaprof.collector.command import Command
from cudaprof.debugger import moves
from cudaprof.debugger.debugger import Debugger
from cudaprof.debugger.position import Position
from cudaprof.debugger.radix import Radix
from cudaprof.debugger.running import Move
from cudaprof.debugger.sanitizer import Tool
from cudaprof.debugger.stops import Stop
from cudaprof.errors import CudaprofError, explain
from cudaprof.gui.debug.breakpoints_pane import ask_condition
from cudaprof.gui.debug.debugging import Debugging
from cudaprof.gui.debug.docks import TITLES, DebugDocks
from cudaprof.gui.debug.launching import Launching, Target
from cudaprof.gui.debug.notices import NoticeBanners
from cudaprof.gui.debug.obstacles import Obstacles
from cudaprof.gui.debug.source_marks import SourceMarks
from cudaprof.gui.editor.pages import SourcePages
from cudaprof.gui.panes.banners import Banners
from cudaprof.gui.panes.docks import Docks
from cudaprof.gui.panes.output_pane import OutputPane
from cudaprof.gui.recording.commands import ProfileCommands
from cudaprof.gui.session.area import SessionViews
from cudaprof.gui.state.actions import Action, Actions
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.state.workspace import Workspace


class Step(NamedTuple):
    title: str
    move: Move
    shortcut: str


# The stepping commands, by the ids of their actions.
STEPS = {
    "step-over": Step("Step &Over", Move.OVER, "F10"),
    "step-into": Step("Step &Into", Move.INTO, "F11"),
    "step-out": Step("Step O&ut", Move.OUT, "Shift+F11"),
    "over-instruction": Step("Step over an I&nstruction", Move.OVER_INSTRUCTION, "Ctrl+F10"),
    "into-instruction": Step("Step into an Inst&ruction", Move.INTO_INSTRUCTION, "Ctrl+F11"),
}
_STEP_ICONS = {Move.OVER: "step-over", Move.INTO: "step-into", Move.OUT: "step-out"}
_CHECKS = {
    Tool.MEMCHECK: "Check &Memory",
    Tool.RACECHECK: "Check for &Races",
    Tool.INITCHECK: "Check for &Uninitialised Reads",
}


class DebugCommands(QObject):
    """Emits `changed` when one of its actions may have become enabled, disabled or checked."""

    changed = Signal()

    def __init__(
        self,
        *,
        docks: Docks,
        output: OutputPane,
        banners: Banners,
        actions: Actions,
        views: SessionViews,
        sources: SourcePages,
        profile: ProfileCommands,
        tasks: Tasks,
        workspace: Workspace,
        preferences: Preferences,
    ) -> None:
        super().__init__(docks.window)
        self._docks = docks
        self._output = output
        self._actions = actions
        self._views = views
        self._sources = sources
        self._tasks = tasks
        self._workspace = workspace
        self._preferences = preferences
        self.debugging = Debugging(self, tasks, workspace, preferences)
        self.launching = Launching(
            docks.window,
            debugging=self.debugging,
            sources=sources,
            profile=profile,
            tasks=tasks,
            workspace=workspace,
            preferences=preferences,
            banners=banners,
        )
        self.launching.changed.connect(self.changed)
        self._obstacles = Obstacles(
            debugging=self.debugging,
            launching=self.launching,
            views=views,
            sources=sources,
            profile=profile,
            is_checking=self._is_checking,
        )
        self._marks = SourceMarks(self.debugging, sources)
        self._notices = NoticeBanners(self.debugging, banners)
        self._panes: DebugDocks | None = None
        self._last_circumstances: object = None
        self.debugging.began.connect(self._make_panes)
        self.debugging.changed.connect(self._on_change)
        self.debugging.stopped.connect(self._on_stop)
        self.debugging.output_arrived.connect(output.add_output)

    @property
    def panes(self) -> DebugDocks:
        """The debugger's panes, which are made at their first use."""
        return self._make_panes()

    @property
    def why_busy(self) -> str:
        """Why no other program can be started now, or "" if the debugger and the check are both idle."""
        return self._obstacles.busy()

    def debug(self, target: Target, kernel: str | None = None) -> None:
        """Debugs a target, and stops once in `kernel`. With no `kernel` and no breakpoint, stops in the first."""

        def start(command: Command) -> None:
            self._clear_output()
            try:
                self.debugging.start(command, kernel)
            except (CudaprofError, OSError) as error:
                self._tasks.failed.emit(explain(error))

        self.launching.prepare_debugging(target, start, kernel)

    def shut_down(self) -> None:
        self.debugging.end()
        if self._panes:
            self._panes.hide_all()

    def actions(self) -> Iterator[Action]:
        yield from self._starting_actions()
        yield from self._running_actions()
        yield from self._focus_actions()
        yield from self._breakpoint_actions()
        for tool, title in _CHECKS.items():
            yield Action(tool, title, partial(self._check, tool), why_not=self._obstacles.no_usual_start)
        for key, title in TITLES.items():
            yield Action(f"pane.{key}", title, partial(self._show_pane, key))

    def _starting_actions(self) -> Iterator[Action]:
        yield Action(
            "debug",
            "&Start Debugging",
            self._start_or_continue,
            shortcut="F6",
            icon="continue",
            why_not=self._obstacles.no_start_or_continue,
            title_now=lambda: "&Start Debugging" if self.debugging.is_off else "&Continue",
        )
        yield Action(
            "debug-kernel",
            "Debug This &Kernel",
            self._debug_kernel,
            shortcut="Ctrl+D",
            why_not=self._obstacles.no_kernel,
        )
        yield Action(
            "debug-source",
            "Build with -&G and Debug",
            self._debug_source,
            shortcut="Ctrl+Shift+F6",
            why_not=self._obstacles.no_build,
        )

    def _running_actions(self) -> Iterator[Action]:
        debugging = self.debugging
        yield Action(
            "pause",
            "&Pause",
            debugging.pause,
            shortcut="Ctrl+F6",
            icon="pause",
            why_not=self._obstacles.not_running,
        )
        yield Action(
            "end-debugging",
            "&End Debugging",
            debugging.end,
            shortcut="Shift+F6",
            icon="stop",
            why_not=self._obstacles.not_debugging,
        )
        for action_id, step in STEPS.items():
            yield Action(
                action_id,
                step.title,
                partial(debugging.go, step.move),
                shortcut=step.shortcut,
                icon=_STEP_ICONS.get(step.move, ""),
                why_not=self._obstacles.not_stopped,
            )
        yield Action(
            "count-allocations",
            "Count &Allocations",
            debugging.switch_counting,
            checked=lambda: debugging.counts_allocations,
        )
        yield Action(
            "hexadecimal",
            "&Hex",
            debugging.switch_radix,
            shortcut="Ctrl+H",
            checked=lambda: debugging.radix is Radix.HEXADECIMAL,
        )

    def _focus_actions(self) -> Iterator[Action]:
        yield from self._previous_and_next("lane", moves.next_lane, "Alt+Up", "Alt+Down")
        yield from self._previous_and_next("warp", moves.next_warp, "Alt+PgUp", "Alt+PgDown")
        yield from self._previous_and_next("block", moves.next_block, "Alt+Shift+PgUp", "Alt+Shift+PgDown")
        yield Action(
            "to-thread",
            "Go to &Thread",
            self._ask_for_thread,
            shortcut="Ctrl+J",
            why_not=self._obstacles.not_stopped,
        )
        yield Action(
            "freeze",
            "&Freeze This Warp",
            self._freeze_or_thaw,
            shortcut="Ctrl+Shift+F",
            icon="freeze",
            why_not=self._obstacles.no_warp,
            checked=self._is_frozen,
        )
        yield Action(
            "thaw",
            "Tha&w All Warps",
            partial(self.debugging.freeze, frozenset()),
            why_not=self._obstacles.no_thaw,
        )

    def _previous_and_next(
        self, unit: str, move: Callable[[Debugger, int], Position], previous_shortcut: str, next_shortcut: str
    ) -> Iterator[Action]:
        """Yields the two actions that move the focus by one lane, warp or block."""
        yield Action(
            f"previous-{unit}",
            f"Previous {unit.title()}",
            partial(self.debugging.turn, move, -1),
            shortcut=previous_shortcut,
            icon="previous",
            why_not=self._obstacles.no_warp,
        )
        yield Action(
            f"next-{unit}",
            f"Next {unit.title()}",
            partial(self.debugging.turn, move, 1),
            shortcut=next_shortcut,
            icon="next",
            why_not=self._obstacles.no_warp,
        )

    def _breakpoint_actions(self) -> Iterator[Action]:
        yield Action(
            "breakpoint",
            "Toggle &Breakpoint",
            self._toggle_breakpoint,
            shortcut="F9",
            why_not=self._obstacles.no_source,
        )
        yield Action(
            "condition",
            "Breakpoint &with a Condition…",
            self._ask_condition,
            shortcut="Shift+F9",
            why_not=self._obstacles.no_source,
        )
        yield Action(
            "every-launch",
            "Stop at Every &Launch",
            self.debugging.switch_launches,
            checked=lambda: self.debugging.plan.at_every_launch,
        )

    def _start_or_continue(self) -> None:
        if not self.debugging.is_off:
            self.debugging.go(Move.CONTINUE)
        elif target := self.launching.usual:
            self.debug(target)

    def _debug_kernel(self) -> None:
        view = self._views.active
        assert view
        assert view.subject
        assert view.entry.session.settings
        names = shown_names(view.subject.trace, view.subject.style)
        full_name = next(full for full, shown in names.items() if shown == self._views.chosen_kernel)
        settings = view.entry.file.placed(view.entry.session.settings)
        self.debug(Target(settings), full_name)

    def _debug_source(self) -> None:
        if page := self._sources.current:
            self.debug(Target(settings=None, source=page.unit.path, project_settings=self._workspace.placed_settings))

    def _check(self, tool: Tool) -> None:
        def start(command: Command) -> None:
            self._clear_output()
            self.panes.show("check")
            self.panes.check.run(command, tool)

        if target := self.launching.usual:
            self.launching.prepare_check(target, start)

    def _is_checking(self) -> bool:
        return self._panes is not None and self._panes.check.is_running

    def _clear_output(self) -> None:
        self._output.show_output("", "The program has written nothing yet.")

    def _make_panes(self) -> DebugDocks:
        if not self._panes:
            self._panes = DebugDocks(
                standing=self._docks,
                debugging=self.debugging,
                sources=self._sources,
                actions=self._actions,
                tasks=self._tasks,
                preferences=self._preferences,
            )
        return self._panes

    def _show_pane(self, key: str) -> None:
        self.panes.show(key)

    def _ask_for_thread(self) -> None:
        self.panes.toolbar.coordinates.setFocus()
        self.panes.toolbar.coordinates.selectAll()

    def _is_frozen(self) -> bool:
        focus = self.debugging.focus
        return focus is not None and focus.warp_key in self.debugging.frozen

    def _freeze_or_thaw(self) -> None:
        if focus := self.debugging.focus:
            self.debugging.freeze(self.debugging.frozen.symmetric_difference({focus.warp_key}))

    def _toggle_breakpoint(self) -> None:
        if page := self._sources.current:
            self._marks.toggle(page, page.editor.line)

    def _ask_condition(self) -> None:
        page = self._sources.current
        if not page:
            return
        if point := self._marks.breakpoint_at(page, page.editor.line):
            ask_condition(self._docks.window, self.debugging, point)

    def _on_change(self) -> None:
        """Refreshes the notices and the actions, if what they depend on has changed. The lane does not count."""
        debugging = self.debugging
        circumstances = (
            debugging.state,
            debugging.focus is None,
            debugging.frozen,
            debugging.radix,
            debugging.counts_allocations,
            debugging.plan.at_every_launch,
            self._is_frozen(),
            self.why_busy,
        )
        if circumstances != self._last_circumstances:
            self._last_circumstances = circumstances
            self._notices.refresh()
            self.changed.emit()

    def _on_stop(self, stop: Stop) -> None:
        """Brings up the output when the program has ended, and the disassembly when it stops without a source line."""
        place = self.debugging.place
        has_exited = not stop.position
        if has_exited:
            self._docks.output.show()
            self._docks.output.raise_()
        elif place and not place.line:
            self.panes.show("disassembly")
