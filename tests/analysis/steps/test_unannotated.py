"""The step is the optimiser's, the token or the loop's turn, and never a layer, half a step or an epoch."""

import random

import pytest
from running import ADD, ARGMAX, EMBEDDING, FP32_GEMM, GEMM, NORM, ZERO_INTEGERS, Program, repeated

from cudaprof.analysis.steps.phases import find_phases
from cudaprof.system.progress import Progress


def phases_of(program):
    return find_phases(program.trace(), None, Progress())


def training(program, number, passes=1, size=1.0):
    for _ in range(passes):
        program.upload()
        program.forward(size=size)
        program.backward(size=size)
    program.update()


def with_evaluation(program, number):
    training(program, number)
    if number % 10 == 9:
        for _ in range(6):
            program.upload()
            program.forward()
            program.launch(ARGMAX, 5)
            program.read_back()


def adversarial(program, number, other_blocks):
    program.forward(layers=3)
    program.backward(layers=2)
    program.update(blocks=320)
    program.forward(layers=2)
    program.backward(layers=5)
    program.update(blocks=other_blocks)


def recurrent(program, number):
    length = random.Random(number).randint(5, 40)
    program.launch("draw_batch(float*)")
    for _ in range(length):
        program.launch(GEMM, 10)
        program.launch("cell(float*)", 10)
    program.launch("loss(float*)")


def inference(program, number):
    program.upload()
    program.forward(layers=12, size=random.Random(number).uniform(0.3, 3))
    if number % 7 in (1, 2):
        program.launch("pad_odd_lengths(float*)", 5)
    program.read_back()


def perceptron(program, number):
    for blocks in (100, 200, 300):
        program.launch(GEMM, blocks, blocks=blocks)
        program.launch(ADD, 10, blocks=blocks)


def stages(program, number):
    for _ in range(4):
        program.launch("work(float*)")
        program.wait()
    program.launch("finish(float*)")


def checked_now_and_then(program, number):
    program.launch("flux(float*)")
    program.launch("advance(float*)")
    if number % 10 == 9:
        program.launch("residual(float*)")
        program.read_back()


def saved_now_and_then(program, number):
    """Only one more copy tells the tenth step from the others."""
    program.launch("advance(float*)")
    program.launch("peak(float*)")
    for _ in range(2 if number % 10 == 0 else 1):
        program.upload()


def routed(program, number):
    program.launch(EMBEDDING)
    for layer in range(6):
        for name in (NORM, GEMM, ARGMAX, *[GEMM, ADD] * random.Random(6 * number + layer).randint(2, 4)):
            program.launch(name)
    program.launch(GEMM)
    program.launch(ARGMAX)
    program.read_back()


def accumulated_by_hand(program, number):
    for _ in range(4):
        program.upload()
        program.forward()
        program.read_back()
    program.launch(ADD)


def searching(program, number):
    program.launch("reset(int*)")
    program.launch("seed(int*)")
    for _ in range(random.Random(number).randint(9, 13)):
        for name in ("expand(int*)", "scan(int*)", "compact(int*)"):
            program.launch(name)
        program.read_back()


def one_kernel_then_a_wait(program, number):
    for _ in range(50):
        program.launch("polish(float*)", 5)
    program.wait()


@pytest.mark.parametrize(
    "step",
    [
        training,
        lambda program, number: training(program, number, passes=8),
        lambda program, number: training(program, number, size=random.Random(number).uniform(0.3, 3)),
        with_evaluation,
        lambda program, number: adversarial(program, number, other_blocks=64),
        lambda program, number: adversarial(program, number, other_blocks=320),
        recurrent,
        inference,
        perceptron,
        stages,
        checked_now_and_then,
        saved_now_and_then,
        routed,
        accumulated_by_hand,
        searching,
        one_kernel_then_a_wait,
        lambda program, number: program.launch("only(float*)"),
    ],
    ids=range(17),
)
def test_each_turn_of_the_main_loop_is_one_step(step):
    assert len(phases_of(repeated(step, 60)).main) == 60


