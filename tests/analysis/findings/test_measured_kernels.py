"""Findings that follow from counters and samples together with the timed run."""

import pytest
from running import repeated
from support import cudaprof as run
from support import cudaprof_json

import cudaprof
from cudaprof.analysis.findings import counters, sample
from cudaprof.analysis.findings.ranking import findings
from cudaprof.system.progress import Progress


def with_metrics(monkeypatch, name, **metrics):
    """Gives one kernel these counters."""
    for module in (counters, sample):
        monkeypatch.setattr(module, "metrics_by_name", lambda *_: {name: metrics})
    monkeypatch.setattr(counters, "counted_rows", lambda *_: [{"name": name, **metrics}])


def findings_of(name, **launch):
    trace = repeated(lambda program, _: program.launch(name, 500, blocks=4000, **launch), 40).trace()
    return {finding.code: finding for finding in findings(trace, None, Progress())}


@pytest.mark.parametrize(("memory_percent", "stakes"), [(88, []), (68, [pytest.approx(20, abs=1)])])
def test_low_occupancy_promises_no_more_than_the_busiest_unit_allows(monkeypatch, memory_percent, stakes):
    with_metrics(monkeypatch, "mine", bound="memory", sm_percent=10, memory_percent=memory_percent)
    found = findings_of("mine", dynamic_shared_bytes=200_000)
    assert [finding.stake_percent for code, finding in found.items() if code == "low_occupancy"] == stakes


@pytest.mark.parametrize(("pipe", "words"), [("FP64", "write 0.5f"), ("BF16 tensor", "already runs on the tensor")])
def test_the_remedy_for_computation_fits_the_arithmetic(monkeypatch, pipe, words):
    with_metrics(monkeypatch, "mine", bound="compute", sm_percent=80, memory_percent=5, arithmetic=pipe)
    assert words in findings_of("mine")["compute_bound"].remedy


def test_a_faulty_line_leaves_no_vaguer_finding_about_its_kernels_bound(monkeypatch, sampled):
    name = "unbalanced(float*)"
    with_metrics(monkeypatch, name, bound="latency", sm_percent=48, memory_percent=2)
    trace = cudaprof.open(sampled("stalls"))._opened.trace
    assert [finding.code for finding in counters.from_counters(trace, None, Progress())] == ["latency_bound"]
    assert [finding.code for finding in findings(trace, None, Progress()) if finding.kernel == name] == ["barrier"]


def test_a_loop_too_short_to_judge_has_its_kernels_savings_as_of_the_run(scripted):
    cudaprof.record([scripted, "init", "launch:scale:8:100", "sync"], counters="basic")
    assert cudaprof_json("steps", "cudaprof.cpj")["steady"]
    assert cudaprof_json("findings", "cudaprof.cpj")["per_step"] is False
    assert "% of the run" in run("findings", "cudaprof.cpj").stdout
