from dataclasses import replace

import numpy as np
import pytest
from allocating import GIB, MIB, AllocatingProgram, generating, leaking, looping, training
from lined import module, operator
from running import GEMM, NORM
from traces import records, trace_of, user_line

from cudaprof.analysis.memory.groupings import MemoryGrouping
from cudaprof.analysis.memory.overview import main_heap, memory_overview
from cudaprof.analysis.memory.tables import holdings_table
from cudaprof.analysis.memory.wording import growth_text, kept_text
from cudaprof.reports.memory import overview_text
from cudaprof.system.progress import Progress


def overview_of(trace):
    return memory_overview(trace, main_heap(trace, Progress()), None, Progress())


def growth_of(program):
    return overview_of(program.trace()).growth


def keeping(is_kept, size=MIB):
    def step(program, number):
        with program.at(4):
            if is_kept(number):
                program.malloc(size)

    return looping(step, count=60)


def test_a_leak_has_its_exact_rate_and_lines():
    growth = growth_of(leaking())
    assert growth.is_leak
    assert [(line.line, line.bytes) for line in growth.lines] == [(8, 448 * MIB), (6, 64 * MIB)]


@pytest.mark.parametrize(
    ("is_kept", "bytes_per_step"),
    [
        pytest.param(lambda number: number % 5 == 0, MIB / 5, id="now and then"),
        pytest.param(lambda number: number % 8 == 3, MIB / 8, id="at each checkpoint"),
        pytest.param(lambda number: number > 35, MIB, id="from late on"),
        pytest.param(lambda number: number < 20, 0, id="a cache that fills early"),
        pytest.param(lambda number: number < 54, 0, id="a cache that fills late"),
        pytest.param(lambda number: number in (0, 1, 2, 3, 4, 6, 8, 11, 14, 20, 33, 44), 0, id="ever rarer misses"),
    ],
)
def test_growth_must_go_on_to_the_end(is_kept, bytes_per_step):
    assert growth_of(keeping(is_kept)).bytes_per_step == round(bytes_per_step)


def test_logged_losses_are_measured_but_are_no_leak():
    growth = growth_of(keeping(lambda _: True, size=512))
    assert (growth.bytes_per_step, growth.is_leak) == (512, False)


@pytest.mark.parametrize("kept_steps", [1, 10])
def test_results_of_varying_size_that_are_kept_for_a_while_are_no_growth(kept_steps):
    sizes = np.random.default_rng(3).integers(MIB, GIB, 24).tolist()
    recent = []

    def step(program, number):
        with program.at(4):
            recent.append(program.malloc(sizes[number]))
        if len(recent) > kept_steps:
            program.free(recent.pop(0))

    assert growth_of(looping(step)).bytes_per_step == 0


def test_a_tensor_that_is_concatenated_in_each_step_grows():
    whole = []

    def concatenate(program, number):
        with program.at(7):
            whole.append(program.tensor((number + 1) * MIB))
        if number:
            program.free(whole.pop(0))

    assert growth_of(training(each_step=concatenate)).bytes_per_step == MIB


def test_an_extension_may_leak_beside_pytorch():
    def call_extension(program, _):
        with program.at(9):
            program.malloc(MIB)

    assert [(line.line, line.bytes) for line in growth_of(training(each_step=call_extension)).lines] == [(9, MIB)]


@pytest.mark.parametrize("appends", [False, True])
@pytest.mark.parametrize("calls", [1, 2, 5])
def test_a_kv_cache_is_no_leak(calls, appends):
    assert growth_of(generating(calls, appends=appends)).bytes_per_step == 0


def test_kv_caches_that_pile_up_are_a_leak():
    growth = growth_of(generating(12, tokens=10, keeps_caches=True))
    assert growth.bytes_per_step == pytest.approx(109 * 4 * MIB / 10, rel=0.1)


def test_without_kernels_steps_are_inferred_from_the_allocations():
    program = leaking()
    program.tables = {"allocations": program.tables["allocations"]}
    growth = growth_of(program)
    assert (growth.bytes_per_step, growth.turns.is_inferred) == (512 * MIB, True)


def test_an_inferred_step_may_use_each_of_its_stacks_twice():
    program = AllocatingProgram()
    for _ in range(12):
        for line in (1, 1, 2, 2):
            with program.at(line):
                program.tensor(MIB)
                program.free(program.tensor(MIB))
    assert growth_of(program).bytes_per_step == 4 * MIB


def test_loading_a_model_is_no_loop():
    program = AllocatingProgram()
    with program.at(1):
        for _ in range(50):
            program.tensor(GIB)
    assert growth_of(program) is None


@pytest.mark.parametrize("is_snapshot", [False, True])
def test_the_layers_of_a_forward_pass_that_runs_out_are_no_steps(is_snapshot):
    program = AllocatingProgram()
    for layer in range(30):
        with program.at(3, user_line(20, function="forward") if is_snapshot else module(f"layers.{layer}")):
            program.tensor(GIB)
            program.free(program.tensor(MIB))
            if not is_snapshot:
                program.launch(NORM, 500)
                program.launch(GEMM, 2000)
    program.fail(GIB, "tensor")
    overview = overview_of(program.trace())
    assert not overview.growth or not overview.growth.is_leak
    assert "activation checkpointing" in overview.out_of_memory.remedy


