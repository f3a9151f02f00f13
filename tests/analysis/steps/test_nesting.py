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
