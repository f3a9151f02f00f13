"""What the Debug menu does."""

from collections.abc import Iterator
from functools import cached_property, partial

from PySide6.QtCore import QObject, Signal

from cudaprof.analysis.events.labels import shown_names
from cudaprof.collector.command import Command
from cudaprof.debugger import moves
from cudaprof.debugger.debugger import NOT_ON_GPU
from cudaprof.debugger.radix import Radix
from cudaprof.debugger.running import Move, Stop
from cudaprof.debugger.sanitizer import Tool
from cudaprof.errors import CudaprofError, explain
from cudaprof.gui.debug.breakpoints_pane import ask_condition
from cudaprof.gui.debug.debugging import Debugging, State
from cudaprof.gui.debug.docks import TITLES, DebugDocks
from cudaprof.gui.debug.launching import Launching, Target
from cudaprof.gui.debug.notices import notices
from cudaprof.gui.debug.source_marks import SourceMarks
from cudaprof.gui.editor.commands import NO_SOURCE
from cudaprof.gui.editor.pages import SourcePages
from cudaprof.gui.panes.banners import Banners, Severity
from cudaprof.gui.panes.docks import Docks
from cudaprof.gui.panes.output_pane import OutputPane
from cudaprof.gui.recording.commands import ProfileCommands
from cudaprof.gui.session.area import SessionViews
from cudaprof.gui.state.actions import Action, Actions
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.state.workspace import Workspace

