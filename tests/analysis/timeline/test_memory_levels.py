"""The timeline's levels of memory agree with the heaps, whole, sketched or refined."""

import numpy as np
import pytest
from allocating import MIB, AllocatingProgram, leaking

from cudaprof.analysis.memory.heaps import heaps_of
from cudaprof.analysis.query.filtering import filtered
from cudaprof.analysis.timeline import memory_levels
from cudaprof.analysis.timeline.memory import MemoryInUse
from cudaprof.analysis.timeline.memory_levels import exact_within, sketched_levels, takes_long_to_sketch, tiles_of
from cudaprof.analysis.timeline.timeline import load_timeline
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Filter, Span
from cudaprof.trace.remembering import ResultStore


class Store(ResultStore, dict):
    read = dict.get
    write = dict.__setitem__


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr(memory_levels, "BLOCKS_IN_TILE", 30)
    monkeypatch.setattr(memory_levels, "GRAINS", 2)


@pytest.mark.usefixtures("small_tiles")
def test_a_sketch_keeps_the_peak_and_its_tiles_have_every_change():
    trace = leaking().trace()
    curve = heaps_of(trace, Progress())[0].allocated.curve
    (sketch,) = sketched_levels(trace, Progress()).values()
    (exact,) = exact_within(trace, tiles_of(trace), Progress()).values()
    assert len(sketch.times_ns) < len(exact.times_ns) == 1 + len(curve.allocation_times) + len(curve.free_times)
    assert sketch.bytes.max() == curve.peak()[1]
    for levels in (sketch, exact):
        assert np.array_equal(levels.bytes, curve.at(levels.times_ns))


@pytest.mark.usefixtures("small_tiles")
def test_a_sketch_is_stored_and_made_anew_if_it_is_damaged():
    store = Store()
    sketches = []
    for is_damaged in (False, True, False):
        trace = leaking().trace()
        trace.store = store
        assert takes_long_to_sketch(trace) == (not sketches)
        sketches += [levels.bytes.tolist() for levels in sketched_levels(trace, Progress()).values()]
        if is_damaged:
            store.update(dict.fromkeys(store, b"damaged"))
    assert sketches[0] == sketches[1] == sketches[2]


def test_earlier_blocks_count_and_pinned_ones_do_not_and_the_filter_is_obeyed():
    program = AllocatingProgram()
    program.malloc(MIB)["start_ns"] = None
    program.malloc(16 * MIB, "pinned")
    program.free(program.malloc(2 * MIB))
    program.launch("k")
    program.device = 1
    program.malloc(4 * MIB)

    def values(**only):
        trace = filtered(program.trace(), Filter(**only), Progress())
        track = load_timeline(trace, NameStyle.BASE, Progress()).track(MemoryInUse)
        return [(samples.values // MIB).tolist() for samples in track.samples.values()]

    assert values() == [[1, 3, 1], [0, 4]]
    assert values(device=1) == [[0, 4]]
    assert values(span=Span(4500, 4600)) == [[3]]
