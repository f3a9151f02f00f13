"""What the Source menu does, and what the other menus do while a source is shown.

A page is one open file, and its `unit` is the source and headers that are compiled together.
A `Lens` is what the editor reports about one kernel, such as its registers and its measured launch.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QWidget

from cudaprof.compiler.lens import Lens
from cudaprof.compiler.python_source import is_python
from cudaprof.errors import CudaprofError, explain
from cudaprof.gui.editor.code_panes import TITLES
from cudaprof.gui.editor.kernel_search import KernelSearch
from cudaprof.gui.editor.page import REPLACE_KEYS, SourcePage
from cudaprof.gui.editor.pages import NO_SOURCE, SourcePages
from cudaprof.gui.editor.running import SourceRunner
from cudaprof.gui.editor.settings_dialog import BuildSettingsDialog
from cudaprof.gui.occupancy.calculator import OccupancyDialog
from cudaprof.gui.panes.banners import Banners
from cudaprof.gui.plots.loading import load_pyqtgraph
from cudaprof.gui.recording.commands import ProfileCommands
from cudaprof.gui.session.area import SessionViews
from cudaprof.gui.session.view import SessionView
from cudaprof.gui.state.actions import Action
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.state.workspace import Workspace
from cudaprof.sessions.measured import usual_arch

_BUILD_AND_RUN = "Build and &Run"
PageCommand = Callable[[SourcePage], object]


class SourceCommands:
    def __init__(
        self,
        window: QWidget,
        *,
        sources: SourcePages,
        views: SessionViews,
        profile: ProfileCommands,
        tasks: Tasks,
        workspace: Workspace,
        preferences: Preferences,
        banners: Banners,
        why_debugging: Callable[[], str],
    ) -> None:
        self._window = window
        self._sources = sources
        self._views = views
        self._tasks = tasks
        self._preferences = preferences
        self._why_debugging = why_debugging
        self._runner = SourceRunner(window, profile, views, tasks, workspace, banners)
        self._search = KernelSearch(window, sources, views, tasks, workspace)
        sources.run_wanted.connect(self._runner.run)
        views.source_wanted.connect(self._search.show_kernel)
        views.line_wanted.connect(self._search.show_line)
        sources.sampled_line_wanted.connect(self._search.show_sampled_line)

    def actions(self) -> Iterator[Action]:
        yield Action(
            "to-source",
            "Show Kernel's &Source",
            self._show_chosen_kernel,
            "Ctrl+K",
            why_not=lambda: "" if self._views.chosen_kernel else "Choose a kernel first.",
        )
        yield self._page_action("go-to", "&Go to Function, Symbol or Line", lambda page: page.go_to.begin(), "Ctrl+G")
        yield from self._editing_actions()
        yield self._page_action("reload", "Re&load from Disk", self._reload)
        yield self._nvcc_action("build", "&Build", self._build, "F7")
        run = self._page_action("build-run", _BUILD_AND_RUN, partial(self._build, then_run=True), "Ctrl+F5")
        yield replace(run, why_not=self._why_not_run, title_now=self._run_title)
        yield self._nvcc_action("build-settings", "Advanced Build S&ettings…", self._edit_settings, "Shift+F7")
        recorded = self._page_action(
            "show-recorded", "Recor&ded Code", lambda page: self._sources.show_recorded(page, not page.shows_recorded)
        )
        yield replace(recorded, checked=self._shows_recorded, why_not=self._why_nothing_recorded)
        for key, title in TITLES.items():
            yield self._listing_switch(key, title)
        unoptimised = self._nvcc_action("unoptimised", "&Unoptimised", lambda page: page.unit.toggle_unoptimised())
        yield replace(unoptimised, checked=self._is_unoptimised)
        yield Action("calculator", "&Occupancy Calculator", self._open_calculator)

    def _editing_actions(self) -> Iterator[Action]:
        # The page handles this key itself, so the title only names it.
        replacing = self._page_action("replace", f"Re&place\t{REPLACE_KEYS}", SourcePage.begin_replacing)
        commenting = self._page_action("comment", "Toggle &Comment", SourcePage.toggle_comment, "Ctrl+/")
        for action in (replacing, commenting):
            yield replace(action, why_not=self._why_not_editable)
        sources = self._sources
        yield self._page_action("larger-font", "L&arger Font", lambda _: sources.resize_font(1), "Ctrl+=")
        yield self._page_action("smaller-font", "S&maller Font", lambda _: sources.resize_font(-1), "Ctrl+-")
        yield self._page_action("usual-font", "Usual &Font Size", lambda _: sources.reset_font())

    def also_for_sources(self, action: Action) -> Action:
        """Returns an action of another menu, such as Save, changed to act on the source while one is shown."""
        # For each action's id: the title and the command that apply while a source is shown.
        meanings: dict[str, tuple[str, PageCommand]] = {
            "save": ("&Save", self._sources.save),
            "close": ("&Close File", self._sources.close),
            "copy": ("&Copy", _copy),
            "find": ("&Find", _find),
            "next": (action.title, lambda page: page.find_bar.step(forwards=True)),
            "previous": (action.title, lambda page: page.find_bar.step(forwards=False)),
            "undo": ("&Undo", _undo),
            "redo": ("&Redo", _redo),
        }
        if action.id not in meanings:
            return action
        title, command = meanings[action.id]
        sources = self._sources
        return replace(
            action,
            run=lambda: command(sources.current) if sources.current else action.run(),
            why_not=lambda: "" if sources.current else action.why_not(),
            title_now=lambda: title if sources.current else action.title,
        )

    def _page_action(self, action_id: str, title: str, command: PageCommand, shortcut: str = "") -> Action:
        """Returns an action that is enabled while a source is shown, and acts on its page."""

        def run() -> None:
            if page := self._sources.current:
                command(page)

        return Action(action_id, title, run, shortcut, why_not=lambda: "" if self._sources.current else NO_SOURCE)

    def _nvcc_action(self, action_id: str, title: str, command: PageCommand, shortcut: str = "") -> Action:
        """Returns an action that is enabled while a source that nvcc compiles is shown."""
        return replace(self._page_action(action_id, title, command, shortcut), why_not=self._sources.why_no_nvcc)

    def _run_title(self) -> str:
        page = self._sources.current
        return "Save and &Run" if page and is_python(page.path) else _BUILD_AND_RUN

    def _listing_switch(self, key: str, title: str) -> Action:
        action = self._nvcc_action(f"show-{key}", title, lambda page: self._sources.toggle_listing(key))
        return replace(action, checked=lambda: self._sources.shows_listing(key) and not self._shows_recorded())

    def _shows_recorded(self) -> bool:
        page = self._sources.current
        return page is not None and page.shows_recorded

    def _why_nothing_recorded(self) -> str:
        page = self._sources.current
        if not page:
            return NO_SOURCE
        return "" if page.recorded.chosen else "The session has no samples of this file's kernels."

    def _why_not_run(self) -> str:
        page = self._sources.current
        if not page:
            return NO_SOURCE
        return self._runner.why_not_run(page.unit.path) or self._why_debugging()

    def _why_not_editable(self) -> str:
        page = self._sources.current
        if not page:
            return NO_SOURCE
        if page.is_kept_copy:
            return "A session's copy of a file is read-only."
        return "The source is read-only while it is debugged." if page.editor.isReadOnly() else ""

    def _is_unoptimised(self) -> bool:
        page = self._sources.current
        return page is not None and page.unit.unoptimised

    def _show_chosen_kernel(self) -> None:
        if name := self._views.chosen_kernel:
            self._search.show_kernel(name)

    def _reload(self, page: SourcePage) -> None:
        try:
            page.document.reload()
        except (CudaprofError, OSError) as error:
            self._tasks.failed.emit(explain(error))

    def _build(self, page: SourcePage, then_run: bool = False) -> None:
        """Saves all the files of this page's unit, and compiles the unit."""
        unit = page.unit
        for unsaved in self._sources.unsaved:
            # Any Python file may be one that the program imports.
            is_used = unsaved.path in unit.files or (is_python(unit.path) and is_python(unsaved.path))
            if is_used and not self._sources.save(unsaved):
                return
        unit.analyse(then_run=then_run or unit.plan.run_after_build)

    def _edit_settings(self, page: SourcePage) -> None:
        unit = page.unit
        dialog = BuildSettingsDialog(self._window, unit.path, unit.plan)

        def apply() -> None:
            unit.plan = dialog.plan
            unit.plan.remember(unit.path, self._preferences)
            unit.analyse(then_run=unit.plan.run_after_build)

        dialog.accepted.connect(apply)
        dialog.open()

    def _open_calculator(self) -> None:
        load = partial(load_pyqtgraph, self._tasks)
        self._tasks.start(
            self._window, "Opening the calculator", load, lambda _: self._show_calculator(), slot="calculator"
        )

    def _show_calculator(self) -> None:
        """Shows the calculator on the kernel at the cursor, or else on the kernel chosen in the session's view."""
        dialog = OccupancyDialog(self._window)
        page = self._sources.current
        lens = page.overlay.lens_at(page.editor.line) if page else None
        if lens:
            _fill_from_lens(dialog, lens)
        elif self._views.active:
            _fill_from_chosen_row(dialog, self._views.active)
        dialog.show()


