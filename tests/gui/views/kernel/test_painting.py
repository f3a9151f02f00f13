"""What a kernel's page shows."""

import pytest
from logs import NVPROF_METRICS, NVPROF_SUMMARY, written
from lxml import etree
from plotting import painted_texts
from support import FIXTURES, cudaprof, settle, show

from cudaprof.analysis.kernel.results import Part
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.trace.needs import Need


def test_a_whole_page_fits_the_window_and_a_narrow_one_scrolls(qtbot, open_window):
    window = open_window(FIXTURES / "ncu-full.csv.gz")
    window.resize(1280, 720)
    pane = show(qtbot, window, "kernel")
    pane.show_target(Target(EventKind.WORK, {"name": "strided"}))
    settle(qtbot, window)
    texts = painted_texts(pane)
    assert {"512 MiB", "64.0 MiB", "3.91 TB/s", "81.2% of its roof", "waits for memory", "85.0%"} <= set(texts)
    assert pane.view.overflow_px == 0
    pane.view.resize(400, 500)
    assert pane.view.overflow_px > 0


@pytest.mark.parametrize(("setting", "error"), [("kernel=gemm", "no kernel"), ("base=other", "no base")])
def test_a_picture_is_refused_for_a_kernel_or_a_base_that_is_not_there(setting, error):
    refused = cudaprof("plot", FIXTURES / "ncu-raw.csv.gz", "--view", "kernel", "--set", setting, "-o", "page.svg")
    assert (refused.returncode, error in refused.stderr) == (2, True)


def test_a_picture_keeps_a_templates_name_as_text():
    assert cudaprof("plot", FIXTURES / "ncu-raw.csv.gz", "--view", "kernel", "-o", "page.svg").returncode == 0
    assert "scale<float>" in "".join(etree.parse("page.svg").getroot().itertext())


@pytest.mark.parametrize("log", [NVPROF_SUMMARY, NVPROF_METRICS], ids=["totals", "metrics without times"])
def test_a_file_without_single_calls_says_why_it_has_no_histogram(qtbot, open_window, log):
    pane = show(qtbot, open_window(written(log)), "kernel")
    assert pane.page.pages.new.absent[Part.SPREAD] == Need.SINGLE_CALLS.value
    assert "Calls" in painted_texts(pane)
