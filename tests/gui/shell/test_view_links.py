"""The Visual Profiler's tables and plots are one click from any tab."""

from PySide6.QtCore import Qt
from support import show


def test_each_link_turns_to_its_view(qtbot, window):
    show(qtbot, window, "timeline")
    for key, button in window.view_links.buttons.items():
        assert button.isVisible()
        qtbot.mouseClick(button, Qt.MouseButton.LeftButton)
        assert window.view.current.key == key


def test_there_are_no_links_without_a_session(open_window):
    assert not open_window().view_links.isVisible()
