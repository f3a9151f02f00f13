"""Where each action stands in the menus and in the toolbar. An action is named by its id."""

from collections.abc import Collection, Sequence

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QMenu, QMenuBar, QToolBar, QToolButton

from cudaprof.debugger.sanitizer import Tool
from cudaprof.gui.debug.docks import TITLES as DEBUG_PANES
from cudaprof.gui.look.theme import Scheme
from cudaprof.gui.session.declaration import View, ViewGroup
from cudaprof.gui.state.actions import Actions
from cudaprof.results.name_styles import NameStyle


class Menu:
    """A menu as data. Separators stand between its sections. Each item of a section is an action's id or a submenu."""

    def __init__(self, title: str, *sections: Sequence["str | Menu | QMenu"]) -> None:
        self.title = title
        self.sections = sections

    def fill(self, menu: QMenu, actions: Actions, only_enabled: bool = False) -> None:
        menu.setToolTipsVisible(True)
        for section in self.sections:
            if not menu.isEmpty():
                menu.addSeparator()
            for item in section:
                if isinstance(item, Menu):
                    item.fill(menu.addMenu(item.title), actions)
                elif isinstance(item, QMenu):
                    menu.addMenu(item)
                elif actions[item].isEnabled() or not only_enabled:
                    menu.addAction(actions[item])


# These actions plot the row, bar or cell that is chosen.
_PLOTS_OF_CHOICE = ["plot-column", "plot-counters", "plot-histogram", "plot-durations"]

# This menu is in the menu bar, and also opens on a right click in the list of sessions.
SESSION_MENU = Menu(
    "&Session",
    ["rename", "annotate"],
    ["fetch", "rerun", "copy-settings"],
    ["compare", "beside", "close-beside"],
    ["close-file", "delete-session"],
    ["properties"],
)
# This menu opens only on a right click in a view.
PANE_MENU = Menu(
    "",
    ["to-code", "to-source", "debug-kernel", "debug-pixel", "to-timeline", "to-table", "launch"],
    ["filter-target", "filter-span", "zoom-span", "zoom-all"],
    [*_PLOTS_OF_CHOICE, "colour"],
    ["copy", "copy-cell", "options", "export"],
)
_EDIT_MENU = Menu(
    "&Edit",
    ["copy", "copy-cell"],
    ["find", "next", "previous", "query"],
    ["filter", "filter-target", "filter-span", "undo", "redo", "clear"],
)
_PROFILE_MENU = Menu("&Profile", ["settings", "start", "stop"], ["devices"])
_NAVIGATE_MENU = Menu(
    "&Navigate",
    ["to-timeline", "to-table", "to-code", "launch", "back", "forward"],
    [
        "zoom-in",
        "zoom-out",
        "pan-left",
        "pan-right",
        "zoom-span",
        "zoom-all",
        "undo-zoom",
        "redo-zoom",
        "taller",
        "shorter",
    ],
)
_SOURCE_MENU = Menu(
    "S&ource",
    ["to-source", "go-to", "reload"],
    ["build", "build-run", "build-settings"],
    ["show-ptx", "show-sass", "unoptimised"],
    ["calculator"],
)
_FOCUS_MENU = Menu(
    "Fo&cus",
    ["previous-lane", "next-lane", "previous-warp", "next-warp", "previous-block", "next-block", "to-thread"],
)
_DEBUG_MENU = Menu(
    "&Debug",
    ["debug", "debug-kernel", "debug-source", "pause", "end-debugging"],
    ["step-over", "step-into", "step-out", "over-instruction", "into-instruction"],
    ["breakpoint", "condition", "every-launch"],
    [_FOCUS_MENU, "freeze", "thaw"],
    [Menu("Pa&nes", [f"pane.{key}" for key in DEBUG_PANES]), "hexadecimal", "count-allocations"],
    list(Tool),  # Each of the sanitizer's tools is the id of its action.
)
_HELP_MENU = Menu("&Help", ["manual", "about"])

_TOOLBAR_SECTIONS = (["new", "open", "save"], ["settings", "start", "stop"], ["debug"], ["export"])
_LABELLED_IN_TOOLBAR = {"settings", "start", "stop", "debug"}
_TOOLBAR_ICON_SIZE = QSize(20, 20)


def fill_menu_bar(bar: QMenuBar, actions: Actions, views: Collection[View], recent_projects: QMenu) -> list[QMenu]:
    """Adds the menus to the bar, and returns them."""
    declared = (
        _file_menu(recent_projects),
        _EDIT_MENU,
        _PROFILE_MENU,
        SESSION_MENU,
        _view_menu(views),
        _NAVIGATE_MENU,
        _SOURCE_MENU,
        _DEBUG_MENU,
        _frame_menu(views),
        _HELP_MENU,
    )
    added = []
    for declaration in declared:
        menu = bar.addMenu(declaration.title)
        declaration.fill(menu, actions)
        added.append(menu)
    return added


def fill_toolbar(toolbar: QToolBar, actions: Actions) -> None:
    toolbar.setObjectName("toolbar")
    toolbar.setMovable(False)
    toolbar.setIconSize(_TOOLBAR_ICON_SIZE)
    toolbar.toggleViewAction().setVisible(False)
    for section in _TOOLBAR_SECTIONS:
        if toolbar.actions():
            toolbar.addSeparator()
        for action_id in section:
            toolbar.addAction(actions[action_id])
    for action_id in _LABELLED_IN_TOOLBAR:
        button = toolbar.widgetForAction(actions[action_id])
        assert isinstance(button, QToolButton)
        button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)


def _file_menu(recent_projects: QMenu) -> Menu:
    return Menu(
        "&File",
        ["new", "open", "open-folder", "open-remote", recent_projects, "sample"],
        ["save", "save-as", "pack", "import", "export", "export-events", "session-report"],
        ["close", "delete"],
        ["quit"],
    )


def _view_menu(views: Collection[View]) -> Menu:
    code = Menu("Co&de", _action_ids(views, ViewGroup.CODE))
    plots = Menu("&Plots", _action_ids(views, ViewGroup.PLOTS), _PLOTS_OF_CHOICE)
    compare = Menu("Co&mpare", _action_ids(views, ViewGroup.COMPARISON), ["report"])
    names = Menu("&Names", [f"names.{style}" for style in NameStyle])
    colours = Menu("&Colours", [f"scheme.{scheme}" for scheme in Scheme], ["colour", "reset-colours"])
    return Menu(
        "&View",
        [*_action_ids(views, ViewGroup.MAIN), code, plots, compare, "options"],
        [names, colours],
        ["sessions", "output"],
    )


def _frame_menu(views: Collection[View]) -> Menu:
    return Menu(
        "F&rame",
        ["capture", "capture-next"],
        _action_ids(views, ViewGroup.FRAME),
        ["previous-draw", "next-draw", "debug-pixel", "debug-vertex"],
    )


def _action_ids(views: Collection[View], group: ViewGroup) -> list[str]:
    return [view.action_id for view in views if view.group is group]
