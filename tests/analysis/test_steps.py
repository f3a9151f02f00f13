import numpy as np
import pytest
from traces import event, launched, launches, loop, trace_of

from cudaprof.analysis.repetition import repetitions
from cudaprof.analysis.steps import find_steps
from cudaprof.errors import CudaprofError
from cudaprof.progress import Progress


def steps_of(name=None, **tables):
    return find_steps(trace_of(**tables), name, Progress())


@pytest.mark.parametrize(
    ("marked", "found"), [("step", "step"), ("ProfilerStep#{}", "ProfilerStep#"), ("batch {}", "batch #"), ("", None)]
)
def test_steps_are_found_by_a_range_or_else_by_their_kernels(marked, found):
    steps = steps_of(**loop(12, marked=marked, warm_up_us=9000, a=300, b=200, c=100))
    assert (steps.range, len(steps), steps.steady) == (found, 12, slice(1, 12))
    assert steps.medians == {"step_ns": 600_100, "kernel_ns": 600_000, "copy_ns": 0, "idle_ns": 100}


def test_overlap_counts_once_and_as_a_kernel():
    starts = range(0, 5000, 1000)
    pairs = [launched("a", at + 1, at + 100, at + 500) for at in starts]
    pairs += [launched("b", at + 3, at + 400, at + 600, stream=8) for at in starts]
    copies = [event("HtoD", at + 550, at + 800, stream=9) for at in starts]
    steps = steps_of(**launches(*pairs), memcopies=copies, ranges=[event("step", at, at + 1000) for at in starts])
    assert steps.medians == {"step_ns": 1000, "kernel_ns": 500, "copy_ns": 200, "idle_ns": 300}


def test_a_step_lasts_until_its_work_is_done_when_the_cpu_runs_ahead():
    pairs = [launched("a", 10 * n + 1, 100 + 1000 * n, 1100 + 1000 * n) for n in range(8)]
    steps = steps_of(**launches(*pairs), ranges=[event("step", 10 * n, 10 * n + 9) for n in range(8)])
    assert steps.medians == {"step_ns": 1000, "kernel_ns": 1000, "copy_ns": 0, "idle_ns": 0}


def test_an_epoch_is_not_taken_for_the_step_unless_it_is_named():
    tables = loop(12, a=10, b=20)
    steps = tables["ranges"]
    tables["ranges"] = steps + [event("epoch", steps[n]["start_ns"], steps[n + 3]["end_ns"]) for n in (0, 4, 8)]
    assert (len(steps_of(**tables)), len(steps_of("epoch", **tables))) == (12, 3)
    with pytest.raises(CudaprofError, match=r'no NVTX range "round"\. Those that repeat are: '):
        steps_of("round", **tables)


def test_a_program_that_does_not_repeat_has_no_steps():
    assert steps_of(**loop(1, marked="", a=1, b=2, c=3, d=4, e=5)) is None


@pytest.mark.parametrize("step", [[1], [1, 2, 3], [9, *[1, 2, 3] * 6, 4, *[5, 6] * 6, 7]], ids=len)
def test_the_whole_step_repeats_and_not_a_layer_within_it(step):
    starts, length = repetitions(np.array([20, 21, 22, *step * 15, 23]))
    assert (length, starts.tolist()) == (len(step), [3 + n * len(step) for n in range(15)])


def test_a_random_sequence_does_not_repeat():
    assert repetitions(np.random.default_rng(1).integers(0, 20, 500)) is None
