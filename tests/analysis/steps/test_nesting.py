"""Of nested loops, the one that a program's author would call the step is found by its kernels alone."""

import pytest
from running import ADD, ARGMAX, EMBEDDING, GEMM, NORM, repeated

from cudaprof.analysis.steps.phases import find_steps
from cudaprof.system.progress import Progress

NOISE = "void at::native::distribution_elementwise_grid_stride_kernel<normal_kernel<float>>(int)"


def launch(program, *names, blocks=1000):
    for name in names:
        program.launch(name, 20, blocks=blocks)


def solver_checked_in_every_fourth(program, number):
    launch(program, "multiply", "dot", "scale", "dot")
    if number % 4 == 0:
        launch(program, "root")
        program.read_back()


def one_kernel_checked_in_every_tenth(program, number):
    launch(program, "diffuse")
    if number % 10 == 9:
        launch(program, "residual")
        program.read_back()


def particles_sorted_in_every_fifth(program, number):
    if number % 5 == 0:
        launch(program, "cells", "neighbours")
    launch(program, "kick", "drift", "force", "kick")


def fluid_with_sweeps(program, number):
    launch(program, "advect", *["red", "black"] * 20, "project")


def frame_with_substeps(program, number):
    program.upload()
    launch(program, *["collide", "solve", "move"] * 10)
    program.wait()


def multigrid_cycle(program, number):
    for level in range(6):
        launch(program, "smooth", "smooth", "residual", "restrict", blocks=4096 >> 2 * level)
    for level in reversed(range(6)):
        launch(program, "prolong", "smooth", "smooth", blocks=4096 >> 2 * level)


def clusters_one_by_one(program, number):
    launch(program, GEMM, "nearest")
    for _ in range(8):
        launch(program, "equal", "scan")
        program.read_back()
        launch(program, "mean")


def distances_in_many_chunks(program, number):
    for _ in range(120):
        launch(program, "norms", GEMM, "nearest")
    for _ in range(64):
        launch(program, "equal", "scan")
        program.read_back()
        launch(program, "mean")


def long_recurrent_inference(program, number):
    program.upload()
    launch(program, *[GEMM, "cell"] * 100, "classify")
    program.read_back()


def layers_that_upload_their_weights(program, number):
    launch(program, EMBEDDING)
    for _ in range(8):
        program.upload()
        launch(program, NORM, GEMM, ADD)


def layers_that_upload_a_constant(program, number):
    launch(program, "patches")
    for _ in range(8):
        program.upload(size=4)
        launch(program, NORM, GEMM, ADD)
    launch(program, "pool")


def source_that_is_switched_off(program, number):
    launch(program, "electric", "magnetic")
    if number < 36:
        launch(program, "source", "absorb", "probe")


def compiled_training_with_evaluation(program, number, batches=4):
    forward = ("gemm_fusion_dot", "loop_add_fusion") * 2
    program.upload()
    launch(program, *forward, "loop_select_fusion", GEMM, GEMM, "input_reduce_fusion", "loop_subtract_fusion")
    for _ in range(batches if number % 10 == 9 else 0):
        program.upload()
        launch(program, *forward, "loop_compare_fusion")
        program.read_back()


def compiled_training_with_longer_evaluation(program, number):
    compiled_training_with_evaluation(program, number, batches=10)


def epochs_of_batches_in_one_order(program, number):
    program.upload()
    launch(program, NORM, GEMM, ADD, blocks=100 + number % 10)


def small_denoiser(program, number):
    launch(program, "time", *[GEMM, "silu"] * 4, NOISE, ADD)
    if number % 20 == 19:
        launch(program, "clamp")
        program.read_back()


def denoiser_after_a_text_encoder(program, number):
    if number % 15 == 0:
        launch(program, EMBEDDING, GEMM, GEMM, ARGMAX)
    launch(program, "time", *[GEMM, "silu"] * 16, "schedule")


def hadamard_products(program, number):
    program.upload()
    launch(program, *[GEMM, "hadamard"] * 6)


@pytest.mark.parametrize(
    "step",
    [
        solver_checked_in_every_fourth,
        one_kernel_checked_in_every_tenth,
        particles_sorted_in_every_fifth,
        fluid_with_sweeps,
        frame_with_substeps,
        multigrid_cycle,
        clusters_one_by_one,
        distances_in_many_chunks,
        long_recurrent_inference,
        layers_that_upload_their_weights,
        layers_that_upload_a_constant,
        source_that_is_switched_off,
        compiled_training_with_evaluation,
        compiled_training_with_longer_evaluation,
        epochs_of_batches_in_one_order,
        small_denoiser,
        denoiser_after_a_text_encoder,
        hadamard_products,
    ],
)
def test_each_turn_of_the_main_loop_is_one_step(step):
    assert len(find_steps(repeated(step, 60).trace(), None, Progress())) == 60


