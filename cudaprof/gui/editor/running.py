"""Builds a source's program, and records it."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject

from cudaprof.collector.counting import Counting
from cudaprof.collector.settings import Settings
from cudaprof.compiler.build_settings import split_words
from cudaprof.compiler.compiling import build_program
from cudaprof.compiler.diagnostics import CompileError
from cudaprof.compiler.toolkit import run_build
from cudaprof.errors import CudaprofError
from cudaprof.gui.editor.build_plan import BuildPlan
from cudaprof.gui.editor.unit import Unit
from cudaprof.gui.panes.banners import Banners, Severity
from cudaprof.gui.recording.commands import ProfileCommands
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.state.workspace import Workspace
from cudaprof.project.consent import Request
from cudaprof.sessions.host_sources import built_on_host
from cudaprof.system.progress import Progress
from cudaprof.system.remote.sources import HostSources

_NOT_ALONE = "If it is part of a larger program, give that one's build command in the build settings."


class Running(QObject):
    """A program that is built while another is recorded has its turn afterwards."""

    def __init__(
        self, parent: QObject, profile: ProfileCommands, tasks: Tasks, workspace: Workspace, banners: Banners
    ) -> None:
        super().__init__(parent)
        self._profile = profile
        self._tasks = tasks
        self._workspace = workspace
        self._banners = banners
        self._waiting: tuple[Path, BuildPlan] | None = None
        for ended in (self._profile.recorder.finished, self._profile.recorder.failed):
            ended.connect(self._on_recorded)

    def run(self, unit: Unit) -> None:
        self._build(unit.path, unit.plan)

    def why_no_gpu(self, source: Path) -> str:
        settings = self._workspace.placed_settings
        is_remote = HostSources.holding(source) or (settings and settings.host and settings.paths.there(source))
        return "" if is_remote else self._profile.why_no_device

    def _build(self, source: Path, plan: BuildPlan) -> None:
        if self._profile.recorder.running:
            self._waiting = source, plan
        elif why_not := self.why_no_gpu(source):
            self._tasks.said.emit(f"It was not run. {why_not}")
        else:
            settings = self._workspace.placed_settings
            self._banners.clear(Severity.ERROR)
            if self._profile.may_run("Build and run with the project's settings?", _request(source, plan, settings)):
                work = partial(built, source, plan, settings, ())
                self._tasks.start(self, f"Building {source.name}", work, self._record, slot="build")

    def _record(self, settings: Settings) -> None:
        counted = replace(settings, counting=settings.counting or Counting(("basic",)))
        self._profile.record_in_project(counted)

    def _on_recorded(self) -> None:
        waiting, self._waiting = self._waiting, None
        if waiting:
            self._build(*waiting)


def _request(source: Path, plan: BuildPlan, own: Settings | None) -> Request:
    """With a build command, it is the project's own program that runs afterwards."""
    if plan.command:
        return Request(own, build=plan.command)
    return plan.request(source, own)


def built(source: Path, plan: BuildPlan, own: Settings | None, flags: tuple[str, ...], progress: Progress) -> Settings:
    """How to run what was built. `own` are the project's settings."""
    _request(source, plan, own).require()
    source = built_on_host(source, own, progress)
    if plan.command:
        if not own:
            raise CudaprofError("Name the program that the build command makes, in Profile > Session Settings.")
        run_build(split_words(plan.command, "build command"), source.parent, progress)
        return own
    program = plan.output_folder(source) / source.stem
    try:
        build_program(source, plan.settings(source), flags, program, progress)
    except CompileError as error:
        raise CudaprofError(f"{error} {_NOT_ALONE}") from error
    settings = plan.program_settings(source, program, own)
    Request(settings).agree()  # They hold only the user's own choices, and what was required above.
    return settings
