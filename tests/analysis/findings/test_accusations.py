"""Each program has a fault on a known line, beside innocent lines that must not be named."""

import pytest
from lined import LOADER, SAVE, LinedProgram, in_steps, module, operator
from running import FP32_GEMM, Program
from traces import user_line

from cudaprof.analysis.findings.accusations import accuse
from cudaprof.analysis.findings.finding import Suggestion
from cudaprof.analysis.findings.ranking import findings
from cudaprof.analysis.query.filtering import filtered
from cudaprof.reports.steps import finding_records, findings_text
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Filter
from cudaprof.trace.stacks import Frame, FrameKind

WORK = "work(float*)"


def finding(trace, code):
    return next(found for found in findings(trace, None, Progress()) if found.code == code)


def work(program, us=2000, line=40):
    with program.at(line):
        program.launch(WORK, us)


def loading(program, number):
    with program.at(29, LOADER, 11):
        program.host(5000)
    with program.at(30):
        program.upload()
    work(program)


def reading(program, number, reads=30):
    for _ in range(reads):
        with program.at(21):
            program.host(20)
            program.launch(WORK, 40)
            with program.at(operator("aten::item"), operator("aten::_local_scalar_dense")):
                program.read_back()
                program.wait()


def planning(program, number):
    work(program, line=12)
    attention = module(f"model.layers.{number % 4}.self_attn")
    with program.at(12, attention, operator("aten::scaled_dot_product_attention"), operator("aten::_cudnn_forward")):
        program.host(9000)
        program.launch("attend", 100)


def converting(program, number):
    """The time is Python's own, although the calls on both sides of it are in one operator."""
    with program.at(9):
        for _ in range(3):
            program.host(4000)
            with program.at(operator("aten::to")):
                program.upload()
    work(program)


def in_layers(path):
    def step(program, number):
        for layer in range(100):
            program.host(8)
            with program.at(12, module(path.format(layer)), operator("aten::linear")):
                program.launch(WORK, 2)

    return step


def saving(program, number):
    """The usual gap takes longer in all than the checkpoint, whose own gaps are shorter than the usual one."""
    with program.at(11):
        program.host(6000)
    work(program)
    if number % 5 == 3:
        for _ in range(2):
            with program.at(50, SAVE):
                program.read_back()
                program.host(2500)
        work(program, 10)


def allocating(program, number):
    with program.at(7):
        program.allocate(900)
    work(program)


def with_work_on_line_7(launch):
    def step(program, number):
        with program.at(7):
            launch(program)
        work(program, 500)

    return step


@pytest.mark.parametrize(
    ("step", "code", "line", "accusation"),
    [
        (loading, "idle", 11, "train.py:11 takes all of the CPU's time there, mostly in a DataLoader."),
        (reading, "synchronization", 21, "train.py:21 calls .item() 30 times a step."),
        (planning, "idle", 12, "mostly in model.layers.*.self_attn."),
        (converting, "idle", 9, "train.py:9 takes all of the CPU's time there."),
        (in_layers("{}"), "tiny_kernels", 12, "mostly in aten::linear."),
        (in_layers("{}.0"), "tiny_kernels", 12, "mostly in aten::linear."),
        (in_layers("mlp.{}"), "tiny_kernels", 12, "mostly in mlp.* (aten::linear)."),
        (saving, "periodic_stall", 50, "of that idle time, mostly in torch.save."),
        (saving, "idle", 11, "train.py:11 takes all of the CPU's time there."),
        (allocating, "allocation", 7, "train.py:7 causes all of that idle time."),
        (with_work_on_line_7(lambda program: program.upload(3000, memory="pageable")), "pageable_copies", 7, "work."),
        (with_work_on_line_7(lambda program: program.launch(FP32_GEMM, 3000)), "fp32_matmul", 7, "work."),
        (with_work_on_line_7(lambda program: program.launch("few", 3000, blocks=4)), "small_grid", 7, "work."),
    ],
)
def test_a_finding_names_the_line_at_fault(step, code, line, accusation):
    found = finding(in_steps(step).trace(), code)
    assert (found.culprit.file, found.culprit.line, found.culprit.is_inferred) == ("/home/ada/train.py", line, False)
    assert found.evidence.endswith(accusation)


