"""What the Frame menu does, and what the debugger's keys mean in a frame."""

from collections.abc import Callable, Iterator
from dataclasses import replace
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

NO_FRAME = "Open a captured frame's Frame view first."
_IN_SHADER_BAR = ("debug", "end-debugging", "step-over", "step-into", "step-out", "hexadecimal")
# What it does, and why it cannot.
Meaning = tuple[Callable[[FramePane], object], Callable[[FramePane], str]]


def _why_no_step(pane: FramePane) -> str:
    return "The shader has ended." * pane.shader.has_ended


def _going(move: Move) -> Meaning:
    return lambda pane: pane.shader.go(move), _why_no_step


def _turning(step: int) -> Meaning:
    return lambda pane: pane.shader.turn(step), partial(FramePane.why_no_neighbour, step=step)


_IN_SHADER: dict[str, Meaning] = {
    "debug": _going(Move.CONTINUE),
    **{key: _going(move) for key, (_, move, _) in STEPS.items()},
    "end-debugging": (lambda pane: pane.shader.end(), lambda _: ""),
    "breakpoint": (lambda pane: pane.shader.toggle_breakpoint(pane.shader.editor.line), lambda _: ""),
    "previous-lane": _turning(-1),
    "next-lane": _turning(1),
}
_IN_PICTURE: dict[str, Meaning] = {
    "zoom-in": (lambda pane: pane.scrubber.view.zoom(1), lambda _: ""),
    "zoom-out": (lambda pane: pane.scrubber.view.zoom(-1), lambda _: ""),
    "zoom-all": (lambda pane: pane.scrubber.view.fit(), lambda _: ""),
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
        self._number = 5
        self._views.changed.connect(self._supply)
        self._debugging.changed.connect(self._supply)

    @property
    def _pane(self) -> FramePane | None:
        view = self._views.in_front
        pane = view.pane if view else None
        return pane if isinstance(pane, FramePane) and pane.ready else None

    def _supply(self) -> None:
        for pane in self._views.findChildren(FramePane):
            pane.set_radix(self._debugging.radix)
            pane.shader.offer([self._actions[key] for key in _IN_SHADER_BAR])

    def _on_pane(self, key: str, title: str, keys: str, meaning: Meaning) -> Action:
        run, why_not = meaning
        return Action(
            key,
            title,
            lambda: self._pane and run(self._pane),
            keys,
            "",
            lambda: why_not(self._pane) if self._pane else NO_FRAME,
        )

    def actions(self) -> Iterator[Action]:
        recorder = self._profile.recorder
        yield Action("capture", "Capture Frame &Number…", self._capture_number, why_not=self._why_no_capture)
        yield Action(
            "capture-next",
            "&Run to Capture a Frame",
            lambda: recorder.capture_frame() if recorder.awaits_capture else self._capture(NEXT_FRAME),
            "F12",
            why_not=lambda: "" if recorder.awaits_capture else self._why_no_capture(),
            title_now=lambda: "&Capture Next Frame" if recorder.awaits_capture else "&Run to Capture a Frame",
        )
        for word, keys, by in (("Previous", "[", -1), ("Next", "]", 1)):
            yield self._on_pane(
                f"{word.lower()}-draw", f"{word} Draw", keys, (partial(FramePane.step, by=by), lambda _: "")
            )
        yield self._on_pane("debug-pixel", "Debug This &Pixel", "", (FramePane.debug_pixel, lambda p: p.why_no_pixel))
        yield self._on_pane(
            "debug-vertex", "Debug This &Vertex", "", (FramePane.debug_vertex, lambda p: p.why_no_vertex)
        )

    def also_for_frames(self, action: Action) -> Action:
        """Gives an action of the other menus its meaning for a picture or a shader, while one is shown."""
        if not (meaning := (_IN_SHADER | _IN_PICTURE).get(action.id)):
            return action
        (run, why_not), usual_title = meaning, action.title_now

        def pane() -> FramePane | None:
            return own if (own := self._pane) and (action.id in _IN_PICTURE or own.shader.run) else None

        return replace(
            action,
            run=lambda: run(own) if (own := pane()) else action.run(),
            why_not=lambda: why_not(own) if (own := pane()) else action.why_not(),
            title_now=(lambda: "&Continue" if pane() else usual_title()) if usual_title else None,
        )

    def _why_no_capture(self) -> str:
        settings = self._workspace.settings
        if not settings:
            return "Name a program in Profile > Session Settings first."
        return self._profile.why_busy or "A frame is captured only on this machine." * bool(settings.host)

    def _capture_number(self) -> None:
        if (
            number := questions.ask_number(
                self._views.window(), "Capture a Frame", "Frame, counted from 0:", self._number
            )
        ) is not None:
            self._number = number
            self._capture(number)

    def _capture(self, frame: int) -> None:
        if settings := self._workspace.settings:
            self._profile.record_in_project(replace(settings, frame=frame, repeats=1, counting=None))
