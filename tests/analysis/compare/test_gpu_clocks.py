"""A comparison tells when the GPU's clocks may be behind its result."""

from dataclasses import replace

import pytest
from running import GEMM, repeated

from cudaprof.analysis.compare.comparability import Side
from cudaprof.analysis.compare.criteria import Criteria
from cudaprof.analysis.compare.judging import compare
from cudaprof.analysis.compare.measurement import measure
from cudaprof.analysis.compare.noise import Verdict
from cudaprof.hardware.monitoring import Throttle
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Filter

MS = 1_000_000
IDLE = 1


def side(name, kernel_ms=20, mhz=1980, reasons=0, idle_mhz=1980, has_metrics=False):
    """Runs a loop at this clock, with a second of idling after it."""

    def step(program, _):
        with program.range("step"):
            program.launch(GEMM, 1000 * kernel_ms)
            program.wait()

    program = repeated(step)
    for time_ns in range(0, program.now_ns + 1000 * MS, 100 * MS):
        state = {"sm_clock_mhz": mhz, "clock_reasons": reasons}
        if time_ns > program.now_ns:
            state = {"sm_clock_mhz": idle_mhz, "clock_reasons": IDLE}
        program.tables["device_states"].append(state | {"time_ns": time_ns, "memory_clock_mhz": 2619})
    if has_metrics:
        program.tables["gpu_metrics"].append({"time_ns": 0, "value": 50.0})
    return Side(name, [measure(program.trace(), Filter(), NameStyle.FULL, None, Progress())], subject="app")


def test_a_lower_clock_that_explains_a_slowdown_is_named_with_its_reason():
    comparison = compare(side("base"), side("new", 22, 1800, Throttle.WARM), Criteria())
    assert comparison.verdict is Verdict.SLOWER
    assert comparison.warnings == [
        "The GPU's SM clock averaged 1,800 MHz instead of 1,980 MHz. "
        "The new session was throttled: too warm for 100% of the time. The change may come from that."
    ]


@pytest.mark.parametrize(
    ("new", "warning"),
    [
        ({"kernel_ms": 22, "mhz": 1965, "reasons": Throttle.POWER_CAP}, None),
        ({"kernel_ms": 22, "idle_mhz": 345, "reasons": IDLE}, None),
        ({"kernel_ms": 18, "mhz": 1800}, None),
        ({"mhz": 1800}, "That may hide a change."),
        ({"kernel_ms": 30, "reasons": Throttle.POWER_BRAKE}, "The hardware slowed the GPU for 100% of the time"),
        ({"has_metrics": True}, "Only new was recorded with --gpu-metrics"),
        ({"has_metrics": True, "mhz": 1800, "reasons": Throttle.POWER_CAP, "kernel_ms": 22}, "power cap for 100%"),
    ],
)
def test_only_what_bears_on_the_result_is_told_and_the_verdict_stays(new, warning):
    comparison = compare(side("base"), side("new", **new), Criteria())
    assert comparison.verdict is not Verdict.INCONCLUSIVE
    if warning:
        assert warning in " ".join(comparison.warnings)
    else:
        assert not comparison.warnings


def test_a_run_whose_clock_the_metrics_locked_gets_no_verdict():
    locked = side("new", 28, 1410, idle_mhz=1410, has_metrics=True)
    comparison = compare(side("base"), locked, Criteria())
    assert comparison.verdict is Verdict.INCONCLUSIVE
    assert "held at 1,410 MHz" in comparison.obstacle
    assert compare(side("base", 28, 1410, idle_mhz=1410), locked, Criteria()).verdict is Verdict.SAME
    assert not compare(replace(side("base"), devices="H100"), replace(locked, devices="A100"), Criteria()).obstacle
