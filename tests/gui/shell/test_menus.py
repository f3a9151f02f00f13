"""The menus, the manual, and what the window remembers."""

from declared_views import COMMON_VIEWS
from PySide6.QtCore import QUrl
from PySide6.QtGui import QPalette
from PySide6.QtWidgets import QApplication, QMenu
from support import act, show

from cudaprof.gui.dialogs.manual import Manual
from cudaprof.gui.look import theme
from cudaprof.reports.manual import page_titles


def test_every_action_is_in_a_menu_and_no_key_is_used_twice(open_window):
    window = open_window()
    actions = window.actions_by_id
    in_menus = {action for menu in window.menuBar().findChildren(QMenu) for action in menu.actions()}
    assert [name for name in actions if actions[name] not in in_menus] == []
    keys = [key for name in actions if (key := actions[name].shortcut().toString())]
    assert len(keys) == len(set(keys))


def test_f1_opens_the_manual_at_the_page_of_the_view_and_its_links_work(qtbot, window):
    pages = {}
    for key in COMMON_VIEWS:
        show(qtbot, window, key)
        act(qtbot, window, "manual")
        manual = window.findChild(Manual)
        pages[key] = manual.page
        assert manual.browser.toPlainText().startswith(page_titles()[manual.page])
    assert [pages[key] for key in ("overview", "timeline", "api", "width-plot")] == [
        "window",
        "timeline",
        "tables",
        "plots",
    ]
    manual.browser.setSource(QUrl("tables.html#cpu-time"))
    assert manual.contents.currentItem().text() == "Tables"


def test_the_layout_and_the_colour_scheme_are_remembered(qtbot, window, open_window):
    act(qtbot, window, "output")
    act(qtbot, window, "scheme.dark")
    window.close()
    theme.apply(theme.Scheme.SYSTEM)
    again = open_window()
    dark = QApplication.palette().color(QPalette.ColorRole.Base).lightness() < 50
    theme.apply(theme.Scheme.SYSTEM)
    assert (dark, again.docks.output.isVisible()) == (True, True)