STEPS = {
    "step-over": ("Step &Over", Move.OVER, "F10"),
    "step-into": ("Step &Into", Move.INTO, "F11"),
    "step-out": ("Step O&ut", Move.OUT, "Shift+F11"),
    "over-instruction": ("Step over an I&nstruction", Move.OVER_INSTRUCTION, "Ctrl+F10"),
    "into-instruction": ("Step into an Inst&ruction", Move.INTO_INSTRUCTION, "Ctrl+F11"),
}
_MOVES = {
    "lane": (moves.next_lane, "Alt+Up", "Alt+Down"),
    "warp": (moves.next_warp, "Alt+PgUp", "Alt+PgDown"),
    "block": (moves.next_block, "Alt+Shift+PgUp", "Alt+Shift+PgDown"),
}
_CHECKS = {
    Tool.MEMCHECK: "Check &Memory",
    Tool.RACECHECK: "Check for &Races",
    Tool.INITCHECK: "Check for &Uninitialised Reads",
}
_NOTHING_TO_RUN = "Name a program in Profile > Session Settings, or open a .cu file."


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
        self._banners = banners
        self._actions = actions
        self._views = views
        self._sources = sources
        self._profile = profile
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
        self._marks = SourceMarks(self.debugging, self._sources)
        self._notices: list[str] = []
        self._state: object = None
        self.debugging.began.connect(lambda: self.panes)
        self.debugging.changed.connect(self._on_change)
        self.debugging.stopped.connect(self._on_stop)
        self.debugging.output_arrived.connect(self._output.add_output)

    @cached_property
    def panes(self) -> DebugDocks:
        return DebugDocks(self._docks, self.debugging, self._sources, self._actions, self._tasks, self._preferences)

    @property
    def why_busy(self) -> str:
        if self.debugging.state is not State.OFF or self.launching.is_busy:
            return "A program is being debugged."
        return "The memory check is running." if "panes" in vars(self) and self.panes.check.is_running else ""

    def _why_no_start(self) -> str:
        return self.why_busy or "A recording is running." * self._profile.recorder.running

    def _why_no_usual(self) -> str:
        return self._why_no_start() or ("" if self.launching.usual else _NOTHING_TO_RUN)

    def _why_not_stopped(self) -> str:
        return {State.OFF: "No program is being debugged.", State.RUNNING: "The program is running."}.get(
            self.debugging.state, ""
        )

    def _why_no_warp(self) -> str:
        position = self.debugging.position
        return self._why_not_stopped() or ("" if position and position.focus else NOT_ON_GPU)

    def _why_no_source(self) -> str:
        return "" if self._sources.current else NO_SOURCE

    def actions(self) -> Iterator[Action]:
        yield from self._running_actions()
        yield from self._focus_actions()
        yield from self._breakpoint_actions()
        for tool, title in _CHECKS.items():
            yield Action(tool, title, partial(self._check, tool), why_not=self._why_no_usual)
        for key, title in TITLES.items():
            yield Action(f"pane.{key}", title, partial(lambda key: self.panes.show(key), key))

    def _running_actions(self) -> Iterator[Action]:
        debugging = self.debugging

        def is_off() -> bool:
            return debugging.state is State.OFF

        yield Action(
            "debug",
            "&Start Debugging",
            lambda: self.debug(self.launching.usual) if is_off() else debugging.go(Move.CONTINUE),
            "F6",
            "continue",
            lambda: self._why_no_usual() if is_off() else self._why_not_stopped(),
            title_now=lambda: "&Start Debugging" if is_off() else "&Continue",
        )
        yield Action("debug-kernel", "Debug This &Kernel", self._debug_kernel, "Ctrl+D", why_not=self._why_no_kernel)
        yield Action(
            "debug-source",
            "Build with -&G and Debug",
            self._debug_source,
            "Ctrl+Shift+F6",
            why_not=lambda: self._why_no_source() or self._why_no_start(),
        )
        yield Action(
            "pause",
            "&Pause",
            debugging.pause,
            "Ctrl+F6",
            "pause",
            lambda: "The program is not running." * (debugging.state is not State.RUNNING),
        )
        yield Action(
            "end-debugging",
            "&End Debugging",
            debugging.end,
            "Shift+F6",
            "stop",
            lambda: self._why_not_stopped() * is_off(),
        )
        for key, (title, move, keys) in STEPS.items():
            yield Action(
                key, title, partial(debugging.go, move), keys, key * key.startswith("step"), self._why_not_stopped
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
            "Ctrl+H",
            checked=lambda: debugging.radix is Radix.HEXADECIMAL,
        )

    def _focus_actions(self) -> Iterator[Action]:
        debugging = self.debugging
        for unit, (move, *keys) in _MOVES.items():
            for word, step, key in zip(("previous", "next"), (-1, 1), keys, strict=True):
                run = partial(debugging.turn, move, step)
                yield Action(f"{word}-{unit}", f"{word} {unit}".title(), run, key, word, self._why_no_warp)
        yield Action("to-thread", "Go to &Thread", self._ask_for_thread, "Ctrl+J", why_not=self._why_not_stopped)
        yield Action(
            "freeze", "&Freeze This Warp", self._freeze, "Ctrl+Shift+F", "freeze", self._why_no_warp, self._is_frozen
        )
        yield Action(
            "thaw",
            "Tha&w All Warps",
            partial(debugging.freeze, frozenset()),
            why_not=lambda: self._why_not_stopped() or "No warp is frozen." * (not debugging.frozen),
        )

    def _breakpoint_actions(self) -> Iterator[Action]:
        debugging = self.debugging
        yield Action("breakpoint", "Toggle &Breakpoint", self._toggle_breakpoint, "F9", why_not=self._why_no_source)
        yield Action(
            "condition", "Breakpoint &with a Condition…", self._ask_condition, "Shift+F9", why_not=self._why_no_source
        )
        yield Action(
            "every-launch",
            "Stop at Every &Launch",
            debugging.switch_launches,
            checked=lambda: debugging.plan.at_every_launch,
        )

    def debug(self, target: Target | None, kernel: str | None = None) -> None:
        """Without a breakpoint, it stops in the first kernel."""

        def start(command: Command) -> None:
            plan = self.debugging.plan
            has_stops = plan.at_every_launch or any(each.enabled for each in plan.breakpoints)
            self._begin_output()
            try:
                self.debugging.start(command, kernel or (None if has_stops else ""))
            except (CudaprofError, OSError) as error:
                self._tasks.failed.emit(explain(error))

        if target:
            self.launching.prepare(target, start, kernel)

    def _begin_output(self) -> None:
        self._output.show_output("", "The program has written nothing yet.")

    def _why_no_kernel(self) -> str:
        view = self._views.active
        if not view or not self._views.chosen_kernel:
            return "Choose a kernel first."
        return self._why_no_start() or "An imported session has no program." * (not view.entry.session.settings)

    def _debug_kernel(self) -> None:
        view = self._views.active
        assert view
        assert view.subject
        assert view.entry.session.settings
        names = shown_names(view.subject.trace, view.subject.style).items()
        kernel = next(full for full, shown in names if shown == self._views.chosen_kernel)
        self.debug(Target(view.entry.file.placed(view.entry.session.settings)), kernel)

    def _debug_source(self) -> None:
        if page := self._sources.current:
            self.debug(Target(None, page.unit.path, self._workspace.placed_settings))

    def _check(self, tool: Tool) -> None:
        def start(command: Command) -> None:
            self._begin_output()
            self.panes.show("check")
            self.panes.check.run(command, tool)

        if target := self.launching.usual:
            self.launching.prepare(target, start, needs_lines=False)

    def _ask_for_thread(self) -> None:
        self.panes.toolbar.coordinates.setFocus()
        self.panes.toolbar.coordinates.selectAll()

    def _is_frozen(self) -> bool:
        position = self.debugging.position
        return bool(position and position.focus and position.focus.warp_key in self.debugging.frozen)

    def _freeze(self) -> None:
        if (position := self.debugging.position) and position.focus:
            self.debugging.freeze(self.debugging.frozen ^ {position.focus.warp_key})

    def _toggle_breakpoint(self) -> None:
        if page := self._sources.current:
            self._marks.toggle(page, page.editor.line)

    def _ask_condition(self) -> None:
        if (page := self._sources.current) and (chosen := self._marks.at(page, page.editor.line)):
            ask_condition(self._docks.window, self.debugging, chosen)

    def _on_change(self) -> None:
        """Not for every lane, which changes no action."""
        debugging = self.debugging
        switches = debugging.radix, debugging.counts_allocations, debugging.plan.at_every_launch, self._is_frozen()
        state = debugging.state, self._why_no_warp(), debugging.frozen, self.why_busy, switches
        if state != self._state:
            self._state = state
            if debugging.state is not State.RUNNING or not debugging.stop:
                self._say(list(notices(debugging)))
            self.changed.emit()

    def _on_stop(self, stop: Stop) -> None:
        place = self.debugging.place
        if not stop.position:
            self._docks.output.show()
            self._docks.output.raise_()
        elif place and not place.line:
            self.panes.show("disassembly")

    def _say(self, said: list[tuple[str, Severity]]) -> None:
        """Each once, until it no longer holds. So one that is dismissed stays away."""
        for text in set(self._notices) - dict(said).keys():
            self._banners.withdraw(text)
        for text, severity in said:
            if text not in self._notices:
                self._banners.add(text, severity)
        self._notices = [text for text, _ in said]

    def shut_down(self) -> None:
        self.debugging.end()
        if "panes" in vars(self):
            self.panes.hide_all()
