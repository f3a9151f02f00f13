"""The window's actions, and where they stand in its menus and toolbar."""

from collections.abc import Iterable, Iterator
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QMenu, QToolButton

from cudaprof.debugger.sanitizer import Tool
from cudaprof.gui.debug.docks import TITLES as DEBUG_PANES
from cudaprof.gui.look import theme
from cudaprof.gui.panes.banners import Severity
from cudaprof.gui.session.tabs import COMPARISON_TABS, FRAME_TABS, PLOT_TABS, TABS
from cudaprof.gui.shell.session_commands import SessionCommands
from cudaprof.gui.shell.view_commands import ViewCommands
from cudaprof.gui.state.actions import Action
from cudaprof.sessions.opening import Source
from cudaprof.trace.names import NameStyle

if TYPE_CHECKING:
    from cudaprof.gui.shell.window import Window

SEPARATOR = "-"
RECENT = "recent"
_SCHEMES = {"system": "Follow the &System", "light": "&Light", "dark": "&Dark"}
SESSION_MENU = (
    *("rename", "annotate", "-", "fetch", "rerun", "copy-settings", "-", "compare", "beside", "close-beside", "-"),
    *("close-file", "delete-session", "-", "properties"),
)
MENUS = {
    "&File": (
        *(
            "new",
            "open",
            "open-folder",
            "open-remote",
            RECENT,
            "sample",
            "-",
            "save",
            "save-as",
            "pack",
            "import",
            "export",
            "export-events",
            "-",
        ),
        *("close", "delete", "-", "quit"),
    ),
    "&Edit": (
        *("copy", "copy-cell", "-", "find", "next", "previous", "query", "-"),
        *("filter", "filter-target", "filter-span", "undo", "redo", "clear"),
    ),
    "&Profile": ("settings", "start", "stop", "-", "devices"),
    "&Session": SESSION_MENU,
    "&View": (
        *(f"view.{key}" for key in TABS),
        *("&Plots", "Co&mpare", "options", "-", "&Names", "&Colours", "-", "sessions", "output"),
    ),
    "&Navigate": (
        *("to-timeline", "to-table", "launch", "back", "forward", "-", "zoom-in", "zoom-out", "pan-left", "pan-right"),
        *("zoom-span", "zoom-all", "undo-zoom", "redo-zoom", "taller", "shorter"),
    ),
    "S&ource": (
        *("to-source", "go-to", "reload", "-", "build", "build-run", "build-settings", "-"),
        *("show-ptx", "show-sass", "unoptimised", "-", "calculator"),
    ),
    "&Debug": (
        *("debug", "debug-kernel", "debug-source", "pause", "end-debugging", "-"),
        *("step-over", "step-into", "step-out", "over-instruction", "into-instruction", "-"),
        *("breakpoint", "condition", "every-launch", "-", "Fo&cus", "freeze", "thaw", "-"),
        *("Pa&nes", "hexadecimal", "count-allocations", "-", *Tool),
    ),
    "F&rame": (
        *("capture", "capture-next", "-", *(f"view.{key}" for key in FRAME_TABS), "-"),
        *("previous-draw", "next-draw", "debug-pixel", "debug-vertex"),
    ),
    "&Help": ("manual", "about"),
}
SUBMENUS = {
    "&Plots": (
        *(f"view.{key}" for key in PLOT_TABS),
        "-",
        "plot-column",
        "plot-counters",
        "plot-histogram",
        "plot-durations",
    ),
    "Co&mpare": (*(f"view.{key}" for key in COMPARISON_TABS), "-", "report"),
    "Fo&cus": (*(f"{way}-{unit}" for unit in ("lane", "warp", "block") for way in ("previous", "next")), "to-thread"),
    "Pa&nes": tuple(f"pane.{key}" for key in DEBUG_PANES),
    "&Names": tuple(f"names.{style}" for style in NameStyle),
    "&Colours": (*(f"scheme.{scheme}" for scheme in _SCHEMES), "-", "colour", "reset-colours"),
}
PANE_MENU = (
    *(
        "to-source",
        "debug-kernel",
        "debug-pixel",
        "to-timeline",
        "to-table",
        "launch",
        "-",
        "filter-target",
        "filter-span",
        "zoom-span",
        "zoom-all",
        "-",
    ),
    *(
        "plot-column",
        "plot-counters",
        "plot-histogram",
        "plot-durations",
        "colour",
        "-",
        "copy",
        "copy-cell",
        "options",
        "export",
    ),
)
TOOLBAR = ("new", "open", "save", "-", "settings", "start", "stop", "-", "debug", "-", "export")
_LABELLED = ("settings", "start", "stop", "debug")
_NAME_STYLES = {
    NameStyle.FULL: "&Full Names",
    NameStyle.BASE: "&Base Names",
    NameStyle.SUFFIX: "Base Names with Suffi&x",
}


