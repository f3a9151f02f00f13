"""What the tests of plots share."""

from pathlib import Path

from lxml import etree
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication
from support import settle, show

from cudaprof.gui.plots.export import draw_picture

FLOAT = "void scale<float>(float*, float)"


def with_options(qtbot, window, key, **options):
    pane = show(qtbot, window, key)
    for option, value in options.items():
        pane.set_option(option.replace("_", "-"), value)
    settle(qtbot, window)
    return pane


def drawn_as_svg(pane):
    return etree.fromstring(draw_picture(pane.view, Path("plot.svg")))


def painted_texts(pane):
    return [element.text.strip() for element in drawn_as_svg(pane).iterfind(".//{*}text")]


def turn_wheel(pane, notches, modifiers=Qt.KeyboardModifier.NoModifier):
    """Turns the wheel over the middle of the plot's area."""
    point = pane.figure.chart.area.center()
    turn = QPoint(0, 120 * notches)
    event = QWheelEvent(
        point, point, QPoint(), turn, Qt.MouseButton.NoButton, modifiers, Qt.ScrollPhase.NoScrollPhase, False
    )
    QApplication.sendEvent(pane.view.drawing, event)


def details_of(pane, title):
    """The texts of the rows that the timeline's details panel shows under a title."""
    (rows,) = [rows for rows in pane.details.lists if rows.section.title == title]
    return [tuple(cell.text for cell in entry.cells) for entry in rows.entries]


def click_link(qtbot, window, name):
    """Clicks a link at the left of a page, or at the right of one of its columns. Returns the pane that it leads to."""
    view = window.view.pane.view
    points = (QPointF(x, y) for y in range(0, view.height(), 5) for x in (40, 0.38 * view.width(), view.width() - 40))
    point = next(point for point in points if (hit := view.hit(point)) and hit.link and hit.name == name)
    view.click(point, Qt.MouseButton.LeftButton)
    settle(qtbot, window)
    return window.view.pane
