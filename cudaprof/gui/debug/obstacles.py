"""Why an action of the Debug menu is disabled."""

from collections.abc import Callable

from cudaprof.debugger.debugger import NOT_ON_GPU
from cudaprof.gui.debug.debugging import Debugging, State
from cudaprof.gui.debug.launching import Launching
from cudaprof.gui.editor.pages import NO_SOURCE, SourcePages
from cudaprof.gui.recording.commands import ProfileCommands
from cudaprof.gui.session.area import SessionViews

_NOTHING_TO_RUN = "Name a program in Profile > Session Settings, or open a .cu file."


class Obstacles:
    """Each method returns what keeps an action from running, in words for the user, or "" if nothing does."""

    def __init__(
        self,
        *,
        debugging: Debugging,
        launching: Launching,
        views: SessionViews,
        sources: SourcePages,
        profile: ProfileCommands,
        is_checking: Callable[[], bool],
    ) -> None:
        self._debugging = debugging
        self._launching = launching
        self._views = views
        self._sources = sources
        self._profile = profile
        self._is_checking = is_checking

    def busy(self) -> str:
        if not self._debugging.is_off or self._launching.is_busy:
            return "A program is being debugged."
        return "The memory check is running." if self._is_checking() else ""

    def no_start(self) -> str:
        if reason := self.busy():
            return reason
        return "A recording is running." if self._profile.recorder.running else ""

    def no_usual_start(self) -> str:
        """For starting the usual target, which is what runs unless the user names something else."""
        if reason := self.no_start():
            return reason
        return "" if self._launching.usual else _NOTHING_TO_RUN

    def no_start_or_continue(self) -> str:
        if self._debugging.is_off:
            return self.no_usual_start()
        return self.not_stopped()

    def no_source(self) -> str:
        return "" if self._sources.current else NO_SOURCE

    def no_build(self) -> str:
        return self._sources.why_no_nvcc() or self.no_start()

    def no_kernel(self) -> str:
        view = self._views.active
        if not view or not self._views.chosen_kernel:
            return "Choose a kernel first."
        if reason := self.no_start():
            return reason
        return "" if view.entry.session.settings else "An imported session has no program."

    def not_debugging(self) -> str:
        return "No program is being debugged." if self._debugging.is_off else ""

    def not_running(self) -> str:
        return "" if self._debugging.state is State.RUNNING else "The program is not running."

    def not_stopped(self) -> str:
        if self._debugging.state is State.RUNNING:
            return "The program is running."
        return self.not_debugging()

    def no_warp(self) -> str:
        if reason := self.not_stopped():
            return reason
        return "" if self._debugging.focus else NOT_ON_GPU

    def no_thaw(self) -> str:
        if reason := self.not_stopped():
            return reason
        return "" if self._debugging.frozen else "No warp is frozen."