def test_the_steps_begin_where_the_program_s_do():
    steps = phases_of(repeated(training, 10)).main
    assert set(steps.kernels.tolist()) == {4 * 9 + 2 + 4 * 5 + 1 + 3}


def test_tokens_are_the_steps_of_several_calls_and_their_prefills_are_shown_apart():
    program = Program()
    for tokens in (7, 12, 9):
        for token in range(tokens):
            program.forward(size=8 if token == 0 else 0.2)
            program.launch(ARGMAX, 5)
            program.read_back()
    steps = phases_of(program).main
    phases = steps.table().arrow()["phase"].to_pylist()
    assert (len(steps), [number for number, phase in enumerate(phases) if phase == "prefill"]) == (28, [7, 19])
    assert steps.prefill_ns > 30 * steps.medians["step_ns"]


@pytest.mark.parametrize("passes", [1, 2, 3])
def test_the_layers_of_a_few_passes_are_no_steps(passes):
    steps = phases_of(repeated(lambda program, number: program.forward(layers=12), passes)).main
    assert len(steps or ()) == (passes if passes > 1 else 0)


def test_a_single_training_step_has_no_steps_within_it():
    assert not phases_of(repeated(lambda program, _: (program.forward(12), program.backward(12)), 1)).main


def test_kernels_in_a_random_order_have_no_steps():
    draw = random.Random(1)
    assert not phases_of(repeated(lambda program, _: program.launch(f"k{draw.randrange(40)}(int)"), 2000)).main


def test_autotuning_is_a_phase_of_its_own_however_long_it_takes():
    program = Program()
    for registers in (32, 48, 64, 80):
        program.host(300_000)
        for _ in range(100):
            program.launch(ZERO_INTEGERS)
            program.launch("scale_rows", 400, registers=registers)
    for _ in range(20):
        program.launch("scale_rows", 300, registers=48)
        program.launch(NORM, 50)
    phases = phases_of(program)
    assert ([phase.kind for phase in phases.phases], len(phases.main)) == (["autotuning", "warm-up", "loop"], 20)
    assert phases.main.elapsed_ns == 350_000


def test_each_loop_has_its_own_step_and_the_longest_leads():
    program = repeated(checked_now_and_then, 200)
    for _ in range(30):
        program.upload(3000, memory="pageable")
        program.launch("saxpy(float*)")
    phases = phases_of(program)
    assert ([len(loop) for loop in phases.loops], len(phases.main)) == ([200, 30], 30)


def test_a_later_step_that_compiles_is_warm_up_and_a_checkpoint_is_not():
    def step(program, number):
        if number == 22:
            program.host(2_000_000)
            program.launch("triton_poi_fused_for_a_new_shape_0")
        if number == 30:
            program.host(2_000_000)
            program.launch("void suppress_overlaps(float*)")
        training(program, number)
        program.wait()

    assert phases_of(repeated(step, 40)).main.warm_up.nonzero()[0].tolist() == [0, 22]


def test_the_first_evaluation_is_warm_up_if_the_later_ones_are_far_quicker():
    def step(program, number):
        with_evaluation(program, number)
        if number % 10 == 9:
            program.launch(FP32_GEMM)
            program.host(500_000 if number == 9 else 0)

    assert phases_of(repeated(step, 40)).main.warm_up.nonzero()[0].tolist() == [0, 10]


def test_a_program_that_compiles_in_every_step_is_steady_so():
    def step(program, number):
        program.host(40_000)
        program.launch(f"triton_poi_fused_for_length_{number}")
        training(program, number)

    assert phases_of(repeated(step, 20)).main.steady_count == 19


def test_xla_s_trials_of_a_single_kernel_are_no_loop_of_the_program():
    def step(program, number):
        for _ in range(12 if number == 0 else 0):
            program.launch(GEMM, 500)
            program.launch("stream_executor::gpu::RedzoneAllocatorKernelImpl(int)", 20)
        for name in ("loop_convert_fusion", "loop_multiply_fusion", "loop_add_fusion"):
            program.launch(name)

    assert [len(loop) for loop in find_phases(repeated(step, 30).trace(), None, Progress()).loops] == [30]
