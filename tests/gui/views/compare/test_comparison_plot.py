import shutil

from plotting import painted_texts
from PySide6.QtCore import QPointF
from support import RUNS, show


def test_the_totals_and_the_rows_say_how_they_changed(qtbot, open_window):
    shutil.copytree(RUNS, "runs")
    pane = show(qtbot, open_window("runs/sample.cpj::model-fp32"), "comparison")
    plot = pane.figure
    total = pane.view.hit(plot.chart.header.topLeft() + QPointF(5, 5))
    assert total.name == "Elapsed per steady step"
    assert dict(total.facts)["Change"] == "+15.5 ms, +78.1%"
    assert pane.view.hit(plot.rect_of(0).center()).name.startswith("Group of 11 GEMM kernels")
    assert {"Scale of the rows below", "▲ slower", "not run"} <= set(painted_texts(pane))

    # Too narrow for a second tick, the scale gives its room to the rows.
    pane.view.resize(400, 300)
    assert "0" not in painted_texts(pane)
    assert plot.chart.area.top() == plot.chart.header.bottom()
