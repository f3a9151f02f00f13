"""The views of memory, as a user goes through them."""

from functools import partial
from pathlib import Path

import numpy as np
from allocating import GIB, MIB, AllocatingProgram, leaking, session_of, training
from plotting import click_link, painted_texts, with_options
from PySide6.QtCore import QPointF, Qt
from running import GEMM
from support import act, column_texts, cudaprof, settle, show
from traces import records

from cudaprof.analysis.details.sheet import MemoryLink
from cudaprof.analysis.timeline import memory_levels
from cudaprof.analysis.timeline.memory import MemoryInUse
from cudaprof.gui.views.memory import history_plot
from cudaprof.trace.filter import Span

TEXTS = {3: "y = model(x)  # <b>", 8: "history.append(y)"}


def stored(program, name="run"):
    return session_of(name, partial(program.stored, TEXTS))


def rows(pane):
    return dict(zip(column_texts(pane, "name"), column_texts(pane, "bytes"), strict=True))


def point_at(plot, time_ns):
    return QPointF(plot.chart.x_of(time_ns), plot.chart.area.bottom() - 2)


def choose(qtbot, window, box, index):
    box.setCurrentIndex(index)
    box.activated.emit(index)
    settle(qtbot, window)


def three_blocks():
    """Holds 1, 3, 7 and then 6 MiB, for a millisecond each. It also has pinned memory, and another device."""
    program = AllocatingProgram()
    program.malloc(5 * MIB, "pinned")
    for line, mib in ((1, 1), (3, 2), (8, 4)):
        with program.at(line):
            program.malloc(mib * MIB)
            program.launch(GEMM, 1000)
            program.wait()
    program.free(program.tables["allocations"][1])
    program.launch(GEMM, 1000)
    program.device = 1
    program.malloc(2 * MIB)
    return program


def test_the_peak_is_shown_by_line_and_by_category_and_leads_to_its_source(qtbot, open_window):
    window = open_window(stored(training()))
    pane = show(qtbot, window, "live-memory")
    assert rows(pane)["train.py:3"] == "2.07 GiB"
    assert pane.panel.place.text() == "train.py:3"
    margin = pane.panel.source.file.margin
    assert dict(records(margin, "line", "bytes"))[3] == 2 * GIB + 72 * MIB
    assert pane.controls.summary.text().startswith("At the peak")
    choose(qtbot, window, pane.controls.groupings, 3)
    assert not {"category", "growth_bytes_per_step"} & {column.key for column in pane.table.columns}
    held = rows(pane)
    assert (held["parameters"], held["gradients"], held["optimiser state"]) == ("128 MiB", "64.0 MiB", "256 MiB")
    flames = show(qtbot, window, "memory-flame-plot").plot
    assert flames.flames.total == 2 * GIB + (128 + 64 + 256 + 8 + 1) * MIB


def test_the_layers_add_up_to_what_the_driver_counts_and_others_do_not_dwarf_the_heap(qtbot, open_window):
    program = training()
    program.host(100_000)
    program.read_driver(used=70 * GIB, own=21 * GIB)
    pane = with_options(qtbot, open_window(stored(program)), "memory-plot", legend=True)
    assert [layer.name for layer in pane.plot.layers][-3:] == [
        "Reserved, but free",
        "Rest of the process",
        "Other processes",
    ]
    assert sum(layer.bytes[-1] for layer in pane.plot.layers) == 70 * GIB
    assert pane.plot.top_bytes == 50 * GIB
    assert "up to 70.0 GiB is in use" in pane.plot.title
    assert "Peak 2.45 GiB" in painted_texts(pane)


def test_a_moment_that_is_picked_in_the_plot_holds_in_every_view(qtbot, open_window):
    window = open_window(stored(three_blocks()))
    pane = show(qtbot, window, "memory-plot")
    point = point_at(pane.plot, 1_500_000)
    assert pane.view.hit(point).name.startswith("3.00 MiB allocated")
    pane.view.click(point, Qt.MouseButton.LeftButton)
    pane.view.activated.emit()
    settle(qtbot, window)
    live = window.view.pane
    assert rows(live) == {"train.py:3": "2.00 MiB", "train.py:1": "1.00 MiB"}
    assert show(qtbot, window, "memory-flame-plot").plot.flames.total == 3 * MIB
    show(qtbot, window, "live-memory").controls.to_peak.click()
    settle(qtbot, window)
    assert list(rows(live)) == ["train.py:8", "train.py:3", "train.py:1"]


def test_a_moment_can_be_picked_on_the_timeline(qtbot, open_window):
    window = open_window(stored(three_blocks()))
    pane = show(qtbot, window, "timeline")
    lane = pane.timeline.timeline.track(MemoryInUse).lanes[0]
    point = QPointF(pane.timeline.chart.x_of(3_500_000), pane.timeline.row_rect(lane, 0).center().y())
    pane.view.click(point, Qt.MouseButton.LeftButton)
    settle(qtbot, window)
    (link,) = (entry.link for entry in pane.details.sheet.sections[0].entries if isinstance(entry.link, MemoryLink))
    pane.details.followed.emit(link)
    settle(qtbot, window)
    assert rows(window.view.pane) == {"train.py:8": "4.00 MiB", "train.py:3": "2.00 MiB"}


