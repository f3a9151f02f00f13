import pytest
from running import Program, repeated
from traces import event, launched, launches, loop, trace_of

from cudaprof.analysis.steps.phases import find_steps
from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress


def steps_of(name=None, **tables):
    return find_steps(trace_of(**tables), name, Progress())


@pytest.mark.parametrize(
    ("marked", "found"), [("step", "step"), ("ProfilerStep#{}", "ProfilerStep#"), ("batch {}", "batch #"), ("", None)]
)
def test_steps_are_found_by_a_range_or_else_by_their_kernels(marked, found):
    steps = steps_of(**loop(12, marked=marked, warm_up_us=9000, a=300, b=200, c=100))
    assert (steps.range, len(steps), steps.steady_count) == (found, 12, 11)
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


@pytest.mark.parametrize(("name", "count"), [("ProfilerStep#7", 1), ("train_step", 2), ("forward", 2)])
def test_a_range_is_believed_even_if_it_is_rare(name, count):
    def step(program, number):
        with program.range(name):
            program.forward(layers=12)

    steps = find_steps(repeated(step, count).trace(), None, Progress())
    assert (len(steps), steps.range) == (count, name.replace("7", ""))


@pytest.mark.parametrize("name", ["main", "epoch", "backward", "layer", "aten::batch_norm"])
def test_a_range_that_is_more_or_less_than_a_step_is_not_taken_for_it(name):
    program = Program()

    def only(wanted):
        return program.range(name if name in wanted else "")

    with only(["main"]):
        for _ in range(3):
            with only(["epoch"]):
                for _ in range(8):
                    for _ in range(4):
                        with only(["layer", "aten::batch_norm"]):
                            program.forward(layers=1)
                    with only(["backward"]):
                        program.backward(size=2)
                    program.update()
    program.tables["ranges"] = [each for each in program.tables["ranges"] if each["name"]]
    assert len(find_steps(program.trace(), None, Progress())) == 24


def test_a_checkpoint_between_two_ranges_counts_unless_the_range_is_named():
    def step(program, number):
        program.host(9000 if number % 10 == 5 else 0)
        with program.range("step"):
            program.launch("work", 995)
            program.wait()

    trace = repeated(step, 31).trace()
    assert [find_steps(trace, name, Progress()).elapsed_ns for name in (None, "step")] == [1_900_000, 1_000_000]


def test_numbered_layers_and_a_short_evaluation_are_not_the_step():
    def step(program, number):
        program.upload()
        for layer in range(6):
            with program.range(f"encoder.{layer}"):
                program.forward(layers=1)
        program.read_back()

    program = repeated(step, 40)
    for _ in range(4):
        with program.range("eval_batch"):
            program.launch("score(float*)")
    assert len(find_steps(program.trace(), None, Progress())) == 40


def test_the_compilation_of_a_function_that_is_named_step_is_no_step():
    def step(program, number):
        if number == 0:
            with program.range("XlaCompile:#module=jit_train_step#"):
                program.launch("trial", 50_000)
        with program.range("XlaModule:#hlo_module=jit_train_step,program_id=6631#"):
            program.forward(layers=1)

    steps = find_steps(repeated(step, 30).trace(), None, Progress())
    assert len(steps) == 30
    assert steps.range.startswith("XlaModule")


def test_an_evaluation_s_range_is_not_the_step_of_a_program_that_trains():
    def step(program, number):
        with program.range("train_step"):
            program.forward(layers=1)
            program.backward(layers=1)
            program.update()
        for _ in range(40 if number % 5 == 0 else 0):
            with program.range("eval_step"):
                program.forward(layers=1)

    assert len(find_steps(repeated(step, 20).trace(), None, Progress())) == 20
