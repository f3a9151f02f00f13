"""What lets the keyboard reach every part of the window: the keys that move the focus and turn the tabs."""

from collections.abc import Iterator
from functools import partial

from PySide6.QtWidgets import QDockWidget, QStackedWidget

from cudaprof.gui.editor.pages import SourcePages
from cudaprof.gui.session.area import SessionViews
from cudaprof.gui.session.view import SessionView
from cudaprof.gui.shell.menus.front import Front
from cudaprof.gui.state.actions import Action


def focus_actions(front: Front, sessions_dock: QDockWidget, views: SessionViews) -> Iterator[Action]:
    yield Action("to-sessions", "&Sessions", partial(_focus_dock, sessions_dock), "Alt+1")
    yield front.view.action("to-tabs", "&Tabs", lambda view: view.tabs.main_row.setFocus(), "Alt+2")
    with_views = front.view.where(lambda view: len(view.tabs.views_row.offered) > 1, "This tab has a single view.")
    yield with_views.action("to-views", "The Tab's Vie&ws", lambda view: view.tabs.views_row.setFocus(), "Alt+3")
    yield front.view.action("to-view", "The &View", SessionView.focus_pane, "Alt+4")
    side_by_side = front.view.where(lambda _: views.main and views.beside, "No session is open to the side.")
    yield side_by_side.action("to-other-side", "The &Other Side", lambda _: views.focus_other_side(), "Alt+5")

    yield front.view.action("next-tab", "&Next Tab", lambda view: view.tabs.main_row.step(1), "Ctrl+Tab")
    yield front.view.action("previous-tab", "&Previous Tab", lambda view: view.tabs.main_row.step(-1), "Ctrl+Shift+Tab")
    yield with_views.action("next-view", "N&ext View", lambda view: view.tabs.views_row.step(1), "Ctrl+PgDown")
    yield with_views.action("previous-view", "P&revious View", lambda view: view.tabs.views_row.step(-1), "Ctrl+PgUp")


def turning_pages(sources: SourcePages, centre: QStackedWidget) -> Action:
    """Declares the action that goes through the open source files, and then back to the session."""

    def turn() -> None:
        sources.tabs.setCurrentIndex((sources.tabs.currentIndex() + 1) % sources.tabs.count())
        if shown := sources.current or centre.currentWidget():
            shown.setFocus()

    def why_not() -> str:
        return "" if sources.pages else "No source file is open."

    return Action("next-source", "Next Source &File", turn, "Alt+6", why_not=why_not)


def _focus_dock(dock: QDockWidget) -> None:
    dock.show()
    dock.raise_()
    content = dock.widget()
    assert content
    content.activateWindow()  # The dock may float.
    content.setFocus()
