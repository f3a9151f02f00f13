"""Decides what is to be debugged or checked, and builds it with -G if the user wants that.

A check is a run under compute-sanitizer.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from cudaprof.collector.command import Command
from cudaprof.collector.settings import Settings
from cudaprof.compiler.compiling import UNOPTIMISED
from cudaprof.debugger.debug_info import HOW_TO_BUILD
from cudaprof.gui.debug.building import Inspection, agreed_command, build_for_debugging, inspect_program
from cudaprof.gui.debug.debugging import Debugging
from cudaprof.gui.dialogs import questions
from cudaprof.gui.editor.build_plan import BuildPlan
from cudaprof.gui.editor.pages import SourcePages
from cudaprof.gui.panes.banners import Banners, Severity
from cudaprof.gui.recording.commands import ProfileCommands
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.tasks import CANCELLED, Tasks
from cudaprof.gui.state.workspace import Workspace
from cudaprof.project.consent import Request
from cudaprof.system.progress import Progress
from cudaprof.system.remote.sources import shown_path

T = TypeVar("T")
OnReady = Callable[[Command], object]

_LOOKING = "Looking at the program"
_BUILD = "Build with -G"
_DEBUG_ANYWAY = "Debug Anyway"


@dataclass(frozen=True)
class Target:
    """What is to be run: the program that `settings` name, or a `source` that is built first.

    With both, the newly built program runs in place of the program in `settings`.
    With only a source, `project_settings` say where the source is built.
    """

    settings: Settings | None
    source: Path | None = None
    project_settings: Settings | None = None


class Launching(QObject):
    """Turns a target into a command, with the user's agreement. `changed` is emitted when `is_busy` changes."""

    changed = Signal()

    def __init__(
        self,
        window: QWidget,
        *,
        debugging: Debugging,
        sources: SourcePages,
        profile: ProfileCommands,
        tasks: Tasks,
        workspace: Workspace,
        preferences: Preferences,
        banners: Banners,
    ) -> None:
        super().__init__(window)
        self._window = window
        self._debugging = debugging
        self._sources = sources
        self._profile = profile
        self._tasks = tasks
        self._workspace = workspace
        self._preferences = preferences
        self._banners = banners
        self._last_target: Target | None = None
        self._project_of_last_target: object = None
        self.is_busy = False

    @property
    def usual(self) -> Target | None:
        """What is run unless the user names something else.

        In order of preference: the last target, unless the project or its settings have changed since;
        the program in the project's settings; the source in view.
        """
        if self._last_target and self._project_of_last_target == self._project_and_settings:
            return self._last_target
        if settings := self._workspace.placed_settings:
            return Target(settings)
        page = self._sources.current
        if page and page.unit.for_nvcc:
            return Target(settings=None, source=page.unit.path)
        return None

    def prepare_debugging(self, target: Target, on_ready: OnReady, kernel: str | None = None) -> None:
        """Calls `on_ready` later with the command to debug, unless the user declines or a step fails.

        For a program without debug information, the user is offered a build, and `kernel` helps to find the source.
        """
        request = replace(self._request(target), plan=self._debugging.plan)
        if not self._accept(target, "Debug this program?", request):
            return
        if target.source:
            self._build(target, target.source, on_ready)
        else:
            assert target.settings
            open_files = [page.unit.path for page in self._sources.pages if page.unit.for_nvcc]
            inspect = partial(inspect_program, target.settings, kernel, open_files)
            self._start_task(_LOOKING, inspect, partial(self._on_inspected, target, on_ready))

    def prepare_check(self, target: Target, on_ready: OnReady) -> None:
        """Calls `on_ready` later, unless the user declines or a step fails. A check needs no debug information."""
        if not self._accept(target, "Check this program?", self._request(target)):
            return
        if target.source:
            self._build(target, target.source, on_ready)
        else:
            settings = target.settings
            assert settings
            self._start_task(_LOOKING, lambda _: agreed_command(settings), on_ready)

    @property
    def _project_and_settings(self) -> object:
        return self._workspace.file, self._workspace.settings

    def _request(self, target: Target) -> Request:
        """Returns what the user must agree to, for a target to run."""
        if target.source and not target.settings:
            plan = BuildPlan.of(target.source, self._preferences)
            return plan.request(target.source, target.project_settings, UNOPTIMISED)
        return Request(target.settings)

    def _accept(self, target: Target, question: str, request: Request) -> bool:
        """Returns whether the user agrees to run a target, which then becomes the `usual` target."""
        self._banners.clear(Severity.ERROR)
        if not self._profile.may_run(question, request):
            return False
        self._last_target = target
        self._project_of_last_target = self._project_and_settings
        return True

    def _build(self, target: Target, source: Path, on_ready: OnReady) -> None:
        plan = BuildPlan.of(source, self._preferences)
        for page in self._sources.unsaved:
            if not self._sources.save(page):
                return
        build = partial(build_for_debugging, source, plan, target.settings, target.project_settings)
        self._start_task(f"Building {source.name}", build, on_ready)

    def _on_inspected(self, target: Target, on_ready: OnReady, inspection: Inspection) -> None:
        if not inspection.lacks_debug_info:
            on_ready(inspection.command)
            return
        source = self._first_buildable(inspection.sources)
        choice = self._ask_about_building(inspection.command.executable, source)
        if choice == _BUILD:
            self.prepare_debugging(replace(target, source=source), on_ready)
        elif choice == _DEBUG_ANYWAY:
            on_ready(inspection.command)

    def _first_buildable(self, sources: tuple[Path, ...]) -> Path | None:
        """Returns the first source without a build command of the user's own. -G cannot be added to such a command."""
        for source in sources:
            if not BuildPlan.of(source, self._preferences).command:
                return source
        return None

    def _ask_about_building(self, program: Path, source: Path | None) -> str | None:
        if source:
            remedy = f"cudaprof can build {shown_path(source)} into a program of its own."
            choices = [_BUILD, _DEBUG_ANYWAY]
        else:
            remedy = HOW_TO_BUILD
            choices = [_DEBUG_ANYWAY]
        return questions.choose(
            self._window,
            f"{program.name} has no debug information for its kernels.",
            f"Without it they have no variables, and no lines unless it was built with -lineinfo. {remedy}",
            *choices,
        )

    def _start_task(self, doing: str, work: Callable[[Progress], T], then: Callable[[T], object]) -> None:
        def on_done(result: T) -> None:
            self.is_busy = False
            then(result)
            self.changed.emit()

        def give_up() -> None:
            self.is_busy = False
            self._last_target = None
            self.changed.emit()

        def on_failure(why: str) -> None:
            self._tasks.failed.emit(why)
            give_up()

        def on_cancel() -> None:
            self._tasks.said.emit(CANCELLED)
            give_up()

        self.is_busy = True
        self._tasks.start(self, doing, work, on_done, on_failure, on_cancel=on_cancel)
        self.changed.emit()
