from pathlib import Path

import pytest
from traces import HOPPER, trace_of

from cudaprof.analysis.events.extent import extent
from cudaprof.analysis.query.filtering import filtered
from cudaprof.system.progress import Progress
from cudaprof.trace.census import gpu_problems
from cudaprof.trace.cutting import cut
from cudaprof.trace.filter import Filter, Span
from cudaprof.trace.needs import Need
from cudaprof.trace.schema import EVENT_TABLES, MEMORY_TABLES
from cudaprof.trace.selection import Selection
from cudaprof.trace.writer import Process, ProcessWriter

FOLDER = Path("trace")
# The start and the end of each block, by its size.
LIVES = {1: (None, None), 2: (None, 5), 3: (10, 20), 4: (10, 35), 5: (32, 38), 6: (36, 90), 7: (60, None)}


@pytest.fixture
def stored():
    return write_blocks()


def write_blocks(failures_ns=()):
    with ProcessWriter(FOLDER, Process("host", 1, 0, 0), [HOPPER]) as writer:
        step = {"name_id": writer.range_name("step"), "thread": 1, "style": "push/pop"}
        writer.add_rows("ranges", [step | {"start_ns": 30, "end_ns": 40}])
        blocks = [{"bytes": size, "start_ns": start, "end_ns": end} for size, (start, end) in LIVES.items()]
        writer.add_rows("allocations", [block | {"device": 0, "kind": "device"} for block in blocks])
        writer.add("allocation_failures", {"time_ns": failures_ns})
        return writer.finish()[0]


def lives(trace):
    return {row["bytes"]: (row["start_ns"], row["end_ns"]) for row in trace.query("FROM allocations").to_pylist()}


@pytest.mark.parametrize(
    ("wanted", "sizes"),
    [
        (Filter(span=Span(30, 40)), [1, 4, 5, 6]),
        (Filter(span=Span(0, 10)), [1, 2]),
        (Filter(name="add", stream=7, nvtx_range="step"), list(LIVES)),
        (Filter(device=1), []),
    ],
    ids=str,
)
def test_a_filter_keeps_what_is_live(stored, wanted, sizes):
    assert lives(filtered(trace_of(stored), wanted, Progress())) == {size: LIVES[size] for size in sizes}


@pytest.mark.parametrize(
    ("name", "kept"), [("step", {1: (None, None), 4: (None, 35), 5: (32, 38), 6: (36, None)}), ("never opened", {})]
)
def test_a_selection_keeps_what_is_live_but_no_time_outside_itself(stored, name, kept):
    cut(FOLDER, stored, Selection(nvtx_range=name), started_ns=0)
    assert lives(trace_of(stored)) == kept


def test_a_selection_keeps_a_later_failure_and_what_was_live_at_it():
    stored = write_blocks(failures_ns=[70])
    cut(FOLDER, stored, Selection(nvtx_range="step"), started_ns=0)
    trace = trace_of(stored)
    assert lives(trace) == {1: (None, None), 4: (None, 35), 5: (32, 38), 6: (36, None), 7: (60, None)}
    assert trace.query("FROM allocation_failures")["time_ns"].to_pylist() == [70]


def test_blocks_neither_widen_the_run_nor_count_as_untimed(stored):
    trace = trace_of(stored)
    assert Need.MEMORY in trace.offers
    assert extent(trace, EVENT_TABLES, Progress()) == Span(30, 40)
    assert extent(trace, MEMORY_TABLES, Progress()) == Span(5, 90)
    assert gpu_problems(FOLDER, [stored]) == []
