"""The open source files, as tabs beside the session's tab."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QFontInfo
from PySide6.QtWidgets import QStackedWidget, QTabBar, QWidget

from cudaprof.analysis.stalls.results import Code, SourceLine
from cudaprof.compiler.build_settings import NATIVE_ARCH
from cudaprof.compiler.lens import Measured
from cudaprof.compiler.locating import unit_of
from cudaprof.compiler.python_source import is_python
from cudaprof.compiler.text_file import TextFile
from cudaprof.errors import CudaprofError, explain
from cudaprof.gui.dialogs import questions
from cudaprof.gui.editor.build_plan import BuildPlan
from cudaprof.gui.editor.page import SourcePage
from cudaprof.gui.editor.unit import TranslationUnit
from cudaprof.gui.look import theme
from cudaprof.gui.session.area import SessionViews
from cudaprof.gui.state.actions import Actions
from cudaprof.gui.state.places import SourcePlace
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.state.workspace import Entry
from cudaprof.sessions.host_sources import on_this_machine
from cudaprof.sessions.kept_copies import is_kept_copy
from cudaprof.sessions.measured import measured, source_folders, usual_arch
from cudaprof.sessions.opening import OpenRun, open_run
from cudaprof.sessions.recorded_source import RecordedSource, recorded_source
from cudaprof.system.progress import Progress
from cudaprof.system.remote.sources import HostSources, shown_path
from cudaprof.trace.needs import Need

NO_SOURCE = "No source file is shown."
# Files are polled, since the system tells of no change that another machine makes on a shared disk.
_WATCH_EVERY_MS = 400
_SESSION_TAB = 0
_FIRST_PAGE_TAB = 1
_FONT_SIZE = "editor-font-size"
_LEAST_POINTS = 6
_MOST_POINTS = 36
_SAVE = "Save"
_DISCARD = "Discard"


class SourcePages(QObject):
    """Opens, saves and closes sources. Each has a page, and files compiled together share a `TranslationUnit`.

    `measured` has the figures of the active session's kernels, which the pages show above their source.
    """

    changed = Signal()
    added = Signal(SourcePage)
    sampled_line_wanted = Signal(object, object)  # As a page's.
    run_wanted = Signal(Path, BuildPlan)

    def __init__(
        self,
        window: QWidget,
        views: SessionViews,
        actions: Actions,
        tasks: Tasks,
        preferences: Preferences,
    ) -> None:
        super().__init__(window)
        self._window = window
        self._views = views
        self._actions = actions
        self._tasks = tasks
        self._preferences = preferences
        self.pages: list[SourcePage] = []
        self.measured: Measured | None = None
        self._measured_run: object = None  # The file, session and run that `measured` was last read for.
        # For each page, the run and the earlier run that its recorded kernels were last read for.
        self._recorded_runs: dict[SourcePage, object] = {}
        self._is_debugging = False
        # The text that the user has agreed to lose, by page, from the last `ask_before_closing`.
        self._discarded_texts: dict[SourcePage, str] = {}

        self._reopening = QObject(self)  # The owner of the task that reopens files.

        self.stack = QStackedWidget()
        self.tabs = QTabBar(documentMode=True, expanding=False, tabsClosable=True, autoHide=True)
        self.tabs.addTab("Session")
        for side in QTabBar.ButtonPosition:  # The style decides which side has the close button.
            self.tabs.setTabButton(_SESSION_TAB, side, None)
        self.tabs.currentChanged.connect(self._show_current)
        self.tabs.tabCloseRequested.connect(lambda tab: self.close(self.pages[tab - _FIRST_PAGE_TAB]))
        self._watch_timer = QTimer(self, interval=_WATCH_EVERY_MS)
        self._watch_timer.timeout.connect(self._follow_files)

    @property
    def current(self) -> SourcePage | None:
        """The page that is shown, or None while the session is."""
        index = self.tabs.currentIndex() - _FIRST_PAGE_TAB
        return self.pages[index] if 0 <= index < len(self.pages) else None

    @property
    def unsaved(self) -> list[SourcePage]:
        return [page for page in self.pages if page.document.is_unsaved]

    @property
    def _units(self) -> set[TranslationUnit]:
        return {page.unit for page in self.pages}

    @property
    def _usual_arch(self) -> str:
        view = self._views.active
        return usual_arch(view.entry.session) if view else NATIVE_ARCH

    @property
    def places(self) -> list[SourcePlace]:
        """The open files, in the order of their tabs."""
        return [SourcePlace(str(page.path), page.editor.line, page is self.current) for page in self.pages]

    def why_no_nvcc(self) -> str:
        """Returns why nvcc cannot build the source that is shown, or "" if it can."""
        if not self.current:
            return NO_SOURCE
        return "" if self.current.unit.for_nvcc else f"{self.current.path.name} is not built with nvcc here."

    def reopen(self, places: Sequence[SourcePlace], then: Callable[[], None]) -> None:
        """Opens the files that were open before, and then calls `then`.

        A file that cannot be read is left out. So is a host's, since compiling it would connect to the host unasked.
        """

        def read(progress: Progress) -> list[tuple[SourcePlace, TextFile, Path]]:
            files = []
            for place in places:
                with suppress(OSError, ValueError, CudaprofError):
                    for path in on_this_machine([Path(place.path)]):
                        files.append((place, TextFile.read(path), _find_unit_path(path, [], progress)))
                progress.check()
            return files

        def add(files: list[tuple[SourcePlace, TextFile, Path]]) -> None:
            for place, file, unit_path in files:
                if not self._page_of(file.path):
                    page = self._add(file, unit_path)
                    page.editor.go_to(place.line)
                    if place.is_shown and not self.current:
                        self.tabs.setCurrentIndex(self._tab_of(page))
            then()

        if places:
            self._tasks.start(self._reopening, "Opening the sources", read, add, lambda _: then(), slot="reopen")
        else:
            self._tasks.abandon(self._reopening)
            then()

    def show_session(self) -> None:
        self.tabs.setCurrentIndex(_SESSION_TAB)

    def set_debugging(self, is_debugging: bool) -> None:
        if is_debugging != self._is_debugging:
            self._is_debugging = is_debugging
            self.refresh()

    def shows_listing(self, key: str) -> bool:
        """Returns whether the user wants the listing "ptx" or "sass" beside the source."""
        return bool(self._preferences.get(f"show-{key}", True))

    def toggle_listing(self, key: str) -> None:
        """Shows or hides a listing. In place of the recorded code it is always shown."""
        page = self.current
        if page and page.shows_recorded:
            page.wants_recorded = False
            self._preferences.set(f"show-{key}", True)
        else:
            self._preferences.set(f"show-{key}", not self.shows_listing(key))
        self.refresh()

    def show_recorded(self, page: SourcePage, is_wanted: bool = True) -> None:
        """Shows the code that ran beside a source, or else the code that it compiles to now."""
        page.wants_recorded = is_wanted
        if is_wanted and page.unit.unoptimised:
            page.unit.toggle_unoptimised()
        self.refresh()

    def resize_font(self, by_points: int) -> None:
        """Changes the size of the text in all pages, and remembers it."""
        self._preferences.set(_FONT_SIZE, self._font_points + by_points)
        self.refresh()

    def reset_font(self) -> None:
        self._preferences.set(_FONT_SIZE, None)
        self.refresh()

    @property
    def _font_points(self) -> int:
        usual_points = QFontInfo(theme.fixed_font()).pointSize()
        return min(max(int(self._preferences.get(_FONT_SIZE, usual_points)), _LEAST_POINTS), _MOST_POINTS)

    def open(self, path: Path, line: int = 0, function: str = "") -> None:
        """Shows a file, at a line or a function if one is given, and gives it the keyboard's focus."""
        if line or function:
            self._turn_to(path, lambda page: page.show_line(line, function))
        else:
            self._turn_to(path, lambda page: page.setFocus())

    def open_recorded(self, path: Path, kernel: str, code: Code | None, place: SourceLine | None) -> None:
        """Shows a file with the samples of a kernel, or of its variant `code`, at a line as those know it."""

        def show(page: SourcePage) -> None:
            self.show_recorded(page)
            page.show_recorded_line(kernel, code, place)

        self._turn_to(path, show)

    def reveal(self, path: Path, line: int) -> None:
        """Shows the line at which a debugged program stands, and leaves the focus where it is."""
        # `standing` is the line that the editor already marks for the debugger, or 0.
        self._turn_to(path, lambda page: page.editor.go_to(page.editor.standing or line))

    def save(self, page: SourcePage) -> bool:
        """Saves a page, and returns whether that was done. The saved file is then compiled again."""
        page.document.follow_file()  # This notices whether another program has changed the file.
        if page.document.is_overtaken:
            question = f"Replace the other program's changes to {page.path.name}?"
            if not questions.choose(self._window, question, "They will be lost.", "Replace"):
                return False
        try:
            if page.document.is_unsaved:
                page.document.save()
        except (CudaprofError, OSError) as error:
            self._tasks.failed.emit(f"It was not saved, and your edits are kept. {explain(error)}")
            return False
        if sources := HostSources.holding(page.path):  # The file is the local copy of a host's file.
            self._tasks.start(self, f"Saving on {sources.host}", sources.send_edits, lambda _: None, cancellable=False)
        self._follow_files()
        return True

    def ask_before_closing(self, pages: list[SourcePage]) -> bool:
        """Asks whether to save each unsaved page, and returns False if closing is to be called off.

        Nothing is discarded yet, since something else may still call the closing off. `shut_down` reads the answers.
        """
        self._discarded_texts = {}
        discarded_texts = {}
        for page in pages:
            if not page.document.is_unsaved:
                continue
            question = f"Save {page.path.name}?"
            choice = questions.choose(self._window, question, f"{page.path} has changed.", _SAVE, _DISCARD)
            if choice == _DISCARD:
                discarded_texts[page] = page.document.text
            elif choice != _SAVE or not self.save(page):
                return False
        self._discarded_texts = discarded_texts
        return True

    def close(self, page: SourcePage) -> None:
        if not self.ask_before_closing([page]):
            return
        page.document.discard()
        tab = self._tab_of(page)
        self.pages.remove(page)
        self.tabs.removeTab(tab)
        if page.unit not in self._units:
            self._tasks.abandon(page.unit)
            page.unit.deleteLater()
        self._tasks.abandon(page)
        self._recorded_runs.pop(page, None)
        self.stack.removeWidget(page)
        page.deleteLater()
        self._show_current()

    def shut_down(self) -> None:
        """Keeps a draft of each unsaved text, unless the user has chosen to discard that very text."""
        self._watch_timer.stop()
        for page in self.pages:
            if self._discarded_texts.get(page) == page.document.text:
                page.document.discard()
            else:
                page.document.keep_draft()

    def follow_session(self) -> None:
        """Names the first tab after the active session and, if a source is open, reads its kernels."""
        view = self._views.active
        self.tabs.setTabText(_SESSION_TAB, _tab_text(view.entry.session.name if view else "Session"))
        opened = view.subject.opened if view and view.subject and self.pages else None
        run = (opened.file, opened.session, opened.run) if opened else None
        earlier = view.comparison.choice.base_among(view.subject.peers, view.entry) if view and view.subject else None
        for page in self.pages:
            if self._recorded_runs.get(page) != (run, earlier):
                self._recorded_runs[page] = (run, earlier)
                self._read_recorded(page, opened, earlier)
        if run == self._measured_run:
            return
        self._measured_run = run

        def read(progress: Progress) -> Measured | None:
            return measured(opened, progress) if opened else None

        self._tasks.start(self, "Reading the session's kernels", read, self._on_measured, slot="measured")

    def _read_recorded(self, page: SourcePage, opened: OpenRun | None, earlier: Entry | None) -> None:
        file = page.document.file

        def read(progress: Progress) -> RecordedSource | None:
            if not opened:
                return None
            earlier_run = None
            if earlier and Need.STALLS in opened.trace.offers:
                with suppress(CudaprofError, OSError):  # A damaged session only leaves nothing to compare with.
                    earlier_run = open_run(earlier.file, earlier.session, earlier.run)
            return recorded_source(file, opened, earlier_run, progress)

        def show(source: RecordedSource | None) -> None:
            page.recorded.set_source(source)
            self.refresh()

        def on_failure(message: str) -> None:
            show(None)
            self._tasks.failed.emit(message)

        self._tasks.start(page, "Reading the recorded code", read, show, on_failure, slot="recorded")

    def refresh(self) -> None:
        for tab, page in enumerate(self.pages, _FIRST_PAGE_TAB):
            title = page.path.name
            if page.document.is_unsaved:
                title += " •"
            self.tabs.setTabText(tab, _tab_text(title))
            self.tabs.setTabToolTip(tab, theme.tooltip(shown_path(page.path)))
        if self.current:
            self._refresh_page(self.current)
        self.changed.emit()

    def _refresh_page(self, page: SourcePage) -> None:
        shows_compiled = page.unit.for_nvcc and not page.shows_recorded and not self._is_debugging
        for key, holder in page.code.holders.items():
            holder.setVisible(shows_compiled and self.shows_listing(key))
        page.recorded_pane.setVisible(page.shows_recorded and not self._is_debugging)
        font = theme.fixed_font()
        font.setPointSize(self._font_points)
        page.use_font(font)
        is_edited = any(other.document.modified for other in self.pages if other.path in page.unit.files)
        page.refresh(self.measured, is_edited, self._is_debugging)

    def _tab_of(self, page: SourcePage) -> int:
        return self.pages.index(page) + _FIRST_PAGE_TAB

    def _page_of(self, path: Path) -> SourcePage | None:
        return next((page for page in self.pages if page.path == path), None)

    def _turn_to(self, named_path: Path, then: Callable[[SourcePage], object]) -> None:
        """Shows a file's page, opening the file if need be, and calls `then` with the page."""
        path = named_path.resolve()

        def show(page: SourcePage) -> None:
            self.tabs.setCurrentIndex(self._tab_of(page))
            then(page)

        if page := self._page_of(path):
            show(page)
            return
        known_unit = self._known_unit_path(named_path)
        view = self._views.active
        folders = source_folders(view.entry.file, view.entry.session) if view else []

        def read(progress: Progress) -> tuple[TextFile, Path]:
            return TextFile.read(path), known_unit or _find_unit_path(path, folders, progress)

        def add_and_show(result: tuple[TextFile, Path]) -> None:
            file, unit_path = result
            show(self._page_of(path) or self._add(file, unit_path))  # It may have been opened meanwhile.

        self._tasks.start(self, f"Opening {path.name}", read, add_and_show)

    def _known_unit_path(self, named_path: Path) -> Path | None:
        """Returns the source in which a file is compiled, if that takes no search."""
        path = named_path.resolve()
        if self.current and path in self.current.unit.files:
            return self.current.unit.path
        for page in self.pages:
            if path in page.unit.files:
                return page.unit.path
        if path.suffix == ".cu":
            return named_path.absolute()  # A symbolic link's includes count from the link's folder.
        return None

    def _add(self, file: TextFile, unit_path: Path) -> SourcePage:
        page = SourcePage(file, self._unit_for(unit_path), self._actions)
        page.place_wanted.connect(self.open)
        page.sampled_line_wanted.connect(self.sampled_line_wanted)
        page.recorded_wanted.connect(lambda: self.show_recorded(page))
        page.editor.zoom_wanted.connect(self.resize_font)
        page.document.state_changed.connect(self.refresh)
        self.pages.append(page)
        self.stack.addWidget(page)
        self.tabs.addTab("")
        self.added.emit(page)
        self._watch_timer.start()
        self.follow_session()
        self.refresh()
        return page

    def _unit_for(self, path: Path) -> TranslationUnit:
        """Returns a source's unit, which is made if no page has it yet."""
        for page in self.pages:
            if page.unit.path == path:
                return page.unit
        unit = TranslationUnit(path, BuildPlan.of(path, self._preferences), self._usual_arch, self._tasks, self)
        unit.changed.connect(self.refresh)
        unit.run_wanted.connect(self.run_wanted)
        return unit

    def _follow_files(self) -> None:
        for page in self.pages:
            page.document.follow_file()
        for unit in self._units:
            unit.follow_files()

    def _on_measured(self, session_kernels: Measured | None) -> None:
        self.measured = session_kernels
        if session_kernels:
            for unit in self._units:
                unit.set_usual_arch(self._usual_arch)
        self.refresh()

    def _show_current(self) -> None:
        if self.current:
            self.stack.setCurrentWidget(self.current)
        self.refresh()


def _find_unit_path(header: Path, folders: list[Path], progress: Progress) -> Path:
    """Returns the source in which a header is compiled. Any other file is its own unit."""
    if header.suffix == ".cu" or is_python(header) or is_kept_copy(header):
        return header
    unit_path = unit_of(header, folders, progress)
    # The folders come from a project, and must not lead from a local header to a host's source: compiling that
    # source would connect to the host. The header is then compiled by itself.
    if HostSources.holding(unit_path) != HostSources.holding(header):
        return header
    return unit_path


def _tab_text(title: str) -> str:
    """Doubles each &, which Qt would take for the mark of a shortcut."""
    return title.replace("&", "&&")