@pytest.mark.parametrize("every", [1, 4, 10, 50])
def test_a_solver_keeps_its_steps_however_often_it_checks(every):
    def step(program, number):
        launch(program, "sweep")
        if number % every == 0:
            launch(program, "residual")
            program.read_back()

    assert len(find_steps(repeated(step, 600).trace(), None, Progress())) == 600


def count_steps(step, count=60):
    return len(find_steps(repeated(step, count).trace(), None, Progress()))


SPECTRAL = "rows columns divide multiply multiply subtract rows columns weigh subtract"
STENCIL = "copy copy copy copy add add add scale subtract scale"
RUNGE_KUTTA = "{0} scale add {0} scale add {0} scale add {0} scale add scale add add divide add"
HEUN = "{0} scale add {0} add scale add"
DORMAND_PRINCE = " ".join("{0}" + " scale add" * terms for terms in range(1, 7))


@pytest.mark.parametrize(
    ("method", "equation", "check", "every"),
    [
        (RUNGE_KUTTA, SPECTRAL, "absolute largest", 1),
        (RUNGE_KUTTA, f"factors {SPECTRAL}".replace("subtract rows", "subtract factors rows"), "absolute largest", 1),
        (RUNGE_KUTTA, SPECTRAL, "absolute largest", 10),
        (RUNGE_KUTTA, SPECTRAL, "multiply sum", 5),
        (DORMAND_PRINCE, SPECTRAL, "absolute largest", 1),
        (DORMAND_PRINCE, STENCIL, "absolute largest", 10),
        (HEUN, STENCIL, "absolute largest", 10),
    ],
    ids=range(7),
)
def test_a_step_of_array_formulas_is_not_split_at_a_kernel_that_they_share(method, equation, check, every):
    def step(program, number):
        if number == 0:
            launch(program, "random", "rows", "columns")
        launch(program, *method.format(equation).split())
        if number % every == every - 1:
            launch(program, *check.split())
            program.read_back()

    assert count_steps(step) == 60


def test_a_check_that_runs_the_step_s_own_kernels_is_no_further_step():
    def step(program, number):
        launch(program, "matrix", "multiply", "sum", "divide", "add", "subtract", "multiply", "sum", "divide", "add")
        if number % 5 == 4:
            launch(program, "matrix", "subtract", "multiply", "sum", "root")
            program.read_back()

    assert count_steps(step) == 60


@pytest.mark.parametrize(("every", "first"), [(2, 0), (2, 1), (3, 0), (4, 3)])
def test_a_simulation_keeps_its_steps_however_often_it_copies_its_state_out(every, first):
    def step(program, number):
        launch(program, "kick", "drift", "force", "kick")
        if number % every == first:
            program.read_back()

    assert count_steps(step, 120) == 120


@pytest.mark.parametrize(("rebuild", "thermostat", "check"), [(2, 50, 50), (3, 50, 50), (4, 10, 100), (3, 4, 120)])
def test_periodic_work_at_several_rates_leaves_the_steps_as_they_are(rebuild, thermostat, check):
    def step(program, number):
        if number % rebuild == 0:
            launch(program, "cells", "neighbours")
        launch(program, "kick", "drift", "force", "kick")
        if number % thermostat == 0:
            launch(program, "thermostat")
        if number % check == 0:
            launch(program, "energy")
            program.read_back()

    assert count_steps(step, 600) == 600


@pytest.mark.parametrize("stages", [2, 3, 4])
def test_stages_that_a_kernel_combines_stay_one_step(stages):
    def step(program, number):
        launch(program, *["halo", "flux", "advance"] * stages, "combine")
        program.read_back()

    assert count_steps(step) == 60


def compiled_function(program, us, *, awaited):
    for name in ("loop_convert_fusion", GEMM, "loop_multiply_fusion", GEMM, "loop_add_fusion"):
        program.launch(name, us)
    program.queue_callback(awaited=awaited)


@pytest.mark.parametrize("every", [1, 2, 4, 5, 10, 30])
@pytest.mark.parametrize("host_us", [0, 5000])
def test_a_step_that_waits_for_a_callback_stays_one_however_often_it_is_downloaded(every, host_us):
    def step(program, number):
        compiled_function(program, 200, awaited=True)
        if number % every == every - 1:
            program.read_back()
        program.host(host_us)

    assert count_steps(step, 150) == 150


@pytest.mark.parametrize(("kernel_us", "host_us"), [(200, 0), (5, 80)], ids=["host ahead", "host behind"])
def test_layers_whose_callbacks_nobody_waits_for_are_no_steps(kernel_us, host_us):
    def step(program, number):
        for _ in range(10):
            compiled_function(program, kernel_us, awaited=False)
            program.host(host_us)
        program.read_back()

    assert count_steps(step, 15) == 15
