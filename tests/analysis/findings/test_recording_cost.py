"""The estimate is checked against the same program with calls that recording has not slowed."""

import pytest
from lined import LinedProgram, in_steps

from cudaprof.analysis.findings.ranking import assess
from cudaprof.system.progress import Progress

BARE_LAUNCH_US = 4
ADDED_US = 2


def assessed(kernel_us, added_us, **facts):
    def step(program, number):
        for _ in range(100):
            program.host(5)
            program.launch("work", kernel_us)

    program = in_steps(step, program=LinedProgram(launch_us=BARE_LAUNCH_US + added_us))
    return assess(program.trace(**facts), None, Progress())


@pytest.mark.parametrize("kernel_us", [2, 10, 100], ids=["host-bound", "bound by recording alone", "GPU-bound"])
def test_the_estimate_is_what_the_step_takes_longer_when_recorded(kernel_us):
    recorded = assessed(kernel_us, ADDED_US, recording_ns_per_call=1000 * ADDED_US)
    slower_ns = sum(recorded.main_budget.values()) - sum(assessed(kernel_us, 0).main_budget.values())
    assert recorded.recording_cost.idle_ns == pytest.approx(slower_ns, abs=4000)


def test_the_finding_on_launches_tells_the_estimate():
    assessment = assessed(2, ADDED_US, recording_ns_per_call=1000 * ADDED_US)
    assert assessment.recording_cost.idle_percent == pytest.approx(100 * ADDED_US / 9, abs=1)
    assert str(assessment.recording_cost) in assessment.findings[0].evidence


def test_a_session_that_does_not_tell_has_no_estimate():
    assert assessed(2, ADDED_US).recording_cost is None
