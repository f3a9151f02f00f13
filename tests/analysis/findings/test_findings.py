"""Each stake is checked against the same program with its remedy. tests/gpu/test_remedies.py does so on a GPU."""

import gc
from functools import partial

import pytest
from running import FP32_GEMM, GEMM, Program, repeated

from cudaprof.analysis.findings.budget import Account, accounts, main_budget
from cudaprof.analysis.findings.ranking import assess, findings
from cudaprof.analysis.steps.phases import find_steps
from cudaprof.system.progress import Progress

WORK = "work(float*)"


def traced(step, count=40):
    def marked(program, number):
        with program.range("step"):
            step(program, number)
            program.wait()

    return repeated(marked, count).trace()


def codes(trace):
    return [finding.code for finding in findings(trace, None, Progress())]


def slow_loader(program, number, fixed=False):
    """The gap comes before one of many tiny copies, which are not to blame."""
    program.host(0 if fixed else 5000)
    for _ in range(25):
        program.upload(2, size=512)
    program.launch(WORK, 4000)


def checkpoint(program, number, fixed=False):
    program.host(14_000 if number % 10 == 5 and not fixed else 0)
    program.launch(WORK, 1500)


def reading_back(program, number, fixed=False):
    for _ in range(30):
        program.host(20)
        program.launch(WORK, 40)
        if not fixed:
            program.read_back()


def waiting(program, number, fixed=False):
    for _ in range(10):
        program.host(30)
        program.launch(WORK, 80)
        if not fixed:
            program.wait()


def allocating(program, number, fixed=False):
    program.allocate(0 if fixed else 300)
    program.launch(WORK, 700)


def pageable(program, number, fixed=False):
    program.upload(200 if fixed else 1000, size=10**7, memory="pinned" if fixed else "pageable")
    program.launch(WORK, 3000)


def in_turns(program, number, fixed=False):
    program.upload(400, stream=8 if fixed else 7)
    program.launch(WORK, 600)


def tiny_kernels(program, number, fixed=False):
    for _ in range(1 if fixed else 100):
        program.host(0 if fixed else 8)
        program.launch(WORK, 300 if fixed else 2)


def tiny_copies(program, number, fixed=False):
    for _ in range(1 if fixed else 100):
        program.upload(2, size=64)
    program.launch(WORK, 500)


def small_grid(program, number, fixed=False):
    program.launch(WORK, 100 if fixed else 1100, blocks=132 if fixed else 12, threads=1024)


def fp32_products(program, number, fixed=False):
    program.launch(GEMM if fixed else FP32_GEMM, 300 if fixed else 2000)
    program.launch(WORK, 500)


def communicating(program, number, fixed=False):
    program.launch(WORK, 3000)
    program.launch("void deep_ep::internode::combine<4>(int4*)", 2000, blocks=20, stream=8 if fixed else 7)


def held_back(program, number, fixed=False):
    program.launch(WORK, 1500)
    program.launch("second_half(float*)", 1500, delay_us=0 if fixed else 7000)


@pytest.mark.parametrize(
    ("step", "code", "cause"),
    [
        (slow_loader, "idle", "host_gaps"),
        (checkpoint, "periodic_stall", "periodic"),
        (reading_back, "synchronization", "waits"),
        (waiting, "synchronization", "waits"),
        (allocating, "allocation", "waits"),
        (pageable, "pageable_copies", "copies"),
        (in_turns, "no_overlap", "copies"),
        (tiny_kernels, "tiny_kernels", "launch"),
        (tiny_copies, "tiny_copies", "copies"),
        (small_grid, "small_grid", None),
        (fp32_products, "fp32_matmul", None),
        (communicating, "communication", "communication"),
        (held_back, "queued_idle", "queued"),
    ],
)
def test_each_fault_comes_first_with_what_its_remedy_saves(step, code, cause):
    faulty, fixed = traced(step), traced(partial(step, fixed=True))
    before_ns, after_ns = (find_steps(trace, None, Progress()).elapsed_ns for trace in (faulty, fixed))
    first = findings(faulty, None, Progress())[0]
    assert (first.code, first.stake_ns) == (code, pytest.approx(before_ns - after_ns, rel=0.1))
    assert code not in codes(fixed)

    budget = main_budget(faulty, None, Progress())
    assert sum(budget.values()) == before_ns
    del budget["compute"]
    assert cause is None or budget[cause] == pytest.approx(max(budget.values()), rel=0.05)


