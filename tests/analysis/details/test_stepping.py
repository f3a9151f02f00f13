"""Steps in a run that is too long to be searched at once."""

import pytest
from traces import launched, loop, trace_of

from cudaprof.analysis.details import stepping
from cudaprof.analysis.details.stepping import next_step, steady_span
from cudaprof.analysis.steps import phases
from cudaprof.analysis.steps.phases import find_steps
from cudaprof.analysis.summary import leading_part
from cudaprof.system.progress import Progress

STEPS = 60


@pytest.fixture
def long_run(monkeypatch):
    """Gives a run, and the spans of its steps as a search of all of it finds them."""
    tables = loop(STEPS, add=10, mul=20, relu=5)
    steps = find_steps(trace_of(**tables), None, Progress())
    for module in (stepping, phases, leading_part):
        monkeypatch.setattr(module, "MOST_CALLS", 100)
    return trace_of(**tables), [steps.span(index) for index in range(STEPS)]


@pytest.mark.parametrize(
    ("start", "forwards", "reached"), [(0, True, 1), (31, True, 32), (31, False, 30), (58, True, 59)]
)
def test_the_next_step_is_found_in_the_part_around_it(long_run, start, forwards, reached):
    trace, spans = long_run
    step = next_step(trace, spans[start].start_ns, forwards, Progress())
    assert (step.span, step.title) == (spans[reached], "Step")


def test_the_steady_steps_reach_from_the_beginning_to_the_end(long_run):
    trace, spans = long_run
    steady = steady_span(trace, Progress())
    assert steady.start_ns in (spans[0].start_ns, spans[1].start_ns)
    assert steady.end_ns == spans[-1].end_ns


def test_only_whole_steps_of_the_beginning_are_steady_if_the_end_does_other_work(long_run):
    _, spans = long_run
    tables = loop(STEPS, add=10, mul=20, relu=5)
    for number in range(90):
        start_ns = spans[-1].end_ns + 12_000 * (number + 1)
        kernel, call = launched("evaluate", start_ns - 100, start_ns, start_ns + 10_000)
        tables["kernels"].append(kernel)
        tables["api_calls"].append(call)
    trace = trace_of(**tables)
    assert steady_span(trace, Progress()).end_ns in [span.end_ns for span in spans[20:33]]