def window_actions(window: "Window") -> Iterator[Action]:
    sources = window.source_commands
    frames = window.frames
    yield from map(frames.also_for_frames, map(sources.also_for_sources, _session_actions(window)))
    yield from sources.actions()
    yield from map(frames.also_for_frames, window.debug.actions())
    yield from frames.actions()


def _session_actions(window: "Window") -> Iterator[Action]:
    projects, profile, workspace, preferences = window.commands, window.profile, window.workspace, window.preferences

    def while_recording() -> str:
        return "A recording is running." if profile.recorder.running else ""

    def nothing_open() -> str:
        return while_recording() or (
            "" if workspace.file or workspace.files or workspace.settings else "Nothing is open."
        )

    def no_project() -> str:
        return while_recording() or ("" if workspace.file else "No project is open.")

    def set_scheme(scheme: str) -> None:
        preferences.set("scheme", scheme)
        theme.apply(scheme)

    def about() -> None:
        window.banners.add(f"cudaprof {version('cudaprof')}, an open profiler for CUDA programs.", Severity.INFORMATION)

    yield Action("new", "&New Project…", projects.new, "Ctrl+N", "new", while_recording)
    yield Action("open", "&Open…", projects.open, "Ctrl+O", "open", while_recording)
    yield Action("open-folder", "Open &Folder of Ranks…", projects.open_folder, why_not=while_recording)
    yield Action("open-remote", "Open on a &Host…", projects.open_on_host, why_not=while_recording)
    yield Action("pack", "Pac&k into One File…", projects.pack, why_not=no_project)
    yield Action("sample", "Open Sa&mple Project", projects.open_sample, icon="session", why_not=while_recording)
    yield Action("save", "&Save", projects.save, "Ctrl+S", "save", nothing_open)
    yield Action("import", "&Import into Project…", projects.import_files, "Ctrl+I", "import", while_recording)
    yield Action(
        "save-as",
        "Save &As…",
        lambda: projects.save_as(window.view.entry.session.name if window.view else None),
        "Ctrl+Shift+S",
        why_not=nothing_open,
    )
    yield Action("delete", "&Delete Project…", projects.delete, why_not=no_project)
    yield Action("close", "&Close Project", projects.close, "Ctrl+W", why_not=nothing_open)
    yield Action("quit", "&Quit", window.close, "Ctrl+Q")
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
    yield Action("devices", "&Device Properties", profile.show_devices, why_not=lambda: profile.why_no_device)
    yield from SessionCommands(window).actions()
    yield from ViewCommands(window).actions()
    for scheme, title in _SCHEMES.items():
        is_chosen = partial(lambda scheme: preferences.get("scheme", "system") == scheme, scheme)
        yield Action(f"scheme.{scheme}", title, partial(set_scheme, scheme), checked=is_chosen, group="scheme")
    for style, title in _NAME_STYLES.items():
        is_chosen = partial(lambda style: preferences.name_style is style, style)
        yield Action(
            f"names.{style}", title, partial(preferences.set_name_style, style), checked=is_chosen, group="names"
        )
    for key, dock in (("sessions", window.docks.sessions), ("output", window.docks.output)):
        is_shown = partial(lambda dock: not dock.isHidden(), dock)
        yield Action(key, dock.windowTitle(), dock.toggleViewAction().trigger, checked=is_shown)
    yield Action("manual", "&Manual", window.show_manual, "F1")
    yield Action("about", "&About cudaprof", about)


def fill_menu(window: "Window", menu: QMenu, items: Iterable[str]) -> QMenu:
    menu.setToolTipsVisible(True)
    for item in items:
        if item == SEPARATOR:
            menu.addSeparator()
        elif item == RECENT:
            window.recent_menu = menu.addMenu("Open &Recent")
            window.recent_menu.aboutToShow.connect(partial(_fill_recent, window, window.recent_menu))
        elif item in SUBMENUS:
            fill_menu(window, menu.addMenu(item), SUBMENUS[item])
        else:
            menu.addAction(window.actions_by_id[item])
    return menu


def build_menus(window: "Window") -> None:
    for title, items in MENUS.items():
        fill_menu(window, window.menuBar().addMenu(title), items).aboutToShow.connect(window.refresh)

    toolbar = window.docks.toolbar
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
