import numpy as np
import pytest
from allocating import BACKWARD, GIB, GPU_BYTES, MIB, TO_GPU, AllocatingProgram, training
from lined import operator
from traces import records, trace_of

from cudaprof.analysis.memory.categories import Category
from cudaprof.analysis.memory.groupings import MemoryGrouping
from cudaprof.analysis.memory.heaps import heaps_of
from cudaprof.analysis.memory.history import MOST_BANDS, OTHERS, history
from cudaprof.analysis.memory.holdings import holdings_at
from cudaprof.analysis.memory.overview import checked_moment, main_heap, memory_overview
from cudaprof.analysis.memory.tables import holdings_table, holdings_tree
from cudaprof.analysis.memory.usage import Usage, usage_at
from cudaprof.analysis.query.filtering import filtered
from cudaprof.errors import CudaprofError
from cudaprof.reports.memory import overview_text, telling_grouping
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Filter, Span


def peak_of(trace, time_ns=None):
    return holdings_at(trace, main_heap(trace, Progress()), time_ns, Progress())


def random_blocks(count):
    random = np.random.default_rng(1)
    starts = random.integers(0, 10_000, count).tolist()
    lives = random.integers(0, 300, count).tolist()
    sizes = random.integers(1, MIB, count).tolist()
    program = AllocatingProgram()
    for line, (start_ns, life_ns, size) in enumerate(zip(starts, lives, sizes, strict=True)):
        with program.at(1 + line % 15):
            program.malloc(size).update(start_ns=start_ns, end_ns=start_ns + life_ns if life_ns % 50 else None)
    levels = np.zeros(10_300, np.int64)
    for block in program.tables["allocations"]:
        levels[block["start_ns"] : block["end_ns"]] += block["bytes"]
    return program.trace(), levels


def test_the_peak_is_that_of_adding_up_every_moment_also_within_a_span():
    trace, levels = random_blocks(2000)
    peak = peak_of(trace)
    assert (peak.time_ns, peak.bytes) == (levels.argmax(), levels.max())
    assert peak_of(filtered(trace, Filter(span=Span(2000, 2100)), Progress())).bytes == levels[2000:2100].max()
    assert peak_of(trace, 777).bytes == levels[777]


@pytest.mark.parametrize("most", [50, 10_000])
def test_a_history_has_few_moments_and_all_peaks(most):
    trace, levels = random_blocks(2000)
    found = history(trace, main_heap(trace, Progress()), MemoryGrouping.LINE, Progress(), most_moments=most)
    assert len(found.times_ns) <= most
    assert found.usage.allocated_bytes.tolist() == levels[found.times_ns].tolist()
    assert found.usage.allocated_bytes.max() == levels.max()
    assert sum(band.bytes for band in found.bands).tolist() == levels[found.times_ns].tolist()
    assert (len(found.bands), found.bands[-1].name) == (MOST_BANDS, OTHERS)


def test_tensors_are_counted_and_split_by_what_they_are_for():
    peak = peak_of(training().trace())
    assert peak.by_category == {
        Category.ACTIVATIONS: 2 * GIB + 8 * MIB,
        Category.OPTIMISER_STATE: 256 * MIB,
        Category.PARAMETERS: 128 * MIB,
        Category.GRADIENTS: 64 * MIB,
        Category.REST: MIB,
    }
    by_module = records(holdings_table(peak, MemoryGrouping.MODULE), "name", "bytes", "blocks")
    assert by_module == [("layers.1", GIB + 72 * MIB, 3), ("layers.0", GIB, 1), ("(no module)", 385 * MIB, 4)]


def test_a_flame_holds_all_beneath_it():
    rows = records(holdings_tree(peak_of(training().trace())), "depth", "name", "line", "bytes")
    assert rows[:4] == [
        (0, "main", 3, 2 * GIB + 72 * MIB),
        (1, "layers.1", None, GIB + 72 * MIB),
        (2, "aten::linear", None, GIB + 72 * MIB),
        (3, "AddmmBackward0", None, 72 * MIB),
    ]


@pytest.mark.parametrize("knows_processes", [True, False])
def test_the_drivers_figures_are_shared_out_and_hold_between_readings(knows_processes):
    program = AllocatingProgram()
    program.tensor(GIB, within=program.segment(2 * GIB))
    program.read_driver(used=10 * GIB, own=3 * GIB if knows_processes else None)
    program.host(100_000)
    # This reading already has the segment that is about to be recorded.
    program.read_driver(used=14 * GIB, own=7 * GIB if knows_processes else None)
    program.segment(4 * GIB)
    program.malloc(MIB)
    trace = program.trace()
    rest, others = (GIB + MIB, 7 * GIB) if knows_processes else (None, None)
    usage = usage_at(trace, main_heap(trace, Progress()), program.now_ns, Progress())
    assert usage == Usage(GIB, 6 * GIB, rest, others, outside_bytes=8 * GIB + MIB, total_bytes=GPU_BYTES)


