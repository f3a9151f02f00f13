"""The window's actions, and where they stand in its menus and toolbar."""

from collections.abc import Iterator
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QMenu, QToolButton

from cudaprof.analysis.catalogue import TABLES
from cudaprof.gui.actions import Action
from cudaprof.gui.banners import Severity
from cudaprof.project.source import Source
from cudaprof.trace.names import NameStyle

if TYPE_CHECKING:
    from cudaprof.gui.window import Window

SEPARATOR = "-"
RECENT = "recent"
MENUS = {
    "&File": ("new", "open", RECENT, "sample", "-", "save", "import", "export", "-", "close", "quit"),
    "&Edit": ("copy", "find"),
    "&Profile": ("settings", "start", "stop"),
    "&View": (
        *(f"view.{kind.key}" for kind in TABLES),
        "-",
        *(f"names.{style}" for style in NameStyle),
        "-",
        "sessions",
        "output",
    ),
    "&Help": ("about",),
}
TOOLBAR = ("new", "open", "save", "-", "settings", "start", "stop", "-", "export")
_LABELLED = ("settings", "start", "stop")
_NAME_STYLES = {
    NameStyle.FULL: "&Full Names",
    NameStyle.BASE: "&Base Names",
    NameStyle.SUFFIX: "Base Names with Suffi&x",
}


def window_actions(window: "Window") -> Iterator[Action]:
    projects, profile, workspace, preferences = window.commands, window.profile, window.workspace, window.preferences

    def while_recording() -> str:
        return "A recording is running." if profile.recorder.running else ""

    def nothing_open() -> str:
        return while_recording() or (
            "" if workspace.file or workspace.files or workspace.settings else "Nothing is open."
        )

    def no_session() -> str:
        return "" if window.view else "No session is open."

    def no_table() -> str:
        return "" if window.view and window.view.pane else "No table is shown."

    def on_pane(command: str) -> None:
        if window.view and (pane := window.view.pane):
            {"export": pane.export, "copy": pane.copy, "find": pane.filter.setFocus}[command]()

    def about() -> None:
        window.banners.add(f"cudaprof {version('cudaprof')}, an open profiler for CUDA programs.", Severity.INFORMATION)

    yield Action("new", "&New Project…", projects.new, "Ctrl+N", "new", while_recording)
    yield Action("open", "&Open…", projects.open, "Ctrl+O", "open", while_recording)
    yield Action("sample", "Open Sa&mple Project", projects.open_sample, icon="session", why_not=while_recording)
    yield Action("save", "&Save", projects.save, "Ctrl+S", "save", nothing_open)
    yield Action("import", "&Import into Project…", projects.import_files, "Ctrl+I", "import", while_recording)
    yield Action("export", "&Export…", partial(on_pane, "export"), "Ctrl+E", "export", no_table)
    yield Action("close", "&Close Project", projects.close, "Ctrl+W", why_not=nothing_open)
    yield Action("quit", "&Quit", window.close, "Ctrl+Q")
    yield Action("copy", "&Copy Rows", partial(on_pane, "copy"), "Ctrl+C", why_not=no_table)
    yield Action("find", "&Filter Rows", partial(on_pane, "find"), "Ctrl+F", why_not=no_table)
    yield Action("settings", "Session S&ettings…", profile.edit_settings, "Ctrl+,", "settings")
    yield Action("start", "&Start", profile.start, "F5", "start", lambda: profile.why_no_start)
    yield Action(
        "stop",
        "S&top",
        profile.recorder.stop,
        "Shift+F5",
        "stop",
        lambda: "" if while_recording() else profile.why_no_device or "Nothing is being recorded.",
    )
    for number, kind in enumerate(TABLES, 1):
        yield Action(
            f"view.{kind.key}", kind.title, partial(window.show_tab, kind.key), f"Ctrl+{number}", why_not=no_session
        )
    for style, title in _NAME_STYLES.items():
        is_chosen = partial(lambda style: preferences.name_style is style, style)
        yield Action(
            f"names.{style}", title, partial(preferences.set_name_style, style), checked=is_chosen, group="names"
        )
    for key, dock in window.docks.items():
        is_shown = partial(lambda dock: not dock.isHidden(), dock)
        yield Action(key, dock.windowTitle(), dock.toggleViewAction().trigger, checked=is_shown)
    yield Action("about", "&About cudaprof", about)


def build_menus(window: "Window") -> None:
    for title, items in MENUS.items():
        menu = window.menuBar().addMenu(title)
        menu.aboutToShow.connect(window.refresh)
        menu.setToolTipsVisible(True)
        for item in items:
            if item == SEPARATOR:
                menu.addSeparator()
            elif item == RECENT:
                window.recent_menu = menu.addMenu("Open &Recent")
                window.recent_menu.aboutToShow.connect(partial(_fill_recent, window, window.recent_menu))
            else:
                menu.addAction(window.actions_by_id[item])

    toolbar = window.addToolBar("Toolbar")
    toolbar.setObjectName("toolbar")
    toolbar.setMovable(False)
    toolbar.setIconSize(QSize(20, 20))
    toolbar.toggleViewAction().setVisible(False)
    for item in TOOLBAR:
        if item == SEPARATOR:
            toolbar.addSeparator()
            continue
        toolbar.addAction(window.actions_by_id[item])
        if item in _LABELLED and isinstance(button := toolbar.widgetForAction(window.actions_by_id[item]), QToolButton):
            button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)


def _fill_recent(window: "Window", menu: QMenu) -> None:
    menu.clear()
    for path in window.preferences.recent_projects:
        entry = menu.addAction(str(path).replace("&", "&&"))
        entry.triggered.connect(lambda _=False, path=path: window.commands.open_sources([Source(path)]))
        entry.setEnabled(not window.profile.recorder.running)
    if menu.isEmpty():
        menu.addAction("No project has been opened yet").setEnabled(False)
