from PySide6.QtCore import QPointF
from support import show
from traces import job


def test_each_ranks_parts_fill_the_span_and_the_slow_kernel_can_be_pointed_at(qtbot, open_window):
    pane = show(qtbot, open_window(str(job("job", slow=2))), "ranks-plot")
    plot = pane.figure
    for row in range(plot.count):
        assert max(segment.end for segment in plot.segments(row)) == plot.ranks.span_ns
    pane.grab()
    names = [hit.name for y in range(pane.view.height()) if (hit := pane.view.hit(QPointF(30, y)))]
    assert list(dict.fromkeys(names)) == ["gemm", "Rank 2", "Rank 0", "Rank 1", "Rank 3"]
