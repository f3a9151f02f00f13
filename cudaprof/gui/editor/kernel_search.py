"""Finds and opens the source of a kernel that a session has recorded."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QWidget

from cudaprof.analysis.events.labels import shown_names
from cudaprof.analysis.stalls.results import Code, KernelStalls, SourceLine
from cudaprof.collector.settings import Settings
from cudaprof.compiler.python_source import definition_of, is_python
from cudaprof.gui.dialogs import questions
from cudaprof.gui.dialogs.consent import obtain_consent
from cudaprof.gui.editor.pages import SourcePages
from cudaprof.gui.session.area import SessionViews
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.state.workspace import Workspace
from cudaprof.project.consent import Request
from cudaprof.sessions.kernel_sources import SourceSearch
from cudaprof.trace.names import base_name


class KernelSearch:
    def __init__(
        self,
        window: QWidget,
        sources: SourcePages,
        views: SessionViews,
        tasks: Tasks,
        workspace: Workspace,
    ) -> None:
        self._window = window
        self._sources = sources
        self._views = views
        self._tasks = tasks
        self._workspace = workspace
        # The settings of sessions to whose host the user did not want to connect.
        self._declined: set[Settings] = set()

    def show_kernel(self, shown_name: str, otherwise: Callable[[], object] | None = None) -> None:
        """Opens the source of one of the active session's kernels, named as that session shows it.

        `otherwise` is called if no source is opened. A double-click passes it, and the menu's action does not.
        """
        view = self._views.active
        assert view
        target = view.pane.target
        place = SourceLine(target.file, target.line) if target and target.file and target.line else None
        self._search(shown_name, None, place, otherwise)

    def show_line(self, shown_name: str, code: Code, place: SourceLine | None) -> None:
        """Opens a sampled kernel's source on one variant, at a line as its samples know it or else at its beginning."""
        self._search(shown_name, code, place, otherwise=None)

    def show_sampled_line(self, stalls: KernelStalls, place: SourceLine) -> None:
        """Does what `show_line` does, for the samples that an open source shows."""
        view = self._views.active
        if view and view.subject:
            names = shown_names(view.subject.trace, view.subject.style)
            if shown_name := names.get(stalls.kernel.name):
                self.show_line(shown_name, stalls.kernel.code, place)

    def _search(
        self, shown_name: str, code: Code | None, place: SourceLine | None, otherwise: Callable[[], object] | None
    ) -> None:
        view = self._views.active
        assert view
        assert view.subject
        names = shown_names(view.subject.trace, view.subject.style)
        name = next(full_name for full_name, shown in names.items() if shown == shown_name)
        session = view.entry.session
        project_settings = self._workspace.placed_settings
        source_map = project_settings.source_map if project_settings else ()
        searches_host = self._may_search_host(session.settings, asks_again=otherwise is None)

        def open_source(files: list[Path]) -> None:
            if file := self._choose_file(name, files):
                self._open(file, name, code, place)
            elif otherwise and view is self._views.active:
                otherwise()

        open_files = tuple(self._open_files_defining(name))
        recorded_file = place.file if place else None
        search = SourceSearch(name, view.subject.opened, source_map, searches_host, open_files, recorded_file)
        self._tasks.start(view, "Looking for the source", search.files, open_source, slot="source")

    def _open(self, file: Path, name: str, code: Code | None, place: SourceLine | None) -> None:
        if code or place:
            self._sources.open_recorded(file, name, code, place)
        else:
            self._sources.open(file, function=name)

    def _open_files_defining(self, name: str) -> list[Path]:
        """Returns the files that define a kernel of this name, among the open sources and their headers."""
        kernels = [kernel for page in self._sources.pages for kernel in page.unit.compiled.kernels]
        files = {Path(kernel.file) for kernel in kernels if kernel.file and kernel.name == name}
        for page in self._sources.pages:
            if is_python(page.path) and not page.is_kept_copy and definition_of(name, page.document.text):
                files.add(page.path)
        return sorted(files)

    def _may_search_host(self, settings: Settings | None, asks_again: bool) -> bool:
        """Returns whether the session ran on a host to which the user agrees to connect."""
        if not settings or not settings.host:
            return False
        request = Request(settings)
        if settings in self._declined and not asks_again:  # A double-click does not repeat a declined question.
            return request.is_agreed
        if obtain_consent(self._window, "Connect to this host to look for the kernel's source?", request):
            return True
        self._declined.add(settings)
        return False

    def _choose_file(self, name: str, files: list[Path]) -> Path | None:
        """Returns the only file, or the one that the user picks. If there is no file, tells the user."""
        if not files:
            self._tasks.said.emit(
                f"No source of {base_name(name)} was found near the program or the project. If you have it, open it."
            )
            return None
        if len(files) == 1:
            return files[0]
        picked = questions.pick(self._window, f"Which {base_name(name)} ran?", [str(file) for file in files])
        return Path(picked) if picked else None