def test_another_device_or_pinned_memory_can_be_chosen(qtbot, open_window):
    window = open_window(stored(three_blocks()))
    pane = show(qtbot, window, "live-memory")
    heaps = pane.controls.heaps
    assert [heaps.itemText(index).split(" of ")[0] for index in range(3)] == ["Pinned memory", "Device 0", "Device 1"]
    choose(qtbot, window, heaps, 0)
    assert list(rows(pane).values()) == ["5.00 MiB"]
    assert show(qtbot, window, "memory-plot").plot.focus.heap.is_pinned
    window.view.filter_bar.narrow(device=1)
    settle(qtbot, window)
    assert list(rows(show(qtbot, window, "live-memory")).values()) == ["2.00 MiB"]


def test_a_pool_is_said_to_be_one_and_has_no_categories(qtbot, open_window):
    program = AllocatingProgram()
    program.malloc(GIB, allocator="XLA")
    program.launch(GEMM)
    window = open_window(stored(program))
    assert show(qtbot, window, "memory-plot").plot.title.startswith("The pool of XLA")
    pane = show(qtbot, window, "live-memory")
    assert "counts the pool of XLA" in pane.controls.summary.text()
    choose(qtbot, window, pane.controls.groupings, 3)
    assert not pane.has_content
    assert "by line (no categories are known)" in show(qtbot, window, "memory-plot").plot.title


def test_a_failure_is_marked_and_explained_and_the_overview_tells_of_it(qtbot, open_window):
    program = leaking()
    with program.at(3):
        program.fail(GIB, "tensor")
    window = open_window(stored(program))
    overview = " ".join(painted_texts(window.view.pane))
    assert "Peak memory: 7.95 GiB" in overview
    assert "Memory grows from step to step" in overview
    plot = click_link(qtbot, window, "Show over time").plot
    hit = plot.hit_at(point_at(plot, plot.failures[0].time_ns))
    assert (hit.name.split(" at ")[0], hit.facts) == (
        "Out of memory",
        [("Asked for", "1.00 GiB"), ("By", "train.py:3")],
    )
    show(qtbot, window, "overview")
    live = click_link(qtbot, window, "train.py:8  history.append(y)")
    assert (live.target.name, live.panel.place.text()) == ("train.py:8", "train.py:8")
    show(qtbot, window, "overview")
    page = " ".join(painted_texts(click_link(qtbot, window, "Show the report")))
    assert "A request for 1.00 GiB at train.py:3 failed" in page
    assert "y = model(x)  # <b>" in page
    # The line that asked has freed all its tensors by then.
    assert click_link(qtbot, window, "train.py:3").panel.place.text() == "train.py:3"


def test_compare_gives_the_change_in_the_peak_by_line(qtbot, open_window):
    stored(training(), "base")
    window = open_window(stored(training(activation_bytes=2 * GIB), "new"))
    pane = show(qtbot, window, "changed-memory")
    assert pane.peaks.text().startswith("Peak memory: from 2.45 GiB to 4.45 GiB")
    assert (column_texts(pane, "name")[0], column_texts(pane, "change_bytes")[0]) == ("train.py:3", "2.00 GiB")
    pane.view.select(0)
    act(qtbot, window, "to-code")
    assert window.view.pane.panel.place.text() == "train.py:3"


def test_a_long_history_keeps_its_peak_and_is_exact_once_zoomed_in(qtbot, open_window, monkeypatch):
    monkeypatch.setattr(history_plot, "_MOMENTS_IN_VIEW", 20)
    monkeypatch.setattr(memory_levels, "BLOCKS_IN_TILE", 30)
    monkeypatch.setattr(memory_levels, "GRAINS", 2)
    window = open_window(stored(training()))
    pane = show(qtbot, window, "memory-plot")
    peak = pane.plot.focus.holdings
    assert np.sum([layer.bytes for layer in pane.plot.layers[:-1]], axis=0).max() == peak.bytes
    curve = peak.heap.allocated.curve
    moment_ns = int(curve.allocation_times[53])
    pane.navigation.show_stretch(moment_ns - 2000, moment_ns + 2000)
    qtbot.waitUntil(lambda: pane.plot._shown.history.is_exact)
    assert [layer.name for layer in pane.plot._shown.layers] == [layer.name for layer in pane.plot.layers]

    timeline = show(qtbot, window, "timeline")
    timeline.navigation.show_stretch(moment_ns - 2000, moment_ns + 2000)
    view = Span(moment_ns - 2000, moment_ns + 2000)
    qtbot.waitUntil(lambda: timeline.timeline.timeline.track(MemoryInUse).serves(view))
    (samples,) = timeline.timeline.timeline.track(MemoryInUse).samples.values()
    assert samples.values[samples.events.starts == moment_ns].tolist() == [curve.level(moment_ns)]


def test_the_plot_is_drawn_without_a_window():
    cudaprof("plot", stored(three_blocks()), "--view", "memory", "-o", "memory.svg")
    assert "Peak 7.00 MiB" in Path("memory.svg").read_text()
