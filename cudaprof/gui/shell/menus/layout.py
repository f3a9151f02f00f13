"""Where each action stands in the menus and in the toolbar. An action is named by its id."""

from collections.abc import Collection, Sequence

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QMainWindow, QMenu, QMenuBar, QToolBar, QToolButton

from cudaprof.debugger.sanitizer import Tool
from cudaprof.gui.debug.docks import TITLES as DEBUG_PANES
from cudaprof.gui.look.theme import Scheme
from cudaprof.gui.session.declaration import View, ViewGroup
from cudaprof.gui.state.actions import Actions
from cudaprof.results.name_styles import NameStyle
from cudaprof.trace.needs import Need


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

# The further sections of a group's submenu in the View menu.
_AFTER_THE_VIEWS = {ViewGroup.KERNELS: [_PLOTS_OF_CHOICE], ViewGroup.COMPARISON: [["report"]]}

# This menu is in the menu bar, and also opens on a right click in the list of sessions.
SESSION_MENU = Menu(
    "&Session",
    ["rename", "annotate"],
    ["fetch", "rerun", "copy-settings"],
    ["compare", "beside", "link", "close-beside"],
    ["move-up", "move-down"],
    ["close-file", "delete-session"],
    ["properties"],
)
# This menu opens only on a right click in a view.
PANE_MENU = Menu(
    "",
    ["to-kernel", "to-code", "to-source", "debug-kernel", "debug-pixel", "to-timeline", "to-table", "launch"],
    ["filter-target", "filter-span", "zoom-span", "zoom-all"],
    ["pin-lane", "hide-lane", "show-lanes", "add-bookmark", "rename-bookmark", "remove-bookmark"],
    [*_PLOTS_OF_CHOICE, "colour"],
    ["copy", "copy-cell", "copy-details", "sort", "columns", "options", "export"],
)
_EDIT_MENU = Menu(
    "&Edit",
    ["copy", "copy-cell"],
    ["sort", "columns"],
    ["find", "next", "previous", "query"],
    ["filter", "filter-target", "filter-span", "steady", "undo", "redo", "clear"],
)
_PROFILE_MENU = Menu(
    "&Profile",
    ["settings", "start", "stop"],
    ["snapshot", "to-live"],
    ["watch-folder", "open-watched", "stop-watching"],
    ["devices"],
)
_GO_TO_MENU = Menu(
    "&Go To",
    ["to-sessions", "to-tabs", "to-views", "to-view", "to-other-side", "next-source"],
    ["next-tab", "previous-tab", "next-view", "previous-view"],
)
_NAVIGATE_MENU = Menu(
    "&Navigate",
    [_GO_TO_MENU],
    ["to-timeline", "to-table", "to-kernel", "to-code", "back", "forward"],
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
_LANES_MENU = Menu(
    "&Lanes",
    ["lane-above", "lane-below"],
    ["pin-lane", "hide-lane", "fold-lane", "lane-up", "lane-down"],
    ["show-lanes", "reset-lanes"],
)
_BOOKMARKS_MENU = Menu(
    "&Bookmarks", ["add-bookmark", "rename-bookmark", "remove-bookmark"], ["next-bookmark", "previous-bookmark"]
)
_TIMELINE_MENU = Menu(
    "&Timeline",
    ["launch"],
    ["next-gap", "previous-gap", "next-step", "previous-step", "next-event", "previous-event"],
    ["fold-details", "copy-details", "choose-nothing"],
    [_LANES_MENU, _BOOKMARKS_MENU],
)
_SOURCE_MENU = Menu(
    "S&ource",
    ["to-source", "go-to", "reload"],
    ["replace", "comment", "larger-font", "smaller-font", "usual-font"],
    ["build", "build-run", "build-settings"],
    ["show-recorded", "show-ptx", "show-sass", "unoptimised"],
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
_TOOLBAR_ICON_SIZE = QSize(16, 16)
_TOOLBAR_HEIGHT_PX = 26


def fill_menu_bar(bar: QMenuBar, actions: Actions, views: Collection[View], recent_menu: QMenu) -> list[QMenu]:
    """Adds the menus to the bar, and returns them."""
    declared = (
        _file_menu(recent_menu),
        _EDIT_MENU,
        _PROFILE_MENU,
        SESSION_MENU,
        _view_menu(views),
        _NAVIGATE_MENU,
        _TIMELINE_MENU,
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


def add_toolbar(window: QMainWindow, actions: Actions) -> QToolBar:
    """Puts the toolbar into the menu bar's free corner, where it takes no height from the views."""
    toolbar = _toolbar(window, actions)
    if window.menuBar().isNativeMenuBar():  # The desktop shows such a bar, which has no corner.
        window.addToolBar(toolbar)
    else:
        window.menuBar().setCornerWidget(toolbar)
    return toolbar


def fit_toolbar(window: QMainWindow, toolbar: QToolBar, actions: Actions) -> None:
    """Drops the toolbar's labels, and then the toolbar, where it would push menus out of the window."""
    bar = window.menuBar()
    for style in (Qt.ToolButtonStyle.ToolButtonTextBesideIcon, Qt.ToolButtonStyle.ToolButtonIconOnly):
        for action_id in _LABELLED_IN_TOOLBAR:
            button = toolbar.widgetForAction(actions[action_id])
            assert isinstance(button, QToolButton)
            button.setToolButtonStyle(style)
        if bar.isNativeMenuBar():
            return
        bar.setCornerWidget(toolbar)  # This also has the bar measure its corner again.
        if bar.sizeHint().width() <= window.width():
            toolbar.show()
            return
    toolbar.hide()


def _toolbar(window: QMainWindow, actions: Actions) -> QToolBar:
    toolbar = QToolBar("Toolbar", window)
    toolbar.setObjectName("toolbar")
    toolbar.setMovable(False)
    toolbar.setFixedHeight(_TOOLBAR_HEIGHT_PX)
    toolbar.setIconSize(_TOOLBAR_ICON_SIZE)
    toolbar.toggleViewAction().setVisible(False)
    for section in _TOOLBAR_SECTIONS:
        if toolbar.actions():
            toolbar.addSeparator()
        for action_id in section:
            toolbar.addAction(actions[action_id])
    return toolbar


def _file_menu(recent_menu: QMenu) -> Menu:
    return Menu(
        "&File",
        ["new", "open", "open-folder", "open-remote", recent_menu, "sample"],
        ["save", "save-as", "pack", "import", "export", "export-events", "session-report"],
        ["close", "delete"],
        ["quit"],
    )


def _view_menu(views: Collection[View]) -> Menu:
    names = Menu("&Names", [f"names.{style}" for style in NameStyle])
    colours = Menu("&Colours", [f"scheme.{scheme}" for scheme in Scheme], ["colour", "reset-colours"])
    return Menu(
        "&View",
        _items_for_views([view for view in views if Need.FRAME not in view.needs]),
        ["options"],
        [names, colours],
        ["sessions", "output"],
        ["dismiss", "cancel"],
    )


def _frame_menu(views: Collection[View]) -> Menu:
    return Menu(
        "F&rame",
        ["capture", "capture-next"],
        [view.action_id for view in views if Need.FRAME in view.needs],
        ["previous-draw", "next-draw", "debug-pixel", "debug-vertex"],
    )


def _items_for_views(views: Collection[View]) -> list[str | Menu]:
    """Returns a submenu for each group of views. A view that is alone in its group needs none."""
    items: list[str | Menu] = []
    for group in dict.fromkeys(view.group for view in views):
        action_ids = [view.action_id for view in views if view.group is group]
        if len(action_ids) == 1:
            items += action_ids
        else:
            items.append(Menu(group.menu_title, action_ids, *_AFTER_THE_VIEWS.get(group, [])))
    return items
