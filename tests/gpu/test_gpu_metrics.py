"""The use of a real GPU's units lines up with the kernels that cause it."""

import sys

import numpy as np
import pytest
from support import PROGRAMS, query

import cudaprof
from cudaprof.analysis.timeline.timeline import load_timeline
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress

pytestmark = pytest.mark.gpu
# Two samples, of which one may straddle an edge.
MARGIN_NS = 400_000
PRODUCTS = """SELECT start_ns, end_ns FROM kernels
              WHERE name_id = (SELECT name_id FROM kernels GROUP BY ALL ORDER BY count(*) DESC LIMIT 1)"""
COPIES = "SELECT start_ns, end_ns FROM memcopies WHERE direction = 'DtoD'"
UPLOADS = "SELECT start_ns, end_ns FROM memcopies WHERE direction = 'HtoD' AND bytes > 1e8"
PAUSES = """SELECT * FROM (SELECT end_ns AS from_ns, lead(start_ns) OVER (ORDER BY start_ns) AS to_ns FROM work)
            WHERE to_ns - from_ns > 40e6"""


def mean_within(samples, spans):
    """Returns the mean of the values that hold well inside these spans."""
    moments = np.concatenate([np.linspace(start + MARGIN_NS, end - MARGIN_NS, 5) for start, end in spans])
    return samples.values[np.searchsorted(samples.events.starts, moments, "right") - 1].mean()


def test_the_tracks_line_up_with_the_work():
    profile = cudaprof.record([sys.executable, PROGRAMS / "units.py"], gpu_metrics=True)
    timeline = load_timeline(profile._opened.trace, NameStyle.BASE, Progress())
    lanes = {
        lane.title: samples for track in timeline.tracks for lane, samples in getattr(track, "samples", {}).items()
    }
    spans = {"products": PRODUCTS, "copies": COPIES, "uploads": UPLOADS, "pauses": PAUSES}
    means = {
        (title, during): mean_within(lanes[title], query(profile, sql))
        for title in ("SMs active", "Tensor cores", "DRAM read", "DRAM write", "PCIe in")
        for during, sql in spans.items()
    }
    print(means)
    assert means["SMs active", "products"] > 90
    assert 60 < means["Tensor cores", "products"] <= 100
    assert means["Tensor cores", "copies"] < 5
    assert means["DRAM read", "copies"] + means["DRAM write", "copies"] > 60
    assert means["PCIe in", "uploads"] > 5e9 > 10 * means["PCIe in", "pauses"]
    for title in ("SMs active", "Tensor cores", "DRAM read", "DRAM write"):
        assert means[title, "pauses"] < 5
    assert lanes["SM clock"].largest > 500
    assert lanes["Power"].largest > 1.5 * lanes["Power"].smallest
    assert 10 < lanes["Temperature"].largest < 110
