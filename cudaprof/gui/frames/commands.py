"""What the Frame menu does, and what the debugger's keys mean in a frame."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from cudaprof.collector.settings import NEXT_FRAME
from cudaprof.debugger.running import Move
from cudaprof.gui.debug.commands import STEPS
from cudaprof.gui.dialogs import questions
from cudaprof.gui.frames.pane import FramePane
from cudaprof.gui.shell.actions import Action

if TYPE_CHECKING:
    from cudaprof.gui.shell.window import Window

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
    def __init__(self, window: "Window") -> None:
        self._window, self._number = window, 5
        window.views.changed.connect(self._supply)
        window.debug.debugging.changed.connect(self._supply)

    @property
    def _pane(self) -> FramePane | None:
        window = self._window
        pane = window.view.pane if window.view and window.pages.currentWidget() is window.views else None
        return pane if isinstance(pane, FramePane) and pane.ready else None

    def _supply(self) -> None:
        window = self._window
        for pane in window.views.findChildren(FramePane):
            pane.set_radix(window.debug.debugging.radix)
            pane.shader.offer([window.actions_by_id[key] for key in _IN_SHADER_BAR])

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
        recorder = self._window.profile.recorder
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
        settings = self._window.workspace.settings
        if not settings:
            return "Name a program in Profile > Session Settings first."
        return self._window.profile.why_busy or "A frame is captured only on this machine." * bool(settings.host)

    def _capture_number(self) -> None:
        if (
            number := questions.ask_number(self._window, "Capture a Frame", "Frame, counted from 0:", self._number)
        ) is not None:
            self._number = number
            self._capture(number)

    def _capture(self, frame: int) -> None:
        window = self._window

        def start() -> None:
            if settings := window.workspace.settings:
                window.profile.record(replace(settings, frame=frame, repeats=1, counting=None))

        window.commands.with_project(start)
