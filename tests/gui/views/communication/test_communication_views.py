import pytest
from plotting import painted_texts
from support import FIXTURES, settle, show
from traces import job


@pytest.fixture
def window(open_window):
    return open_window(str(FIXTURES / "nccl-torch"))


def test_the_table_stands_under_the_verdict_and_leads_to_the_longest_call(qtbot, window):
    pane = show(qtbot, window, "collectives")
    assert "The late one is rank 1" in pane.verdict.text()
    assert pane.target.name == "all-reduce of 8 B"
    longest_ns = pane.target.span.duration_ns
    pane.each_call.click()
    settle(qtbot, window)
    calls = pane.table.records()
    assert (len(calls), pane.verdict.isVisible()) == (394, True)
    assert max(call["gpu_ns"] for call in calls if call["bytes"] == 8) == longest_ns


def test_each_size_has_a_dot_that_can_be_pointed_at(qtbot, window):
    pane = show(qtbot, window, "bandwidth-plot")
    plot = pane.figure
    assert {"1 KiB", "1 MiB", "1 MB/s", "all-gather"} <= set(painted_texts(pane))
    assert all(plot.chart.area.contains(plot.centre_of(dot)) for dot in plot.dots)
    hit = plot.hit_at(plot.centre_of(max(plot.dots, key=lambda dot: dot.log_bytes)))
    assert (hit.name, dict(hit.facts)["Bus"]) == ("all-reduce of 16.0 MiB", "794 MB/s")


def test_without_sizes_there_is_no_plot(qtbot, open_window):
    assert not show(qtbot, open_window(str(job("job"))), "bandwidth-plot").has_content