def _fill_from_lens(dialog: OccupancyDialog, lens: Lens) -> None:
    kernel = lens.kernel
    block = lens.fit.block if lens.fit else None
    dialog.show_launch(kernel.arch, block, kernel.registers, lens.shared_bytes, kernel.barriers)


def _fill_from_chosen_row(dialog: OccupancyDialog, view: SessionView) -> None:
    # The traits are the values, by column, that the launches of the chosen row share.
    row = view.pane.target.traits if view.pane.ready and view.pane.target else {}
    threads = None
    if row.get("block_x"):
        threads = row["block_x"] * row["block_y"] * row["block_z"]
    shared_bytes = (row.get("static_shared_bytes") or 0) + (row.get("dynamic_shared_bytes") or 0)
    arch = usual_arch(view.entry.session)
    dialog.show_launch(arch, threads, row.get("registers"), shared_bytes, row.get("barriers"))


def _copy(page: SourcePage) -> None:
    pane, _ = page.focused_pane
    pane.copy()


def _find(page: SourcePage) -> None:
    pane, title = page.focused_pane
    page.find_bar.open(pane, title)


def _undo(page: SourcePage) -> None:
    if not page.editor.isReadOnly():
        page.editor.undo()


def _redo(page: SourcePage) -> None:
    if not page.editor.isReadOnly():
        page.editor.redo()
