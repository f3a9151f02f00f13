import pytest
from plotting import FLOAT, painted_texts, turn_wheel, with_options
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QTextDocument
from support import show

from cudaprof.gui.plots.view import tooltip


def test_a_list_that_fits_zooms_from_zero_and_the_zoom_can_be_undone(qtbot, window):
    pane = show(qtbot, window, "summary-plot")
    whole = pane.place.end
    turn_wheel(pane, 2)
    assert (pane.place.start, pane.place.end) == pytest.approx((0, whole / 1.3**2))
    pane.navigation.step_history(forwards=False)
    assert pane.place.end == pytest.approx(whole)


def test_a_long_list_scrolls_and_zooms_with_control(qtbot, window):
    pane = with_options(qtbot, window, "column-plot", table="calls")
    whole = pane.place.end
    with qtbot.assertNotEmitted(pane.changed):
        turn_wheel(pane, -1)
    assert pane.place.scroll_px > 0
    assert pane.place.end == whole
    turn_wheel(pane, 1, Qt.KeyboardModifier.ControlModifier)
    assert pane.place.end < whole


def test_a_bar_is_as_long_as_the_axis_says_and_has_its_kernels_colour(qtbot, window):
    pane = show(qtbot, window, "summary-plot")
    bar = pane.figure.bar(1)
    end_x = round(pane.figure.chart.x_of(bar.value))
    y = round(pane.figure.rect_of(1).center().y())
    picture = pane.view.drawing.grab().toImage()
    assert picture.pixel(end_x - 2, y) & 0xFFFFFF == bar.colour
    assert picture.pixel(end_x + 2, y) & 0xFFFFFF != bar.colour


def test_a_template_is_plain_text_in_the_label_the_legend_and_the_tooltip(qtbot, window):
    pane = show(qtbot, window, "summary-plot")
    assert sum("scale<float>" in text for text in painted_texts(pane)) == 2
    row = next(row for row in range(pane.figure.count) if pane.figure.bar(row).name == FLOAT)
    shown = QTextDocument()
    shown.setHtml(tooltip(pane.view.hit(pane.figure.rect_of(row).center())))
    assert FLOAT in shown.toPlainText()


def test_only_a_bar_that_the_zoom_cuts_off_has_its_tip_marked(qtbot, window):
    pane = show(qtbot, window, "summary-plot")
    plot = pane.figure

    def marked_rows():
        picture = pane.view.drawing.grab().toImage()
        tips = [QPoint(int(plot.chart.area.right()) - 2, int(plot.rect_of(row).center().y())) for row in range(2)]
        return [row for row, tip in enumerate(tips) if picture.pixelColor(tip) == plot.chart.look.ink]

    assert marked_rows() == []
    pane.navigation.show_stretch(0, (plot.bar(0).value + plot.bar(1).value) / 2)
    assert marked_rows() == [0]


@pytest.mark.parametrize("key", ["summary-plot", "width-plot"])
def test_a_drag_that_begins_beside_the_area_measures_from_its_edge(qtbot, window, key):
    pane = show(qtbot, window, key)
    area = pane.figure.chart.area.toRect()
    # The list of bars leaves room below its last row.
    y = area.bottom() + 20 if key == "summary-plot" else area.center().y()
    end = QPoint(area.x() + 100, y)
    qtbot.mousePress(pane.view.drawing, Qt.MouseButton.LeftButton, pos=QPoint(area.x() - 30, y))
    qtbot.wait(20)  # pyqtgraph drops a move that follows another at once.
    qtbot.mouseMove(pane.view.drawing, end)
    qtbot.mouseRelease(pane.view.drawing, Qt.MouseButton.LeftButton, pos=end)
    assert pane.place.measured == pytest.approx((pane.place.start, pane.figure.chart.value_at(end.x())))


def test_a_narrow_legend_says_how_many_names_it_leaves_out(qtbot, window):
    pane = show(qtbot, window, "summary-plot")
    pane.view.resize(200, 400)
    assert any(text.startswith("and ") and text.endswith(" more") for text in painted_texts(pane))