def test_a_long_gap_is_not_the_fault_of_the_small_call_after_it():
    (finding,) = findings(traced(slow_loader), None, Progress())
    assert "1 gap of 5.00 ms before memcpy HtoD" in finding.evidence


def test_a_stall_is_told_with_its_beat():
    assert findings(traced(checkpoint), None, Progress())[0].evidence.startswith("Once in 10 steps")


def test_quicker_kernels_save_nothing_while_the_host_is_the_limit():
    def step(program, number):
        for _ in range(20):
            program.host(120)
            program.launch(FP32_GEMM, 100)

    assert "fp32_matmul" not in codes(traced(step))


def test_a_well_behaved_program_gets_none_whatever_its_warm_up():
    def step(program, number):
        program.host(500_000 if number == 0 else 0)
        program.upload(300, stream=8)
        program.launch(WORK, 1000)

    trace = traced(step)
    assert (codes(trace), assess(trace, None, Progress()).why_none[:18]) == ([], "Nothing stands out")


def test_idle_time_of_unknown_cause_stands_out_too():
    program = repeated(lambda program, number: (program.host(1000), program.launch(WORK, 450)))
    del program.tables["api_calls"]
    (finding,) = findings(program.trace(), None, Progress())
    assert (finding.code, round(finding.stake_percent), "no launch calls" in finding.evidence) == ("idle", 55, True)


@pytest.mark.parametrize(
    ("name", "blocks", "shared", "expected"),
    [
        ("mine", 4, 0, ["small_grid"]),
        ("mine", 4000, 200_000, ["low_occupancy"]),
        ("mine", 4000, 0, []),
        ("my_matmul_kernel", 4000, 200_000, []),
        ("cutlass_gemm", 4, 200_000, []),
        ("void at::native::reduce_kernel<512>(int)", 4, 0, []),
    ],
)
def test_launch_configurations_are_faulted_only_where_the_user_can_gain(name, blocks, shared, expected):
    trace = traced(lambda program, _: program.launch(name, 500, blocks=blocks, dynamic_shared_bytes=shared))
    assert codes(trace) == expected


@pytest.mark.parametrize(("name", "expected"), [("softmax", []), ("softmax(float*)", ["low_occupancy"])])
def test_a_triton_kernel_is_not_faulted_for_the_registers_that_hold_its_tiles(name, expected):
    trace = traced(lambda program, _: program.launch(name, 500, blocks=4000, threads=128, registers=100))
    assert codes(trace) == expected


def test_host_work_after_a_wait_is_told_of_that_wait():
    def step(program, _):
        program.host(2000)
        program.upload()
        program.launch(WORK, 4000)
        program.read_back()

    (finding,) = findings(repeated(step).trace(), None, Progress())
    assert (finding.code, ".item()" in finding.remedy) == ("idle", True)


def test_a_small_grid_beside_a_full_one_is_no_fault():
    def step(program, number):
        program.launch("expert_mlp", 5000)
        program.launch("side_exchange", 4000, blocks=4, stream=8)

    assert codes(traced(step)) == []


def test_every_loop_that_matters_is_judged():
    program = repeated(lambda program, _: (program.launch("relax(float*)"), program.launch("mix(float*)")), 200)
    for _ in range(30):
        pageable(program, 0)
    (finding,) = findings(program.trace(), None, Progress())
    assert (finding.code, finding.loop, round(finding.stake_percent)) == ("pageable_copies", 2, 15)


def test_compiling_is_not_taken_for_a_waiting_gpu_where_there_are_no_steps():
    program = Program()
    for number in range(40):
        program.host(30_000)
        program.launch(f"triton_poi_fused_{number}", 500)
    assert codes(program.trace()) == []


def test_the_arrays_behind_the_findings_are_not_kept():
    trace = traced(lambda program, _: program.launch(WORK, 1000))
    assessment = assess(trace, None, Progress())
    assert assessment.main_budget == main_budget(trace, None, Progress()) != {}
    assert not [kept for kept in gc.get_objects() if type(kept) is Account and kept.sample.trace is trace]


@pytest.mark.parametrize(("key", "value"), [("kind", "kernels"), ("colour", "red")])
def test_a_rule_that_asks_for_calls_that_cannot_be_is_told_so(key, value):
    (account,) = accounts(traced(lambda program, _: program.launch(WORK, 1000)), None, Progress())
    with pytest.raises(ValueError, match=r"The choices are: .*'memset'"):
        account.sample.where(key, value)