def test_blocks_that_are_older_than_the_source_mark_no_steps():
    program = leaking()
    program.tables = {"allocations": program.tables["allocations"]}
    for block in program.tables["allocations"][:-25]:
        block["start_ns"] = None
    assert growth_of(program) is None


def test_converting_tensors_one_by_one_is_no_growth():
    program = AllocatingProgram()
    originals = [program.malloc(GIB) for _ in range(24)]

    def convert(program, _):
        with program.at(4):
            program.malloc(GIB // 2)
        program.free(originals.pop())

    assert growth_of(looping(convert, program=program)).bytes_per_step == 0


def test_steps_whose_kernels_were_lost_in_a_crash_still_count():
    program = leaking(steps=20)
    program.fail(MIB, "tensor")
    del program.tables["kernels"][15 * 5 :]
    assert overview_of(program.trace()).running_out.step == 21


def test_the_process_that_leaks_need_not_be_the_busiest():
    overview = overview_of(trace_of(training(steps=40).stored(), leaking().stored()))
    assert (overview.heap.process, overview.growth.bytes_per_step) == (1, 512 * MIB)
    assert not overview.growth.turns.is_inferred


def test_memory_runs_out_in_the_first_step_that_does_not_fit():
    program = AllocatingProgram()
    program.read_driver(used=10 * GIB - 1)
    looping(lambda program, _: program.malloc(GIB), program=program)
    assert overview_of(program.trace()).running_out.step == 71


def test_an_earlier_failure_shows_a_limit_below_the_gpus_size():
    program = AllocatingProgram()
    probe = program.malloc(29 * GIB)
    program.fail(GIB, free_bytes=50 * GIB)
    program.free(probe)
    running_out = overview_of(looping(lambda program, _: program.malloc(GIB), program=program).trace()).running_out
    assert (running_out.step, running_out.limit.bytes, running_out.limit.is_imposed) == (31, 30 * GIB, True)


def test_growth_is_also_told_by_module():
    overview = overview_of(leaking().trace())
    table = holdings_table(overview.peak, MemoryGrouping.MODULE, overview.growth)
    rates = dict(records(table, "name", "growth_bytes_per_step"))
    assert (rates["3"], rates["layers.0"], sum(rates.values())) == (64 * MIB, 0, 512 * MIB)


def test_a_leak_of_pinned_memory_is_mentioned_beside_the_gpus():
    overview = overview_of(training(each_step=lambda program, _: program.malloc(MIB, "pinned")).trace())
    assert overview.growth.bytes_per_step == 0
    assert "grows by 1.00 MiB a step" in overview_text(overview, has_times=True, width=None)


def test_a_source_without_lines_names_the_operators_that_leak():
    def step(program, _):
        with program.at(operator("aten::clone")):
            program.tensor(MIB)

    text = overview_text(overview_of(looping(step).trace()), has_times=True, width=None)
    assert "comes from aten::clone (1.00 MiB)" in " ".join(text.split())


def test_a_leak_that_comes_now_and_then_is_said_to_be_an_average():
    assert "on average" in growth_text(growth_of(keeping(lambda number: number % 5 == 0)), None)
    assert "on average" not in growth_text(growth_of(leaking()), None)


def test_a_temporary_that_gets_larger_in_each_step_is_no_leak():
    last = []

    def step(program, number):
        program.free(*last)
        with program.at(4):
            last[:] = [program.tensor((number + 1) * MIB)]

    assert growth_of(looping(step)).bytes_per_step == 0


def test_batches_that_are_sorted_by_length_are_no_leak():
    logits = []

    def step(program, number):
        with program.at(4):
            program.free(program.tensor((number + 1) * 10 * MIB))
            logits.append(program.tensor((number + 1) * MIB))
        if number:
            program.free(logits.pop(0))

    assert growth_of(looping(step)).bytes_per_step == 0


@pytest.mark.parametrize(("leaking_steps", "bytes_per_step"), [(100, 16 * MIB), (30, 0)])
def test_a_leak_shows_in_a_pool_that_doubles_whenever_it_is_full(leaking_steps, bytes_per_step):
    sizes = []

    def step(program, number):
        if sum(sizes) <= number * 16 * MIB and number < leaking_steps:
            sizes.append(16 * MIB << len(sizes))
            with program.at(5):
                program.malloc(sizes[-1], "mapped", "XLA")

    assert growth_of(looping(step, count=100)).bytes_per_step == bytes_per_step


def test_a_leak_in_a_function_that_serves_many_names_the_line_of_the_loop():
    def in_function(name, line):
        return replace(user_line(line), name=name)

    def step(program, _):
        with program.at(in_function("main", 40), in_function("solve", 20), in_function("allocate", 3)):
            program.free(program.malloc(MIB))
        callers = (in_function("main", 40), in_function("solve", 21), in_function("grid", 9))
        with program.at(*callers, in_function("allocate", 3)):
            program.malloc(MIB)

    overview = overview_of(looping(step).trace())
    assert kept_text(overview.heap, overview.growth).endswith("train.py:3 is reached from train.py:21.")
