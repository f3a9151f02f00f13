"""A training step is one round of every optimiser, whatever its kernels are called and whenever they run."""

import random
from contextlib import nullcontext

import pytest
from running import ADAM, ADD, ARGMAX, GEMM, LOSS, NORM, NORM_BACKWARD, repeated

from cudaprof.analysis.steps.marks import Evidence
from cudaprof.analysis.steps.phases import find_steps
from cudaprof.system.progress import Progress

RELU = "void at::native::vectorized_elementwise_kernel<4, launch_clamp_scalar(Scalar)::lambda>(int)"
RELU_BACKWARD = "void at::native::vectorized_elementwise_kernel<4, BinaryFunctor<float, threshold_kernel_impl>>(int)"
MULTIPLY = "void at::native::vectorized_elementwise_kernel<4, MulFunctor<float>>(int)"
AVERAGE = "void at::native::multi_tensor_apply_kernel<BinaryOpScalarFunctor<float>, multiplies<float>>(int)"
SCALER = "void at::native::amp_update_scale_cuda_kernel(float*)"
AUTOGRAD_THREAD = 2
STEPS = 18


class Torch:
    """Plays a network as PyTorch launches it. With `threads`, the backward pass has a thread of its own."""

    def __init__(self, program, threads):
        self.program = program
        self.threads = threads

    def launch(self, *names, blocks=1000):
        for name in names:
            self.program.launch(name, 20, blocks=blocks)

    def forward(self, layers=4):
        self.launch(*[NORM, GEMM, ADD, RELU] * layers, LOSS)

    def backward(self, layers=4, hook=lambda layer: None):
        with self.program.on_thread(AUTOGRAD_THREAD) if self.threads else nullcontext():
            for layer in range(layers):
                self.launch(RELU_BACKWARD, GEMM, GEMM)
                hook(layer)
                self.launch(NORM_BACKWARD, ADD)

    def gradients(self, layers=4):
        self.program.upload()
        self.forward(layers)
        self.backward(layers)

    def adam(self, blocks=320):
        self.launch(AVERAGE, ADAM, blocks=blocks)

    def plain_sgd(self, parameters=8):
        self.launch(*[MULTIPLY, ADD] * parameters)

    def evaluate(self, batches):
        for _ in range(batches):
            self.program.upload()
            self.forward()
            self.launch(ARGMAX, ADD)
            self.program.read_back()


def updated_in_backward(torch, number):
    torch.forward()
    torch.backward(hook=lambda layer: torch.adam())


def updated_in_backward_with_layers_of_two_sizes(torch, number):
    torch.forward(6)
    torch.backward(6, hook=lambda layer: torch.adam(blocks=(10, 40)[layer % 2]))
    torch.evaluate(3 if number % 5 == 4 else 0)


def plain_sgd(torch, number, passes=1, batches=0):
    for _ in range(passes):
        torch.gradients()
    torch.plain_sgd()
    torch.evaluate(batches if number % 6 == 5 else 0)


def plain_sgd_with_evaluation(torch, number):
    plain_sgd(torch, number, batches=4)


def plain_sgd_with_long_evaluation(torch, number):
    plain_sgd(torch, number, batches=50)


def plain_sgd_with_accumulation(torch, number):
    plain_sgd(torch, number, passes=8, batches=2)


def adam_with_long_evaluation(torch, number):
    torch.gradients()
    torch.adam()
    torch.evaluate(50 if number % 6 == 5 else 0)


def adam_with_frequent_evaluation(torch, number):
    torch.gradients()
    torch.adam()
    torch.evaluate(1 if number % 3 == 2 else 0)


def accumulation_with_a_short_end_of_epoch(torch, number):
    for _ in range(2 if number % 3 == 2 else 4):
        torch.gradients()
    torch.adam()


def optimizer_that_multiplies_matrices(torch, number):
    torch.gradients()
    for _ in range(4):
        torch.launch(AVERAGE, GEMM, GEMM, GEMM)
    torch.adam()


