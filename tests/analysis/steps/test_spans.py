"""A time span keeps the steps that the whole run has."""

import pytest
from running import ARGMAX, repeated

from cudaprof.analysis.details.stepping import steady_span
from cudaprof.analysis.findings.budget import main_budget
from cudaprof.analysis.query.filtering import filtered
from cudaprof.analysis.steps.phases import PhaseKind, find_phases, find_steps
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Filter, Span


def training(program, number):
    program.upload()
    program.forward()
    program.backward()
    program.update()


def during(trace, span):
    return filtered(trace, Filter(span=span), Progress())


def test_the_steady_span_has_just_the_steady_steps_and_their_budget():
    trace = repeated(training, 12).trace()
    whole = find_steps(trace, None, Progress())
    steady = during(trace, steady_span(trace, Progress()))
    phases = find_phases(steady, None, Progress())
    assert [phase.kind for phase in phases.phases] == [PhaseKind.LOOP]
    assert phases.main.steady.all()
    assert phases.main.table().records() == whole.table().records()[-whole.steady_count :]
    assert main_budget(steady, None, Progress()) == main_budget(trace, None, Progress())


@pytest.mark.parametrize(("first", "last", "margin_ns"), [(5, 5, 0), (3, 7, 20_000)])
def test_a_span_of_few_steps_keeps_their_numbers_and_is_not_cut_into_layers(first, last, margin_ns):
    trace = repeated(training, 12).trace()
    whole = find_steps(trace, None, Progress())
    span = Span(whole.span(first).start_ns - margin_ns, whole.span(last).end_ns + margin_ns)
    steps = find_steps(during(trace, span), None, Progress())
    assert steps.table().records() == whole.table().records()[first : last + 1]


def test_the_rest_of_a_step_is_not_called_set_up():
    trace = repeated(training, 12).trace()
    step = find_steps(trace, None, Progress()).span(4)
    phases = find_phases(during(trace, Span(step.start_ns + step.duration_ns // 2, 10**12)), None, Progress())
    assert [phase.kind for phase in phases.phases] == [PhaseKind.CUT_OFF, PhaseKind.LOOP]


def test_a_span_outside_the_loops_is_searched_for_steps_of_its_own():
    program = repeated(training, 200)
    for _ in range(8):
        program.launch(ARGMAX, 5)
        program.read_back()
    trace = program.trace()
    (loop,) = find_phases(trace, None, Progress()).loops
    after_loop = during(trace, Span(int(loop.ends[-1]), 10**12))
    assert len(find_steps(after_loop, None, Progress())) == 8


def test_an_excerpt_is_judged_without_loading_the_rest_of_the_run():
    trace = repeated(training, 12).trace()
    (last_end_ns,) = trace.query("SELECT max(end_ns) AS ns FROM work")["ns"].to_pylist()
    excerpt = during(trace, Span(last_end_ns // 2, last_end_ns))
    excerpt.is_excerpt = True
    assert find_steps(excerpt, None, Progress()).first_number == 1
    assert not trace.results.has((find_phases.__wrapped__, None))
