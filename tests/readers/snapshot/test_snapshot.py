import copy
import gzip
import pickle
from pathlib import Path

import pytest
from imported import trace_of_file
from logs import written
from snapshots import BASE, EXAMPLE, MIB, entry, freed, segment
from spools import rows

import cudaprof
from cudaprof.trace.needs import Need

BLOCKS = """SELECT block.kind, start_ns, end_ns, bytes, user_line FROM allocations block
            LEFT JOIN stacks USING (stack_id) ORDER BY block.kind, start_ns NULLS FIRST, bytes"""


def read(snapshot):
    return trace_of_file(written(pickle.dumps(snapshot), "dump.pickle"))


@pytest.mark.parametrize("protocol", [2, 4])
def test_a_history_gives_lives_with_the_sizes_of_blocks_and_the_failure(protocol):
    trace = trace_of_file(written(gzip.compress(pickle.dumps(EXAMPLE, protocol)), "dump.pickle.gz"))
    assert rows(trace, BLOCKS) == [
        ("device", 0, None, 20 * MIB, 3),
        ("tensor", 10_000, None, 4 * MIB, 3),
        ("tensor", 20_000, 40_000, 16 * MIB, 4),
    ]
    failures = """SELECT time_ns, requested_bytes, allocated_bytes, reserved_bytes, free_bytes, user_line, operator
                  FROM allocation_failures JOIN stacks USING (stack_id)"""
    assert rows(trace, failures) == [(30_000, 900 * MIB, 20 * MIB, 20 * MIB, 7 * MIB, 5, "aten::add")]
    assert rows(trace, "SELECT DISTINCT name FROM stacks ORDER BY name") == [("aten::add",), ("step",)]
    assert rows(trace, "SELECT device FROM devices") == [(0,)]
    assert {Need.MEMORY, Need.TIMESTAMPS} <= trace.offers


def test_a_history_that_has_lost_its_beginning_keeps_what_was_live_then():
    trace = read(EXAMPLE | {"device_traces": [EXAMPLE["device_traces"][0][3:]]})
    assert rows(trace, BLOCKS) == [
        ("device", None, None, 20 * MIB, None),
        ("tensor", None, None, 4 * MIB, 3),
        ("tensor", None, 10_000, 16 * MIB, None),
    ]


@pytest.mark.parametrize("snapshot", [{"segments": EXAMPLE["segments"], "device_traces": [[]]}, EXAMPLE["segments"]])
def test_without_a_history_there_is_only_the_final_state(snapshot):
    trace = read(snapshot)
    assert rows(trace, BLOCKS) == [("device", None, None, 20 * MIB, None), ("tensor", None, None, 4 * MIB, 3)]
    assert Need.TIMESTAMPS not in trace.offers


def test_a_history_without_times_keeps_its_order_but_shows_no_times():
    snapshot = copy.deepcopy(EXAMPLE)
    for event in snapshot["device_traces"][0]:
        del event["time_us"]
    assert [row[1:3] for row in rows(read(snapshot), BLOCKS)] == [(0, None), (1, None), (2, 4)]
    assert cudaprof.open("dump.pickle").sql("SELECT start_ns FROM allocations")["start_ns"].null_count == 3


def test_a_block_that_another_stream_still_uses_is_no_tensor_but_bounds_its_neighbour():
    history = [entry("free_requested", 0, 4 * MIB, 16 * MIB), entry("alloc", 0, 0, 3 * MIB), *freed(0, 0, 3 * MIB)]
    final = segment(0, (4 * MIB, "inactive"), (16 * MIB, "active_pending_free"))
    _, *tensors = rows(read({"segments": [final], "device_traces": [history]}), BLOCKS)
    assert tensors == [("tensor", None, 0, 16 * MIB, None), ("tensor", 1, 2, 4 * MIB, 1)]


@pytest.mark.parametrize(
    ("settings", "requested", "size"),
    [
        ({}, 1, 512),
        ({}, 18 * MIB + 1, 18 * MIB + 512),
        ({}, 19 * MIB, 20 * MIB),
        ({"expandable_segments": True}, 19 * MIB, 19 * MIB),
        ({"max_split_size": 8 * MIB}, 9 * MIB, 20 * MIB),
        ({"roundup_power2_divisions": {"1": 4}}, 1200, 1536),
        ({"roundup_power2_divisions": {"8": 4}}, 9 * MIB, 10 * MIB),
    ],
)
def test_a_request_is_rounded_as_the_allocator_does(settings, requested, size):
    history = [
        entry("segment_alloc", 0, 0, 20 * MIB),
        entry("alloc", 1, 0, requested),
        *freed(2, 0, requested),
        entry("segment_free", 3, 0, 20 * MIB),
    ]
    trace = read({"segments": [], "device_traces": [history], "allocator_settings": settings})
    assert rows(trace, BLOCKS) == [("device", 0, 3000, 20 * MIB, 1), ("tensor", 1000, 2000, size, 1)]
    assert rows(trace, "SELECT DISTINCT address FROM allocations") == [(BASE,)]


def test_expandable_segments_are_unmapped_in_other_pieces_than_they_were_mapped():
    history = [entry("segment_map", 0, 2 * MIB, 8 * MIB, line=6), entry("segment_unmap", 1, 4 * MIB, 6 * MIB)]
    trace = read({"segments": [segment(0, (4 * MIB, "inactive"), is_expandable=True)], "device_traces": [history]})
    assert rows(trace, BLOCKS) == [
        ("mapped", None, None, 2 * MIB, None),
        ("mapped", 0, None, 2 * MIB, 6),
        ("mapped", 0, 1000, 6 * MIB, 6),
    ]


class Touch:
    def __reduce__(self):
        return Path.touch, (Path("touched"),)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (pickle.dumps({"segments": [Touch()]}), "holds Python objects"),
        (pickle.dumps({"segments": [Touch()]}, protocol=2), "holds Python objects"),
        (pickle.dumps({"weights": [1, 2]}), "is a pickle, but no memory snapshot"),
        (pickle.dumps({"segments": [{"address": "here"}]}), "is damaged, or is no memory snapshot"),
        (pickle.dumps({"segments": [segment(0, frames=[7])]}), "a stack in it cannot be read"),
        (pickle.dumps({"segments": []}), "without memory"),
        (pickle.dumps(EXAMPLE)[:-40], "is cut short"),
    ],
    ids=range(7),
)
def test_what_is_no_sound_snapshot_is_refused_and_nothing_in_it_is_run(content, words):
    with pytest.raises(cudaprof.CudaprofError, match=f"^input.*{words}"):
        cudaprof.open(written(content, "input"))
    assert not Path("touched").exists()
