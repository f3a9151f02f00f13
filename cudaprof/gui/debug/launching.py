"""Decides what is to be debugged or checked, and builds it with -G if the user wants that."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from cudaprof.collector.command import Command, plain_command
from cudaprof.collector.settings import Settings
from cudaprof.compiler.compiling import UNOPTIMISED, build_program
from cudaprof.compiler.diagnostics import CompileError
from cudaprof.compiler.locating import files_defining
from cudaprof.debugger.debug_info import HOW_TO_BUILD, lacks_debug_info
from cudaprof.debugger.sites import CUDA_GDB, check_host
from cudaprof.errors import CudaprofError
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
from cudaprof.sessions.host_sources import built_on_host, files_on_host, on_this_machine
from cudaprof.system.progress import Progress
from cudaprof.system.remote.sources import shown_path

T = TypeVar("T")
BUILD, ANYWAY = "Build with -G", "Debug Anyway"
Then = Callable[[Command], object]


@dataclass(frozen=True)
class Target:
    """With `source`, that is built first, and runs in the place of the program that `settings` name.

    Without those, the project's settings `beside` say where its sources are.
    """

    settings: Settings | None
    source: Path | None = None
    beside: Settings | None = None


class Launching(QObject):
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
        self.is_busy = False
        self._last: tuple[object, Target] | None = None

    @property
    def _circumstances(self) -> object:
        return self._workspace.file, self._workspace.settings

    @property
    def usual(self) -> Target | None:
        """What was debugged last, until the project or its settings change; else those; else the source in view."""
        workspace, page = self._workspace, self._sources.current
        if self._last and self._last[0] == self._circumstances:
            return self._last[1]
        if settings := workspace.placed_settings:
            return Target(settings)
        return Target(None, page.unit.path) if page else None

    def prepare(self, target: Target, then: Then, kernel: str | None = None, needs_lines: bool = True) -> None:
        """Calls `then` with the command if the user agrees. Only the debugger `needs_lines`, and the breakpoints."""
        self._banners.clear(Severity.ERROR)
        request = self._request(target)
        if needs_lines:
            request = replace(request, plan=self._debugging.plan)
        if not self._profile.may_run("Debug this program?" if needs_lines else "Check this program?", request):
            return
        self._last = self._circumstances, target
        if source := target.source:
            plan = BuildPlan.of(source, self._preferences)
            if all(map(self._sources.save, self._sources.unsaved)):
                self._start(f"Building {source.name}", lambda progress: _built(target, source, plan, progress), then)
            return
        settings, shown = target.settings, [page.unit.path for page in self._sources.pages]
        assert settings

        def look(progress: Progress) -> tuple[Command, list[Path] | None]:
            Request(settings).require()
            command = plain_command(settings)
            if settings.host:
                lacks = needs_lines and check_host(command, CUDA_GDB, progress)
                return command, _host_sources(settings, kernel, shown, progress) if lacks else None
            lacks = needs_lines and lacks_debug_info(command.executable, progress)
            return command, _sources(command, kernel, shown, progress) if lacks else None

        def decide(found: tuple[Command, list[Path] | None]) -> None:
            command, sources = found
            if sources is None:
                then(command)
                return
            sources = [each for each in sources if not BuildPlan.of(each, self._preferences).command]
            remedy = (
                f"cudaprof can build {shown_path(sources[0])} into a program of its own." if sources else HOW_TO_BUILD
            )
            choice = questions.choose(
                self._window,
                f"{command.executable.name} has no debug information for its kernels.",
                f"Without it they have no variables, and no lines unless it was built with -lineinfo. {remedy}",
                *[BUILD] * bool(sources),
                ANYWAY,
            )
            if choice:
                self.prepare(replace(target, source=sources[0]), then) if choice == BUILD else then(command)

        self._start("Looking at the program", look, decide)

    def _request(self, target: Target) -> Request:
        if target.source and not target.settings:
            plan = BuildPlan.of(target.source, self._preferences)
            return plan.request(target.source, target.beside, UNOPTIMISED)
        return Request(target.settings)

    def _start(self, doing: str, work: Callable[[Progress], T], then: Callable[[T], object]) -> None:
        def done(result: T) -> None:
            self.is_busy = False
            then(result)
            self.changed.emit()

        def failed(why: str) -> None:
            self.is_busy, self._last = False, None
            (self._tasks.said if why == CANCELLED else self._tasks.failed).emit(why)
            self.changed.emit()

        self.is_busy = True
        self._tasks.start(self, doing, work, done, failed)
        self.changed.emit()


def _sources(command: Command, kernel: str | None, shown: list[Path], progress: Progress) -> list[Path]:
    """Those that a program may have been built from alone, the likeliest first."""
    program = command.executable
    folders = [command.folder, program.parent, program.parent.parent]
    named = [folder / f"{program.stem}.cu" for folder in folders] + [p for p in shown if p.stem == program.stem]
    defining = files_defining(kernel, folders, program, progress) if kernel else []
    candidates = on_this_machine([*defining, *named, *shown])
    return [path.resolve() for path in candidates if path.suffix == ".cu" and path.is_file()]


def _host_sources(settings: Settings, kernel: str | None, shown: list[Path], progress: Progress) -> list[Path]:
    found = files_on_host(kernel, settings, progress) + [path for path in shown if settings.paths.there(path)]
    return sorted((path for path in found if path.suffix == ".cu"), key=lambda path: path.stem != settings.subject)


def _built(target: Target, source: Path, plan: BuildPlan, progress: Progress) -> Command:
    """Beside the optimised program, which sessions may name."""
    Request(target.settings).require()
    plan.request(source, target.beside).require()
    source = built_on_host(source, target.settings or target.beside, progress)
    program = plan.output_folder(source) / f"{source.stem}-debug"
    try:
        build_program(source, plan.settings(source), UNOPTIMISED, program, progress)
    except CompileError as error:
        raise CudaprofError(f"{error} If it is part of a larger program, build that with `nvcc -g -G`.") from error
    alone = plan.program_settings(source, program, target.beside)
    return plain_command(replace(target.settings, program=alone.program) if target.settings else alone)