def average_of_weights_now_and_then(torch, number):
    torch.gradients()
    torch.adam()
    if number % 4 == 3:
        torch.launch(AVERAGE)


def updates_skipped_by_the_scaler(torch, number):
    torch.gradients()
    if number not in (0, 1, 2, 11):
        torch.adam()
    torch.launch(SCALER, blocks=1)


def critic_five_times_then_generator(torch, number):
    for _ in range(5):
        torch.gradients(3)
        torch.adam()
    torch.gradients(6)
    torch.adam()


def adversarial_with_plain_sgd(torch, number):
    torch.gradients(3)
    torch.gradients(3)
    torch.plain_sgd(6)
    torch.gradients(7)
    torch.plain_sgd(8)


def two_like_networks_on_one_batch(torch, number):
    torch.program.upload()
    for _ in range(2):
        torch.forward()
        torch.backward()
        torch.adam()


def two_critics_and_an_actor(torch, number):
    for layers in (3, 3, 6):
        torch.forward(layers)
        torch.backward(layers)
        torch.adam()


def two_forward_passes(torch, number):
    torch.forward()
    torch.launch(AVERAGE)  # The second network's weights follow the first's.
    torch.forward()
    torch.backward(8)
    torch.adam()


def recurrent_with_sequences_of_any_length(torch, number):
    torch.gradients(random.Random(number).randint(5, 40))
    torch.plain_sgd()


@pytest.mark.parametrize("threads", [True, False])
@pytest.mark.parametrize(
    "step",
    [
        updated_in_backward,
        updated_in_backward_with_layers_of_two_sizes,
        plain_sgd,
        plain_sgd_with_evaluation,
        plain_sgd_with_long_evaluation,
        plain_sgd_with_accumulation,
        adam_with_long_evaluation,
        adam_with_frequent_evaluation,
        accumulation_with_a_short_end_of_epoch,
        optimizer_that_multiplies_matrices,
        average_of_weights_now_and_then,
        updates_skipped_by_the_scaler,
        critic_five_times_then_generator,
        adversarial_with_plain_sgd,
        two_like_networks_on_one_batch,
        two_critics_and_an_actor,
        two_forward_passes,
        recurrent_with_sequences_of_any_length,
    ],
)
def test_the_step_is_one_round_of_every_optimiser(step, threads):
    steps = steps_of(step, threads)
    assert (len(steps), steps.marks.evidence) == (STEPS, Evidence.OPTIMIZER)


def steps_of(step, threads):
    program = repeated(lambda program, number: step(Torch(program, threads), number), STEPS)
    return find_steps(program.trace(), None, Progress())


def test_layers_that_are_computed_again_in_the_backward_pass_begin_no_step():
    def step(torch, number):
        torch.forward()
        torch.backward(hook=lambda layer: (torch.adam(), torch.launch(NORM, GEMM, RELU)))

    assert len(steps_of(step, threads=True)) == STEPS


def test_an_evaluation_is_periodic_work_that_only_the_mean_includes():
    plain = steps_of(plain_sgd, threads=True)
    evaluated = steps_of(plain_sgd_with_evaluation, threads=True)
    assert evaluated.medians["kernel_ns"] == plain.medians["kernel_ns"]
    assert evaluated.elapsed_ns > 1.1 * plain.elapsed_ns


def test_a_solver_s_forward_and_backward_sweeps_are_no_training():
    def step(program, number):
        program.launch("boundaries(float*)")
        for _ in range(2):
            for name in ("forward_sweep", "backward_sweep", "update_u", "update_v"):
                program.launch(name)

    steps = find_steps(repeated(step, STEPS).trace(), None, Progress())
    assert (len(steps), steps.marks.evidence) == (STEPS, Evidence.KERNELS)


def test_an_optimiser_whose_history_grows_has_a_step_for_each_pass():
    assert len(steps_of(lambda torch, number: (torch.gradients(), torch.plain_sgd(number + 1)), threads=True)) == STEPS
