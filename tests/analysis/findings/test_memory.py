import pytest
from allocating import GIB, MIB, AllocatingProgram, leaking, looping, training
from lined import operator

from cudaprof.analysis.findings.ranking import findings
from cudaprof.analysis.memory.out_of_memory import Cause, out_of_memory
from cudaprof.analysis.memory.overview import main_heap
from cudaprof.reports.closing import closing_text
from cudaprof.reports.memory import closing_memory_text
from cudaprof.system.progress import Progress


def found_in(program):
    return {finding.code: finding for finding in findings(program.trace(), None, Progress()) if finding.memory_stake}


def error_of(program):
    trace = program.trace()
    return out_of_memory(trace, main_heap(trace, Progress()), None, Progress())


def run_out(program, size=64 * MIB, **facts):
    """Fails as PyTorch does: twice for a segment, and then for the tensor."""
    with program.at(7):
        for _ in range(2):
            program.fail(size + MIB, allocator="PyTorch")
        program.fail(size, "tensor", **facts)
    return program


def fragmented(program):
    for _ in range(50):
        with program.at(3):
            segment = program.segment(GIB)
        with program.at(4):
            program.tensor(100 * MIB, within=segment)
    return program


def test_a_sound_program_has_no_finding_and_record_gives_its_peak():
    assert found_in(training()) == {}
    assert closing_memory_text(training().trace(), 200, Progress()).startswith("Memory peaks at 2.45 GiB of tensors")


def test_a_leak_comes_before_the_error_that_it_causes():
    program = run_out(leaking(), free_bytes=60 * GIB)
    growth, error = findings(program.trace(), None, Progress())[:2]
    assert (growth.code, growth.stake_bytes, growth.culprit.line) == ("memory_growth", 512 * MIB, 8)
    assert "ran out in step 13" in growth.evidence
    assert "train.py:8 (448 MiB) and train.py:6 (64.0 MiB)" in growth.evidence
    assert (error.code, error.stake_bytes, error.culprit.line) == ("out_of_memory", 64 * MIB, 7)
    assert "a limit on the process refused it" in error.evidence


def test_record_explains_the_error_once():
    trace = run_out(leaking()).trace({7: "y = m(x)", 8: "history.append(y)"})
    text = " ".join(closing_memory_text(trace, 200, Progress()).split())
    for part in ("64.0 MiB at train.py:7 failed. > y = m(x)", "5.25 GiB", "history.append(y)", "grows by 512 MiB"):
        assert part in text
    assert "Memory ran out" not in closing_text(trace, 200, Progress())


def crowded():
    program = training()
    program.read_driver(used=80 * GIB, own=21 * GIB)
    return run_out(program)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: run_out(leaking()), Cause.GROWTH),
        (lambda: run_out(leaking(), 900 * GIB), Cause.LARGE_REQUEST),
        (lambda: run_out(training(), 70 * GIB), Cause.LARGE_REQUEST),
        (lambda: run_out(AllocatingProgram(), 900 * GIB), Cause.LARGE_REQUEST),
        (crowded, Cause.OTHER_PROCESSES),
        (lambda: run_out(fragmented(AllocatingProgram()), GIB), Cause.FRAGMENTATION),
        (lambda: run_out(training(), free_bytes=40 * GIB), Cause.LIMIT),
        (lambda: run_out(training(), free_bytes=MIB), Cause.FULL),
    ],
)
def test_the_likeliest_cause_is_named_and_all_tries_count_as_one_error(make, cause):
    error = error_of(make())
    assert (error.cause, error.count) == (cause, 1)


def test_errors_that_the_program_catches_count_although_it_then_gets_less():
    program = AllocatingProgram()
    with program.at(2):
        program.fail(200 * GIB)
        program.fail(100 * GIB)
        program.malloc(50 * GIB)
    error = error_of(program)
    assert (error.count, error.failure.requested_bytes, error.is_caught) == (2, 100 * GIB, True)


def test_a_workspace_that_cudnn_does_without_is_no_finding():
    program = AllocatingProgram()
    with program.at(2, operator("aten::cudnn_convolution")):
        program.fail(70 * GIB, "tensor")
        program.tensor(GIB)
    assert (error_of(program).cause, found_in(program)) == (Cause.WORKSPACE, {})
    assert "Out of memory" not in closing_memory_text(program.trace(), 200, Progress())


def test_retries_take_the_place_of_the_finding_that_memory_is_allocated_in_the_loop():
    program = AllocatingProgram()
    segments = [program.segment(GIB)]

    def step(program, _):
        with program.at(5):
            program.free_segment(segments.pop())
            program.allocate(5000)
            segments.append(program.segment(GIB))

    (finding,) = findings(looping(step, program=program).trace(), None, Progress())
    assert (finding.code, finding.stake_ns) == ("allocator_retries", pytest.approx(5_000_000, rel=0.05))


def test_xla_asks_for_less_until_it_gets_its_pool():
    program = AllocatingProgram()
    with program.at(2):
        for size in (60, 54):
            program.fail(size * GIB, allocator="XLA")
        program.malloc(48 * GIB, allocator="XLA")
    assert found_in(program) == {}


@pytest.mark.parametrize("has_failures", [True, False])
def test_retries_are_found_and_are_no_error(has_failures):
    program = AllocatingProgram()
    segments = [program.segment(GIB)]

    def step(program, _):
        with program.at(5):
            if has_failures:
                program.fail(GIB, allocator="PyTorch")
            program.free_segment(segments.pop())
            segments.append(program.segment(GIB))
            program.free(program.tensor(GIB))

    found = found_in(looping(step, program=program))
    assert list(found) == ["allocator_retries"]
    assert found["allocator_retries"].culprit.line == 5
    assert "24 times" in found["allocator_retries"].evidence


def test_emptying_the_cache_is_no_retry():
    def step(program, _):
        with program.at(5):
            segment = program.segment(GIB)
            program.free(program.tensor(GIB))
        with program.at(6):
            program.free_segment(segment)

    assert found_in(looping(step)) == {}


def test_fragmentation_leads_to_the_tensors_that_hold_the_segments():
    program = fragmented(AllocatingProgram())
    program.segment(GIB)
    finding = found_in(program)["fragmentation"]
    assert (finding.stake_bytes, finding.culprit.line) == (50 * 924 * MIB, 4)


def test_cached_segments_that_are_empty_are_no_fragmentation():
    program = AllocatingProgram()
    program.tensor(GIB, within=program.segment(GIB))
    program.segment(70 * GIB)
    assert found_in(program) == {}


def test_a_request_that_dwarfs_all_else_is_blamed_itself_also_under_a_limit():
    program = AllocatingProgram()
    with program.at(4):
        program.tensor(100 * MIB, within=program.segment(GIB))
    found = found_in(run_out(program, 5 * GIB, free_bytes=70 * GIB))
    assert list(found) == ["out_of_memory"]
    assert "Raise the limit" in found["out_of_memory"].remedy
    assert "The request is larger than all else" in found["out_of_memory"].remedy