def test_processes_devices_and_pinned_memory_stay_apart():
    first = AllocatingProgram()
    first.malloc(GIB)
    first.malloc(9 * GIB, "pinned")
    first.device = 1
    first.malloc(2 * GIB)
    second = AllocatingProgram()
    second.malloc(3 * GIB)
    trace = trace_of(first.stored(), second.stored())
    heaps = [(heap.process, heap.device, heap.peak(None)[1] // GIB) for heap in heaps_of(trace, Progress())]
    assert heaps == [(0, None, 9), (0, 0, 1), (0, 1, 2), (1, 0, 3)]
    assert peak_of(trace).bytes == 3 * GIB
    assert peak_of(filtered(trace, Filter(device=1), Progress())).bytes == 2 * GIB
    assert main_heap(trace, Progress(), pinned=True).is_pinned
    with pytest.raises(CudaprofError, match="No memory was allocated with device 5"):
        peak_of(filtered(trace, Filter(device=5), Progress()))


def test_a_pool_is_said_to_be_one_and_its_blocks_are_not_counted_twice():
    program = AllocatingProgram()
    program.malloc(60 * GIB, allocator="XLA")
    program.malloc(4 * GIB, "pool reserve")
    program.malloc(GIB, "pool")
    peak = peak_of(program.trace())
    assert (peak.bytes, peak.heap.reserved_peak(None)[1]) == (61 * GIB, 64 * GIB)
    assert "pool of XLA" in peak.heap.pool_note
    with pytest.raises(CudaprofError, match="only for PyTorch"):
        holdings_table(peak, MemoryGrouping.CATEGORY)


def test_under_pytorch_a_stream_ordered_block_is_a_tensor():
    program = AllocatingProgram()
    program.malloc(GIB)
    with program.at(1, operator("aten::empty")):
        program.malloc(MIB, "pool")
    peak = peak_of(program.trace())
    assert (peak.bytes, peak.heap.counts_tensors) == (MIB, True)


def test_what_was_allocated_before_the_source_began_is_live_from_its_start():
    program = AllocatingProgram()
    early = program.tensor(GIB)
    program.free(early)
    early["start_ns"] = None
    program.tensor(MIB)
    assert peak_of(program.trace()).bytes == GIB


def test_a_process_that_has_ended_holds_nothing_although_it_never_freed():
    first = AllocatingProgram()
    first.malloc(9 * GIB)
    second = AllocatingProgram()
    second.host(5000)
    second.malloc(GIB)
    trace = trace_of(first.stored(), second.stored())
    late = filtered(trace, Filter(span=Span(first.now_ns + 1, second.now_ns + 1)), Progress())
    assert peak_of(late).bytes == GIB
    assert checked_moment(trace, main_heap(trace, Progress()), "100s", Progress()) == first.now_ns


def test_a_free_that_waits_for_the_gpu_does_not_swell_the_rest_of_the_process():
    program = AllocatingProgram()
    segment = program.segment(4 * GIB)
    program.tensor(MIB)
    program.host(100_000)
    program.read_driver(used=5 * GIB, own=5 * GIB)
    program.host(100_000)
    program.free_segment(segment)
    program.host(100_000)
    program.read_driver(used=6 * GIB, own=5 * GIB)
    trace = program.trace()
    assert usage_at(trace, main_heap(trace, Progress()), program.now_ns, Progress()).rest_of_process_bytes == GIB


def test_what_autograd_frees_after_its_last_allocation_is_no_gradient():
    program = AllocatingProgram()
    main_thread = program.thread
    with program.at(1, TO_GPU):
        program.tensor(GIB)
    program.thread = main_thread + 1
    program.tables["threads"].append({"thread": program.thread, "name": "pt_autograd_0"})
    with program.at(2, BACKWARD):
        passed_on = program.tensor(GIB)
        gradient = program.tensor(GIB)
        program.free(passed_on)
    program.thread = main_thread
    program.free(gradient)
    categories = (Category.PARAMETERS, Category.GRADIENTS, Category.ACTIVATIONS)
    assert peak_of(program.trace()).by_category == dict.fromkeys(categories, GIB)


def test_what_a_loss_saves_counts_as_activations_even_without_a_backward_pass():
    program = AllocatingProgram()
    with program.at(1, operator("aten::cross_entropy_loss")):
        program.tensor(GIB)
    assert peak_of(program.trace()).by_category == {Category.ACTIVATIONS: GIB}


def test_a_trace_without_lines_is_shown_by_operator_and_says_what_it_missed():
    program = AllocatingProgram()
    program.tensor(GIB)["start_ns"] = None
    with program.at(operator("aten::mm")):
        program.tensor(MIB)
    trace = program.trace()
    overview = memory_overview(trace, main_heap(trace, Progress()), None, Progress())
    assert telling_grouping(overview.peak) is MemoryGrouping.OPERATOR
    assert "1.00 GiB was allocated before the recording began" in overview_text(overview, True, None)
