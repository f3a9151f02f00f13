"""Steps, findings and verdicts of recordings whose true values are known."""

import os
import subprocess
import sys
import sysconfig

import pytest
from support import CORPUS, needs_corpus, rows_of

import cudaprof

SHARED = CORPUS.parent
TRACES = SHARED / "cases/traces"
pytestmark = needs_corpus


@pytest.mark.timeout(900)
def test_the_zoo_gets_full_marks():
    environment = os.environ | {"CUDAPROF": f"{sysconfig.get_path('scripts')}/cudaprof"}
    command = [sys.executable, SHARED / "tools/judge", SHARED / "zoo"]
    judged = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert judged.returncode == 0, judged.stdout + judged.stderr


def test_a_library_s_kernels_get_no_advice_that_cannot_be_followed():
    findings = cudaprof.open(f"{SHARED}/zoo/others.cpz::libraries").findings()
    assert [code for code, kernel in rows_of(findings, "code", "kernel") if "at::native" not in kernel] == []
    assert not any("threadIdx" in remedy for remedy in findings["remedy"].to_pylist())


@pytest.mark.parametrize(
    ("name", "count", "step_ms"),
    [
        ("control.json", 5, 3.1),
        ("half-step/new.json", 14, 15.8),
        ("one-profilerstep.json", 1, 12.7),
        ("impossible-duration.json", 5, 3.1),
    ],
)
def test_steps(name, count, step_ms):
    steps = cudaprof.open(TRACES / name).steps()
    assert (steps.count, steps.elapsed_ns) == (count, pytest.approx(step_ms * 1e6))


def test_work_that_was_launched_before_the_recording_is_in_no_step():
    assert cudaprof.open(TRACES / "launched-before-recording.json").steps().table["kernels"].to_pylist() == [4, 4, 4, 4]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("idle-while-queued.json", [("queued_idle", 69)]),
        ("ranks-nccl", [("late_rank", 20), ("communication", 20)]),
        ("ranks-deepep", [("communication", 39)]),
        ("small-grid-overlapped.json", []),
        ("dropped-kernels.json", []),
        ("zero-timestamp.json", []),
    ],
)
def test_findings(name, expected):
    findings = rows_of(cudaprof.open(TRACES / name).findings(), "code", "stake_percent")
    assert [(code, round(percent)) for code, percent in findings] == expected


def test_half_a_step_is_not_compared_with_a_whole_one():
    comparison = cudaprof.compare(TRACES / "half-step/base.json", TRACES / "half-step/new.json")
    assert round(comparison.change_percent, 1) == -2.5


def test_another_maker_s_device_is_warned_of():
    (warning,) = cudaprof.compare(TRACES / "control.json", TRACES / "rocm-device-id.json").warnings
    assert "AMD Instinct MI300X" in warning


def test_a_main_kernel_that_replaced_the_other_is_paired_with_it():
    project = CORPUS / "legacy/cudaprof-2.2/reduction.cpj"
    first = cudaprof.compare(f"{project}::kernel0", f"{project}::kernel6", names="base").table().to_pylist()[0]
    assert (first["name"], first["replaces"], first["verdict"]) == ("reduce6_sm10", "reduce0_sm10", "faster")
