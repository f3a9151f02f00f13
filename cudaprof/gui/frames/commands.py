"""What the Frame menu does, and what the debugging and zooming actions do in a captured graphics frame."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from cudaprof.collector.settings import NEXT_FRAME
from cudaprof.debugger.running import Move
from cudaprof.gui.debug.commands import STEPS
from cudaprof.gui.debug.debugging import Debugging
from cudaprof.gui.dialogs import questions
from cudaprof.gui.frames.pane import FramePane
from cudaprof.gui.recording.commands import ProfileCommands
from cudaprof.gui.session.area import SessionViews
from cudaprof.gui.state.actions import Action, Actions
from cudaprof.gui.state.workspace import Workspace

_NO_FRAME = "Open a captured frame's Frame view first."
_RUN_TO_CAPTURE = "&Run to Capture a Frame"
_FIRST_SUGGESTED_FRAME = 5
_IN_SHADER_TOOLBAR = ("debug", "end-debugging", "step-over", "step-into", "step-out", "hexadecimal")


@dataclass(frozen=True)
class _Meaning:
    """What an action does in a frame's pane. `why_not` returns why it is disabled, or "" if it is enabled."""

    run: Callable[[FramePane], object]
    why_not: Callable[[FramePane], str] = lambda _: ""
    title: str = ""  # In place of the action's own.


def _shader_move(move: Move, title: str = "") -> _Meaning:
    return _Meaning(
        run=lambda pane: pane.shader.go(move),
        why_not=lambda pane: "The shader has ended." if pane.shader.has_ended else "",
        title=title,
    )


def _to_neighbour(offset: int) -> _Meaning:
    """Returns the meaning of debugging the pixel or vertex at this offset from the one being debugged."""
    return _Meaning(run=lambda pane: pane.shader.turn(offset), why_not=lambda pane: pane.why_no_neighbour(offset))


# These two tables give other menus' actions, by their ids, a meaning in a frame.
_WHILE_SHADER_IS_DEBUGGED = {
    "debug": _shader_move(Move.CONTINUE, title="&Continue"),
    **{action_id: _shader_move(step.move) for action_id, step in STEPS.items()},
    "end-debugging": _Meaning(lambda pane: pane.shader.end()),
    "breakpoint": _Meaning(lambda pane: pane.shader.toggle_breakpoint(pane.shader.editor.line)),
    "previous-lane": _to_neighbour(-1),
    "next-lane": _to_neighbour(1),
}
_WHILE_FRAME_IS_SHOWN = {
    "zoom-in": _Meaning(lambda pane: pane.scrubber.view.zoom(1)),
    "zoom-out": _Meaning(lambda pane: pane.scrubber.view.zoom(-1)),
    "zoom-all": _Meaning(lambda pane: pane.scrubber.view.fit()),
}


class FrameCommands:
    def __init__(
        self,
        views: SessionViews,
        debugging: Debugging,
        profile: ProfileCommands,
        workspace: Workspace,
        actions: Actions,
    ) -> None:
        self._views = views
        self._debugging = debugging
        self._profile = profile
        self._workspace = workspace
        self._actions = actions
        self._suggested_frame = _FIRST_SUGGESTED_FRAME
        views.changed.connect(self._update_panes)
        debugging.changed.connect(self._update_panes)

    def actions(self) -> Iterator[Action]:
        recorder = self._profile.recorder
        yield Action("capture", "Capture Frame &Number…", self._capture_number, why_not=self._why_no_capture)
        yield Action(
            "capture-next",
            _RUN_TO_CAPTURE,
            self._run_or_capture_next,
            shortcut="F12",
            why_not=lambda: "" if recorder.awaits_capture else self._why_no_capture(),
            title_now=lambda: "&Capture Next Frame" if recorder.awaits_capture else _RUN_TO_CAPTURE,
        )
        yield self._pane_action("previous-draw", "Previous Draw", _Meaning(partial(FramePane.step, by=-1)), "[")
        yield self._pane_action("next-draw", "Next Draw", _Meaning(partial(FramePane.step, by=1)), "]")
        debug_pixel = _Meaning(FramePane.debug_pixel, FramePane.why_no_pixel)
        yield self._pane_action("debug-pixel", "Debug This &Pixel", debug_pixel)
        debug_vertex = _Meaning(FramePane.debug_vertex, FramePane.why_no_vertex)
        yield self._pane_action("debug-vertex", "Debug This &Vertex", debug_vertex)

    def also_for_frames(self, action: Action) -> Action:
        """Returns another menu's action, redirected to a frame's pane if either table above lists it."""
        if action.id in _WHILE_FRAME_IS_SHOWN:
            return _redirected(action, _WHILE_FRAME_IS_SHOWN[action.id], self._shown_pane)
        if action.id in _WHILE_SHADER_IS_DEBUGGED:
            return _redirected(action, _WHILE_SHADER_IS_DEBUGGED[action.id], self._pane_with_shader)
        return action

    def _pane_action(self, action_id: str, title: str, meaning: _Meaning, shortcut: str = "") -> Action:
        without_frame = Action(action_id, title, lambda: None, shortcut=shortcut, why_not=lambda: _NO_FRAME)
        return _redirected(without_frame, meaning, self._shown_pane)

    def _shown_pane(self) -> FramePane | None:
        view = self._views.in_front
        if view and isinstance(view.pane, FramePane) and view.pane.ready:
            return view.pane
        return None

    def _pane_with_shader(self) -> FramePane | None:
        pane = self._shown_pane()
        return pane if pane and pane.shader.run else None

    def _update_panes(self) -> None:
        """Gives every frame's pane the debugger's radix, and the actions for its shader's toolbar."""
        for view in self._views.open_views:
            for pane in view.panes.values():
                if isinstance(pane, FramePane):
                    pane.set_radix(self._debugging.radix)
                    pane.shader.fill_toolbar([self._actions[action_id] for action_id in _IN_SHADER_TOOLBAR])

    def _why_no_capture(self) -> str:
        settings = self._workspace.settings
        if not settings:
            return "Name a program in Profile > Session Settings first."
        if self._profile.why_busy:
            return self._profile.why_busy
        return "A frame is captured only on this machine." if settings.host else ""

    def _run_or_capture_next(self) -> None:
        if self._profile.recorder.awaits_capture:
            self._profile.recorder.capture_frame()
        else:
            self._capture(NEXT_FRAME)

    def _capture_number(self) -> None:
        window = self._views.window()
        frame = questions.ask_number(window, "Capture a Frame", "Frame, counted from 0:", self._suggested_frame)
        if frame is not None:
            self._suggested_frame = frame
            self._capture(frame)

    def _capture(self, frame: int) -> None:
        if settings := self._workspace.settings:
            self._profile.record_in_project(replace(settings, frame=frame, repeats=1, counting=None))


def _redirected(action: Action, meaning: _Meaning, find_pane: Callable[[], FramePane | None]) -> Action:
    """Returns an action that has `meaning` whenever `find_pane` gives a pane, and else behaves like `action`."""

    def run() -> None:
        if pane := find_pane():
            meaning.run(pane)
        else:
            action.run()

    def why_not() -> str:
        pane = find_pane()
        return meaning.why_not(pane) if pane else action.why_not()

    def title_now() -> str:
        if find_pane():
            return meaning.title
        return action.title_now() if action.title_now else action.title

    changing_title = title_now if meaning.title else action.title_now
    return replace(action, run=run, why_not=why_not, title_now=changing_title)
