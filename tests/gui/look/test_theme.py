"""The window's icons, colours and style sheet."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QCheckBox, QComboBox, QLabel, QLineEdit, QPushButton, QTabBar, QVBoxLayout, QWidget

from cudaprof.debugger.radix import Radix
from cudaprof.debugger.values import Value
from cudaprof.gui.debug.value_tree import ValueTree
from cudaprof.gui.look import design, theme
from cudaprof.resources import RESOURCES

# The least ratios of WCAG 2's level AA.
TEXT_CONTRAST = 4.5
MARK_CONTRAST = 3

both_schemes = pytest.mark.parametrize("shades", [design.LIGHT, design.DARK], ids=["light", "dark"])


def luminance(colour):
    def linear(channel):
        return channel / 12.92 if channel <= 0.04045 else ((channel + 0.055) / 1.055) ** 2.4

    return 0.2126 * linear(colour.redF()) + 0.7152 * linear(colour.greenF()) + 0.0722 * linear(colour.blueF())


def contrast(one, other):
    darker, lighter = sorted([luminance(one), luminance(other)])
    return (lighter + 0.05) / (darker + 0.05)


@pytest.fixture
def themed(qapp):
    theme.install(qapp)
    yield qapp
    theme.apply(theme.Scheme.SYSTEM)


def test_every_icon_can_be_drawn(qapp):
    assert [path.name for path in RESOURCES.glob("*/*.svg") if not QSvgRenderer(str(path)).isValid()] == []


@both_schemes
def test_every_text_is_readable_on_every_background(shades):
    assert contrast(QColor("black"), QColor("white")) == pytest.approx(21)
    for text in ("text", "muted_text", "link", "good_text", "warning_text", "error_text"):
        for background in ("sheet", "chrome", "menu_bar", "hover", "selection"):
            assert contrast(getattr(shades, text), getattr(shades, background)) >= TEXT_CONTRAST, (text, background)
    assert contrast(theme.ON_ACCENT, theme.ACCENT) >= TEXT_CONTRAST


@both_schemes
def test_marks_stand_out(shades):
    for mark in (theme.ACCENT, theme.GOOD, theme.WARNING, theme.ERROR):
        for background in (shades.sheet, shades.chrome):
            assert contrast(mark, background) >= MARK_CONTRAST, mark.name()


def test_text_keeps_its_colours_in_docks_and_bars(open_window):
    window = open_window()
    for holder in (window.docks.sessions, window.menuBar(), window.statusBar()):
        label = QLabel(holder)
        label.ensurePolished()
        assert label.palette().windowText().color() == design.LIGHT.text
        assert label.palette().placeholderText().color() == design.LIGHT.muted_text


def test_a_changed_value_follows_a_change_of_scheme(themed, qtbot):
    tree = ValueTree(columns=3)
    qtbot.addWidget(tree)
    tree.show()
    tree.show_values([Value("i", "1")], "a stop", Radix.DECIMAL, changed=[("i",)])
    theme.apply(theme.Scheme.DARK)
    themed.processEvents()
    assert tree.topLevelItem(0).foreground(1).color() == design.DARK.error_text


def tab_bar():
    bar = QTabBar()
    bar.addTab("Tab")
    return bar


@pytest.mark.parametrize("make", [QLineEdit, QComboBox, QCheckBox, QPushButton, tab_bar, lambda: theme.button("Flat")])
def test_the_focus_is_visible(themed, qtbot, make):
    window = QWidget()
    qtbot.addWidget(window)
    layout = QVBoxLayout(window)
    first = QLineEdit()
    control = make()
    layout.addWidget(first)
    layout.addWidget(control)
    with qtbot.waitActive(window):
        window.show()
    without_focus = control.grab().toImage()
    qtbot.keyClick(first, Qt.Key.Key_Tab)
    assert control.hasFocus()
    assert control.grab().toImage() != without_focus


def test_open_widgets_follow_a_change_of_scheme(themed, qtbot):
    window = QWidget()
    qtbot.addWidget(window)
    field = QLineEdit(window)
    label = theme.label("Text")
    label.setParent(window)
    window.show()
    for scheme, shades in [(theme.Scheme.DARK, design.DARK), (theme.Scheme.SYSTEM, design.LIGHT)]:
        theme.apply(scheme)
        themed.processEvents()
        assert theme.shades() is shades
        assert label.palette().windowText().color() == shades.text
        assert field.palette().text().color() == shades.text
        assert field.grab().toImage().pixelColor(field.rect().center()) == shades.sheet
