"""What the Source menu does, and what the others do while a source is shown."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from cudaprof.analysis.events.labels import shown_names
from cudaprof.collector.settings import Settings
from cudaprof.compiler.locating import files_defining
from cudaprof.errors import CudaprofError, explain
from cudaprof.gui.dialogs import questions
from cudaprof.gui.dialogs.consent import obtain_consent
from cudaprof.gui.editor.code_panes import TITLES
from cudaprof.gui.editor.page import SourcePage
from cudaprof.gui.editor.pages import SourcePages
from cudaprof.gui.editor.running import Running
from cudaprof.gui.editor.settings_dialog import BuildSettingsDialog
from cudaprof.gui.occupancy.calculator import OccupancyDialog
from cudaprof.gui.panes.banners import Banners
from cudaprof.gui.recording.commands import ProfileCommands
from cudaprof.gui.session.area import SessionViews
from cudaprof.gui.state.actions import Action
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.state.workspace import Workspace
from cudaprof.project.consent import Request
from cudaprof.sessions.host_sources import files_on_host, on_this_machine
from cudaprof.sessions.measured import program_of, source_folders, usual_arch
from cudaprof.system.progress import Progress
from cudaprof.trace.names import base_name

NO_SOURCE = "No source file is shown."
OnPage = Callable[[SourcePage], object]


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
        self._workspace = workspace
        self._preferences = preferences
        self._why_debugging = why_debugging
        self._running = Running(window, profile, tasks, workspace, banners)
        self._declined: set[Settings] = set()
        self._sources.run_wanted.connect(self._running.run)
        self._views.source_wanted.connect(self.show_kernel)

    def _on_page(self, key: str, title: str, run: OnPage, keys: str = "") -> Action:
        sources = self._sources
        return Action(
            key,
            title,
            lambda: sources.current and run(sources.current),
            keys,
            why_not=lambda: "" if sources.current else NO_SOURCE,
        )

    def actions(self) -> Iterator[Action]:
        on_page = self._on_page
        yield Action(
            "to-source",
            "Show Kernel's &Source",
            lambda: self.show_kernel(self._views.chosen_kernel or "", None),
            "Ctrl+K",
            why_not=lambda: "" if self._views.chosen_kernel else "Choose a kernel first.",
        )
        yield on_page("go-to", "&Go to Function, Symbol or Line", _go_to, "Ctrl+G")
        yield on_page("reload", "Re&load from Disk", self._reload)
        yield on_page("build", "&Build", partial(self._build, run=False), "F7")
        run = on_page("build-run", "Build and &Run", partial(self._build, run=True), "Ctrl+F5")
        yield replace(run, why_not=lambda: run.why_not() or self._why_no_gpu() or self._why_debugging())
        yield on_page("build-settings", "Advanced Build S&ettings…", self._edit_settings, "Shift+F7")
        for key, title in TITLES.items():
            is_shown = partial(self._preferences.get, f"show-{key}", True)
            yield replace(on_page(f"show-{key}", title, partial(self._toggle, f"show-{key}")), checked=is_shown)
        yield replace(
            on_page(
                "unoptimised", "&Unoptimised", lambda page: page.unit.show_code(unoptimised=not page.unit.unoptimised)
            ),
            checked=lambda: bool(self._sources.current and self._sources.current.unit.unoptimised),
        )
        yield Action("calculator", "&Occupancy Calculator", self._calculate)

    def _why_no_gpu(self) -> str:
        return self._running.why_no_gpu(self._sources.current.unit.path) if self._sources.current else ""

    def also_for_sources(self, action: Action) -> Action:
        """Gives an action of the other menus its meaning for a source, if it has one."""
        meanings: dict[str, tuple[str, OnPage]] = {
            "save": ("&Save", self._sources.save),
            "close": ("&Close File", self._sources.close),
            "copy": ("&Copy", lambda page: page.focused_pane[0].copy()),
            "find": ("&Find", lambda page: page.find_bar.open(*page.focused_pane)),
            "next": (action.title, lambda page: page.find_bar.step(True)),
            "previous": (action.title, lambda page: page.find_bar.step(False)),
            "undo": ("&Undo", lambda page: None if page.editor.isReadOnly() else page.editor.undo()),
            "redo": ("&Redo", lambda page: None if page.editor.isReadOnly() else page.editor.redo()),
        }
        if action.id not in meanings:
            return action
        (title, run), sources = meanings[action.id], self._sources
        return replace(
            action,
            run=lambda: run(sources.current) if sources.current else action.run(),
            why_not=lambda: "" if sources.current else action.why_not(),
            title_now=lambda: title if sources.current else action.title,
        )

    def show_kernel(self, shown: str, otherwise: Callable[[], object] | None) -> None:
        """`shown` is its name in the active session's style."""
        view = self._views.active
        assert view
        assert view.subject
        name = next(full for full, own in shown_names(view.subject.trace, view.subject.style).items() if own == shown)
        place = view.entry.file, view.entry.session
        compiled = (kernel for page in self._sources.pages for b in page.unit.compiled.builds for kernel in b.kernels)
        known = sorted({Path(kernel.file) for kernel in compiled if kernel.file and kernel.name == name})

        own, now = view.entry.session.settings, self._workspace.placed_settings
        mapping = now.source_map if now else ()
        on_host = bool(own and own.host and self._may_search_host(own, asks_again=otherwise is None))

        def find(progress: Progress) -> list[Path]:
            found, folders = [], [*(Path(ours) for _, ours in mapping), *source_folders(*place)]
            if own and on_host:
                found = files_on_host(
                    name, replace(own, source_map=place[0].placed(own).source_map or mapping), progress
                )
            found = found or on_this_machine(files_defining(name, folders, program_of(*place), progress))
            return [path for path in found if path in known] or found or known

        def done(paths: list[Path]) -> None:
            missing = (
                f"No source of {base_name(name)} was found near the program or the project. If you have it, open it."
            )
            if len(paths) > 1:
                paths = [
                    Path(path)
                    for path in questions.pick(self._window, f"Which {base_name(name)} ran?", list(map(str, paths)))
                ]
            elif not paths:
                self._tasks.said.emit(missing)
            if paths:
                self._sources.open(paths[0], function=name)
            elif otherwise and view is self._views.active:
                otherwise()

        self._tasks.start(view, "Looking for the source", find, done, slot="source")

    def _may_search_host(self, settings: Settings, asks_again: bool) -> bool:
        """Returns whether the user has agreed to connect. Once they have declined, a double-click does not nag."""
        request = Request(settings)
        if settings in self._declined and not asks_again:
            return request.is_agreed
        if obtain_consent(self._window, "Connect to this host to look for the kernel's source?", request):
            return True
        self._declined.add(settings)
        return False

    def _reload(self, page: SourcePage) -> None:
        try:
            page.document.reload()
        except (CudaprofError, OSError) as error:
            self._tasks.failed.emit(explain(error))

    def _build(self, page: SourcePage, run: bool) -> None:
        if all(self._sources.save(other) for other in self._sources.unsaved if other.path in page.unit.files):
            page.unit.analyse(run or page.unit.plan.run_after_build)

    def _edit_settings(self, page: SourcePage) -> None:
        unit, dialog = page.unit, BuildSettingsDialog(self._window, page.unit.path, page.unit.plan)

        def accepted() -> None:
            unit.plan = dialog.plan
            unit.plan.remember(unit.path, self._preferences)
            unit.analyse(unit.plan.run_after_build)

        dialog.accepted.connect(accepted)
        dialog.open()

    def _toggle(self, key: str, _: SourcePage) -> None:
        self._preferences.set(key, not self._preferences.get(key, True))
        self._sources.refresh()

    def _calculate(self) -> None:
        """It begins with the kernel at the cursor, or the chosen row's."""
        page, view = self._sources.current, self._views.active
        dialog = OccupancyDialog(self._window)
        if page and (lens := page.overlay.lens_at(page.editor.line)):
            kernel = lens.kernel
            block = lens.fit.block if lens.fit else None
            dialog.show_launch(kernel.arch, block, kernel.registers, lens.shared_bytes, kernel.barriers)
        elif view:
            row = view.pane.target.traits if view.pane.ready and view.pane.target else {}
            threads = row.get("block_x") and row["block_x"] * row["block_y"] * row["block_z"]
            shared = (row.get("static_shared_bytes") or 0) + (row.get("dynamic_shared_bytes") or 0)
            dialog.show_launch(
                usual_arch(view.entry.session), threads, row.get("registers"), shared, row.get("barriers")
            )
        dialog.show()


def _go_to(page: SourcePage) -> None:
    page.go_to.setFocus()
    page.go_to.selectAll()
    if not page.go_to.text():
        page.go_to.completer().complete()
