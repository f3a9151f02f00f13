"""A source, kept analysed in the background as it and its headers change."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from cudaprof.compiler.compiling import Build, compile_source
from cudaprof.compiler.diagnostics import CompileError, Diagnostic
from cudaprof.compiler.inspecting import Inspection, inspect
from cudaprof.compiler.kernel import CompiledKernel
from cudaprof.compiler.python_source import is_python
from cudaprof.compiler.source_text import source_lines
from cudaprof.compiler.text_file import Stamp, stamp_of
from cudaprof.gui.editor.build_plan import BuildPlan
from cudaprof.gui.state.tasks import Tasks
from cudaprof.sessions.kept_copies import is_kept_copy
from cudaprof.system.progress import Progress


@dataclass(frozen=True, eq=False)
class Analysis:
    """The outcome of compiling. A failure has no `builds`. `texts` has each file's lines as compiled."""

    builds: list[Build] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    texts: dict[Path, list[str]] = field(default_factory=dict)

    @property
    def kernels(self) -> list[CompiledKernel]:
        return [kernel for build in self.builds for kernel in build.kernels]


class TranslationUnit(QObject):
    """A source with its headers. The editor's pages of all those files share one unit.

    The `latest` analysis may have failed, and `compiled` is the last one that did not.
    `compiled` has a build for each architecture, and `build` is the one for the chosen architecture.
    `inspection` has that build's PTX and SASS, once they have been read.
    A unit is not `for_nvcc` if it is Python, or a session's copy of a file. Its analyses are then empty.
    """

    changed = Signal()
    run_wanted = Signal(Path, BuildPlan)

    def __init__(self, path: Path, plan: BuildPlan, usual_arch: str, tasks: Tasks, parent: QObject) -> None:
        super().__init__(parent)
        self.path = path
        self.plan = plan
        self.for_nvcc = not is_python(path) and not is_kept_copy(path)
        self.latest = Analysis()
        self.compiled = self.latest
        self.inspection: Inspection | None = None
        self.why_no_inspection = ""
        self.is_compiling = False
        self.unoptimised = False
        self._tasks = tasks
        self._usual_arch = usual_arch
        self._chosen_arch = ""
        self._runs_afterwards = False
        # Each watched file's stamp, from when the latest analysis began. A stamp changes whenever its file does.
        self._stamps: dict[Path, Stamp | None] = {path: None, path.resolve(): None}
        self.analyse()

    @property
    def build(self) -> Build | None:
        """The build for the chosen architecture, or else the first one."""
        builds = self.compiled.builds
        if not builds:
            return None
        return next((build for build in builds if build.arch == self._chosen_arch), builds[0])

    @property
    def files(self) -> set[Path]:
        return set(self._stamps)

    @property
    def changed_ns(self) -> int:
        """The time at which the source or one of its headers last changed."""
        folder = self.path.parent  # The folder is watched after a failure, but is no part of the source.
        times_ns = [stamp.changed_ns for path, stamp in self._stamps.items() if stamp and path != folder]
        return max(times_ns, default=0)

    def set_usual_arch(self, arch: str) -> None:
        """Sets the architecture to compile for if the user names none, and compiles if need be."""
        if arch == self._usual_arch:
            return
        self._usual_arch = arch
        build = self.build
        user_named_archs = build and build.invocation.archs
        is_built_for_it = build and build.arch == arch
        if not user_named_archs and not is_built_for_it:
            self.analyse()

    def follow_files(self) -> None:
        """Analyses again if a file has changed."""
        if any(stamp_of(path) != stamp for path, stamp in self._stamps.items()):
            self.analyse(then_run=self.plan.run_after_build)

    def analyse(self, then_run: bool = False) -> None:
        self._stamps = {path: stamp_of(path) for path in self._stamps}
        if not self.for_nvcc:
            self.changed.emit()
            if then_run:
                self.run_wanted.emit(self.path, self.plan)
            return
        self.is_compiling = True
        if then_run:  # This is never cleared here, so the program still runs if a later analysis supersedes this one.
            self._runs_afterwards = True
        work = partial(_analyse, self.path, self.plan, self._usual_arch)
        doing = f"Compiling {self.path.name}"
        self._tasks.start(self, doing, work, self._on_analysed, self._on_analysis_failed, slot="compile")
        self.changed.emit()

    def choose_arch(self, arch: str) -> None:
        self._chosen_arch = arch
        self._inspect()

    def toggle_unoptimised(self) -> None:
        self.unoptimised = not self.unoptimised
        self._inspect()

    def _inspect(self) -> None:
        self.inspection = None
        self.why_no_inspection = "Reading the code…"
        if self.build:
            work = partial(inspect, self.build, unoptimised=self.unoptimised)
            doing = "Reading the code"
            self._tasks.start(self, doing, work, self._on_inspected, self._on_inspection_failed, slot="inspect")
        self.changed.emit()

    def _on_analysed(self, analysis: Analysis) -> None:
        self.latest = analysis
        self.is_compiling = False
        self._watch_files_of(analysis)
        should_run = self._runs_afterwards
        self._runs_afterwards = False
        if not analysis.builds:
            self.changed.emit()
            return
        self.compiled = analysis
        self._inspect()
        if should_run:
            self.run_wanted.emit(self.path, self.plan)

    def _watch_files_of(self, analysis: Analysis) -> None:
        files = {self.path, self.path.resolve(), *analysis.texts}
        if not analysis.builds:
            # A failure does not name all the headers, so the known ones stay watched. The folder is watched too,
            # since it changes when a missing header is added.
            files |= {*self._stamps, self.path.parent}
        # Known files keep their stamps, so that a change during the analysis is noticed.
        self._stamps = {path: self._stamps.get(path, stamp_of(path)) for path in files}

    def _on_analysis_failed(self, message: str) -> None:
        self._on_analysed(Analysis(diagnostics=[Diagnostic.error(message)]))

    def _on_inspected(self, inspection: Inspection) -> None:
        self.inspection = inspection
        self.changed.emit()

    def _on_inspection_failed(self, message: str) -> None:
        self.why_no_inspection = message
        self.changed.emit()


def _analyse(path: Path, plan: BuildPlan, usual_arch: str, progress: Progress) -> Analysis:
    try:
        builds = compile_source(path, plan.settings(path), progress, usual_arch)
        diagnostics = [diagnostic for build in builds for diagnostic in build.diagnostics]
    except CompileError as error:
        builds = []
        diagnostics = error.diagnostics

    named_files = {diagnostic.file for diagnostic in diagnostics if diagnostic.file}
    texts = {file: source_lines(file) for file in named_files if file.is_file()}
    for build in builds:
        texts.update(build.files)
    distinct_diagnostics = list(dict.fromkeys(diagnostics))
    return Analysis(builds, distinct_diagnostics, texts)
