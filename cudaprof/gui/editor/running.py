"""Builds a source's program, and records it. A Python file has nothing to build, so its session's command is run."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject

from cudaprof.collector.counting import Counting
from cudaprof.collector.settings import Settings
from cudaprof.compiler.build_settings import split_words
from cudaprof.compiler.compiling import build_program
from cudaprof.compiler.diagnostics import CompileError
from cudaprof.compiler.python_source import is_python
from cudaprof.compiler.toolkit import run_build
from cudaprof.errors import CudaprofError
from cudaprof.gui.editor.build_plan import BuildPlan
from cudaprof.gui.panes.banners import Banners, Severity
from cudaprof.gui.recording.commands import ProfileCommands
from cudaprof.gui.session.area import SessionViews
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.state.workspace import Workspace
from cudaprof.project.consent import Request
from cudaprof.sessions.host_sources import source_to_build
from cudaprof.sessions.kept_copies import is_kept_copy
from cudaprof.system.progress import Progress
from cudaprof.system.remote.sources import HostSources

_BUILD_COMMAND_HINT = "If it is part of a larger program, give that one's build command in the build settings."
_NO_COMMAND = "No session tells how this file is run. Name the program in Profile > Session Settings."
_ONLY_A_COPY = "This is a session's copy of the file, which no program uses."


class SourceRunner(QObject):
    """Carries out Build and Run. During a recording, the latest request waits until that recording ends."""

    def __init__(
        self,
        parent: QObject,
        profile: ProfileCommands,
        views: SessionViews,
        tasks: Tasks,
        workspace: Workspace,
        banners: Banners,
    ) -> None:
        super().__init__(parent)
        self._profile = profile
        self._views = views
        self._tasks = tasks
        self._workspace = workspace
        self._banners = banners
        self._waiting: tuple[Path, BuildPlan] | None = None
        profile.recorder.finished.connect(self._run_waiting)
        profile.recorder.failed.connect(self._run_waiting)

    def run(self, source: Path, plan: BuildPlan) -> None:
        if self._profile.recorder.running:
            self._waiting = (source, plan)
            return
        if why_not := self.why_not_run(source):
            self._tasks.said.emit(f"It was not run. {why_not}")
            return
        self._banners.clear(Severity.ERROR)
        if is_python(source):
            self._profile.record(self._python_settings)
            return
        project_settings = self._workspace.placed_settings
        request = _request(source, plan, project_settings)
        if self._profile.may_run("Build and run with the project's settings?", request):
            work = partial(build_to_run, source, plan, project_settings)
            self._tasks.start(self, f"Building {source.name}", work, self._record, slot="build")

    @property
    def _session_settings(self) -> Settings | None:
        """How the chosen session was recorded, if it is one of the project's."""
        view = self._views.active
        if view and view.entry.file == self._workspace.file:
            return view.entry.session.settings
        return None

    @property
    def _python_settings(self) -> Settings | None:
        return self._session_settings or self._workspace.settings

    def why_not_run(self, source: Path) -> str:
        """Returns why the source cannot be run, here or on its host, or "" if it can."""
        if is_kept_copy(source):
            return _ONLY_A_COPY
        if is_python(source):
            return self._why_python_is_not_run(source)
        settings = self._workspace.placed_settings
        # `paths.there` gives the source's path on the host, if it has one.
        is_mapped_to_host = settings and settings.host and settings.paths.there(source)
        if is_mapped_to_host or HostSources.holding(source):
            return ""
        return self._profile.why_no_device

    def _why_python_is_not_run(self, source: Path) -> str:
        settings = self._python_settings
        if not settings or not self._workspace.file:
            return _NO_COMMAND
        if not settings.host:
            return self._profile.why_no_device
        if HostSources.holding(source):
            return ""
        return f"The session runs on {settings.host}, which does not get edits to this file. Copy it over, and Start."

    def _record(self, settings: Settings) -> None:
        """Records with the chosen session's counters, unless the settings name others."""
        earlier = self._session_settings
        counting = settings.counting or (earlier.counting if earlier else None) or Counting(("basic",))
        self._profile.record_in_project(replace(settings, counting=counting))

    def _run_waiting(self) -> None:
        if self._waiting:
            source, plan = self._waiting
            self._waiting = None
            self.run(source, plan)


def build_to_run(source: Path, plan: BuildPlan, project_settings: Settings | None, progress: Progress) -> Settings:
    """Runs the plan's build command, or else builds the source alone. Returns the settings to run the program with."""
    _request(source, plan, project_settings).require()  # This raises unless the user has consented.
    source = source_to_build(source, project_settings, progress)
    if plan.command:
        if not project_settings:
            raise CudaprofError("Name the program that the build command makes, in Profile > Session Settings.")
        run_build(split_words(plan.command, "build command"), source.parent, progress)
        return project_settings

    program = plan.output_folder(source) / source.stem
    try:
        build_program(source, plan.settings(source), (), program, progress)
    except CompileError as error:
        raise CudaprofError(f"{error} {_BUILD_COMMAND_HINT}") from error
    settings = plan.program_settings(source, program, project_settings)
    Request(settings).agree()  # The settings hold only the user's own choices, and what was consented to above.
    return settings


def _request(source: Path, plan: BuildPlan, project_settings: Settings | None) -> Request:
    """Returns what needs the user's consent. After a build command, the project's own program runs."""
    if plan.command:
        return Request(project_settings, build=plan.command)
    return plan.request(source, project_settings)
