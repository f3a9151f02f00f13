"""A file that nvcc compiles, kept analysed in the background as it and its headers change."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from cudaprof.compiler.compiling import Build, compile_source
from cudaprof.compiler.diagnostics import CompileError, Diagnostic
from cudaprof.compiler.inspecting import Inspection, inspect
from cudaprof.compiler.source_text import source_lines
from cudaprof.compiler.text_file import Stamp, stamp_of
from cudaprof.gui.editor.build_plan import BuildPlan
from cudaprof.gui.state.tasks import Tasks
from cudaprof.system.progress import Progress


@dataclass(frozen=True, eq=False)
class Analysis:
    """`texts` has the lines of the files as they were compiled."""

    builds: list[Build] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    texts: dict[Path, list[str]] = field(default_factory=dict)


class Unit(QObject):
    """`latest` may have failed; `compiled` is the last analysis that did not. `inspection` is of that one's `build`."""

    changed = Signal()
    run_wanted = Signal()

    def __init__(self, path: Path, plan: BuildPlan, usual_arch: str, tasks: Tasks, parent: QObject) -> None:
        super().__init__(parent)
        self.path, self.plan, self._usual_arch, self._tasks = path, plan, usual_arch, tasks
        self.latest = self.compiled = Analysis()
        self.inspection: Inspection | None = None
        self.why_no_inspection = ""
        self.is_compiling = self.unoptimised = self._run_afterwards = False
        self._arch = ""
        self._stamps: dict[Path, Stamp | None] = dict.fromkeys((path, path.resolve()))
        self.analyse()

    @property
    def build(self) -> Build | None:
        builds = self.compiled.builds
        return next((build for build in builds if build.arch == self._arch), builds[0] if builds else None)

    @property
    def files(self) -> set[Path]:
        return set(self._stamps)

    @property
    def changed_ns(self) -> int:
        return max(
            (own.changed_ns for path, own in self._stamps.items() if own and path != self.path.parent), default=0
        )

    def set_usual_arch(self, arch: str) -> None:
        before, self._usual_arch = self._usual_arch, arch
        if arch != before and not (self.build and (self.build.invocation.archs or self.build.arch == arch)):
            self.analyse()

    def follow_files(self) -> None:
        if any(stamp_of(path) != known for path, known in self._stamps.items()):
            self.analyse(self.plan.run_after_build)

    def analyse(self, then_run: bool = False) -> None:
        self._stamps = {path: stamp_of(path) for path in self._stamps}
        self.is_compiling, self._run_afterwards = True, self._run_afterwards or then_run
        work = partial(_analyse, self.path, self.plan, self._usual_arch)
        self._tasks.start(
            self, f"Compiling {self.path.name}", work, self._on_analysed, self._on_failure, slot="compile"
        )
        self.changed.emit()

    def show_code(self, arch: str | None = None, unoptimised: bool | None = None) -> None:
        self._arch = arch or self._arch
        self.unoptimised = self.unoptimised if unoptimised is None else unoptimised
        self.inspection, self.why_no_inspection = None, "Reading the code…"
        if build := self.build:
            work = partial(inspect, build, unoptimised=self.unoptimised)
            self._tasks.start(self, "Reading the code", work, self._on_inspected, self._on_uninspected, slot="inspect")
        self.changed.emit()

    def _on_analysed(self, analysis: Analysis) -> None:
        self.latest, self.is_compiling = analysis, False
        files = {self.path, *analysis.texts, self.path.resolve()}
        if not analysis.builds:  # The folder changes if a missing header is put there.
            files |= {*self._stamps, self.path.parent}
        self._stamps = {path: self._stamps[path] if path in self._stamps else stamp_of(path) for path in files}
        run, self._run_afterwards = self._run_afterwards and bool(analysis.builds), False
        if analysis.builds:
            self.compiled = analysis
            self.show_code()
        else:
            self.changed.emit()
        if run:
            self.run_wanted.emit()

    def _on_failure(self, message: str) -> None:
        self._on_analysed(Analysis([], [Diagnostic(True, message)]))

    def _on_inspected(self, inspection: Inspection) -> None:
        self.inspection = inspection
        self.changed.emit()

    def _on_uninspected(self, message: str) -> None:
        self.why_no_inspection = message
        self.changed.emit()


def _analyse(path: Path, plan: BuildPlan, usual_arch: str, progress: Progress) -> Analysis:
    try:
        builds = compile_source(path, plan.settings(path), progress, usual_arch)
        diagnostics = list(dict.fromkeys(each for build in builds for each in build.diagnostics))
    except CompileError as error:
        builds, diagnostics = [], error.diagnostics
    texts = {file: source_lines(file) for file in {each.file for each in diagnostics} if file and file.is_file()}
    return Analysis(builds, diagnostics, texts | {file: own for build in builds for file, own in build.files.items()})