def test_the_line_is_quoted_and_given_to_scripts():
    found = finding(in_steps(loading).trace({11: "    time.sleep(0.003)"}), "idle")
    assert "> train.py:11  time.sleep(0.003)" in findings_text([found], None)
    (record,) = finding_records([found])
    assert [record[key] for key in ("file", "line", "text")] == ["/home/ada/train.py", 11, "time.sleep(0.003)"]


def test_a_gap_without_samples_is_only_placed_between_its_calls():
    trace = in_steps(loading, program=LinedProgram(is_sampled=False)).trace({30: "x = x.cuda()"})
    found = finding(trace, "idle")
    assert (found.culprit.line, found.culprit.is_inferred) == (30, True)
    assert "between train.py:99 and train.py:30" in found.evidence
    assert "x.cuda()" not in findings_text([found], None)


def test_no_line_is_named_where_many_share_the_fault():
    def scattered(program, number):
        for line in range(100):
            program.host(8)
            work(program, 2, line=line % 10)

    found = finding(in_steps(scattered).trace(), "tiny_kernels")
    assert found.culprit is None
    assert "No single line" in found.evidence
    assert "train.py:0 (10%)" in found.evidence


def test_the_samples_of_a_thread_that_the_gpu_did_not_wait_for_are_ignored():
    program = in_steps(loading)
    program.tables["host_samples"].append(
        {"start_ns": 0, "end_ns": program.now_ns, "stack": [user_line(70)], "thread": 2}
    )
    assert finding(program.trace(), "idle").culprit.share == 1


def test_a_gap_that_autograd_ends_belongs_to_the_thread_that_called_backward():
    def step(program, number):
        work(program)
        with program.at(33):
            program.host(9000)
        program.thread = 2
        with program.at(40, operator("aten::mm"), Frame(FrameKind.BACKWARD, "MmBackward0")):
            program.launch("backward", 100)
        program.thread = 1

    culprit = finding(in_steps(step).trace(), "idle").culprit
    assert (culprit.line, culprit.is_inferred) == (33, False)


def test_a_gap_before_the_backward_pass_is_not_placed_at_its_forward_line():
    def step(program, number):
        work(program, 100, line=34)
        program.host(1500)
        with program.at(33, operator("aten::mm"), Frame(FrameKind.BACKWARD, "MmBackward0")):
            program.launch("backward", 100)

    assert "between train.py:34 and train.py:33 (backward)" in finding(in_steps(step).trace(), "idle").evidence


def test_a_fault_of_one_line_is_not_hidden_by_a_larger_one():
    def both(program, number):
        with program.at(11):
            program.host(20_000)
        reading(program, number)

    assert finding(in_steps(both).trace(), "synchronization").stake_percent < 5


def test_a_finding_from_counters_names_the_line_that_launches_its_kernel():
    trace = in_steps(with_work_on_line_7(lambda program: program.launch("transpose", 100))).trace()
    suggestion = Suggestion("uncoalesced", "", 0, "", "", None, kernel="transpose")
    culprit, accusation = accuse(trace, None, suggestion, Progress())
    assert (culprit.line, accusation) == (7, "train.py:7 launches all of that work.")


def test_a_filter_by_device_keeps_the_waits():
    def waiting(program, number):
        for _ in range(10):
            program.host(30)
            work(program, 80)
            with program.at(8):
                program.wait()

    trace = filtered(in_steps(waiting).trace(), Filter(device=0), Progress())
    assert finding(trace, "synchronization").accusation == "train.py:8 waits for the GPU 10 times a step."


def test_without_stacks_a_finding_has_no_line():
    program = Program()
    for _ in range(20):
        program.host(5000)
        program.launch(WORK, 2000)
    (record,) = finding_records(findings(program.trace(), None, Progress()))
    assert (record["file"], record["line"]) == (None, None)
    assert record["evidence"].endswith("before work(float*).")


@pytest.mark.parametrize(
    ("long_steps", "when"), [(range(5, 60, 10), "Once in 10 steps"), ((5, 8, 23, 29, 41, 57), "In 6 of")]
)
def test_small_stalls_of_another_cause_do_not_dilute_the_long_ones(long_steps, when):
    def sleeping(program, number):
        with program.at(21):
            program.host(100_000 * (number in long_steps) + 4000 * (number in (12, 19, 32, 38, 47)))
        work(program, 10_000)

    evidence = finding(in_steps(sleeping, count=60).trace(), "periodic_stall").evidence
    assert evidence.startswith(when)
    assert "idle for 100 ms longer than usual. With stalls in 5 other steps, that comes to 10." in evidence
