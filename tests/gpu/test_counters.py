"""Hardware counters, on a real GPU that lets this user read them."""

import sys

import pytest
from support import PROGRAMS, problem_codes, query, rows_of

import cudaprof
from cudaprof.trace.names import base_name

pytestmark = [pytest.mark.gpu, pytest.mark.alone]


def diagnoses(profile):
    return {(base_name(kernel), code) for kernel, code in rows_of(profile.findings(), "kernel", "code") if kernel}


def test_each_of_the_known_kernels_gets_its_verdict(program):
    profile = cudaprof.record([program("kernels")], counters="full")
    assert profile.warnings == []
    assert diagnoses(profile) == {("add", "memory_bound"), ("burn", "arithmetic"), ("strided", "uncoalesced")}
    assert query(profile, "SELECT count(*), count(DISTINCT device) FROM counted") == [(15, 1)]
    kernels = {row["name"]: row for row in profile.table("kernels", names="suffix").to_pylist()}
    assert kernels["add_0"]["flops_per_byte"] == pytest.approx(1 / 12, rel=0.05)
    assert kernels["burn"]["flops_per_s"] == pytest.approx(2 * 4096**2 * 256e9 / kernels["burn"]["mean_ns"], rel=0.1)

    # It reads two arrays of 2**26 floats and writes one, and none of them fits into a cache.
    add = profile.kernel("add float")
    for level in ("l1", "l2", "dram"):
        moved = (add.figures[f"{level}_read_bytes"], add.figures[f"{level}_written_bytes"])
        assert moved == pytest.approx((8 << 26, 4 << 26), rel=0.1), level
    assert "DRAM is" in add.verdict


def test_faults_are_found_and_their_likenesses_are_not(program):
    profile = cudaprof.record([program("patterns")], counters="full")
    found = diagnoses(profile)
    assert {("conflicting", "bank_conflicts"), ("diverging", "divergence"), ("chasing", "latency_bound")} <= found
    assert [kernel for kernel, code in found if code == "uncoalesced"] == []
    assert problem_codes(profile) == {"waiting_uncounted"}
    assert profile.kernel("conflicting").figures["shared_traffic_bytes"] > 0


def test_named_metrics_are_read_for_the_chosen_launches_though_one_is_unknown(program):
    metrics = "no__such.sum,dram__bytes_write.sum"
    profile = cudaprof.record([program("kernels")], counters=metrics, counters_for="ADD float", counters_skip=4)
    assert (problem_codes(profile), query(profile, "SELECT count(*) FROM counted")) == ({"no_metric"}, [(1,)])
    written = dict(rows_of(profile.table("kernels", names="suffix"), "name", "dram__bytes_write.sum [byte]"))
    assert (written["add_0"], written["add_1"]) == (pytest.approx(4 << 26, rel=0.2), None)


def test_pytorch_is_counted_around_its_graphs_and_computes_the_same():
    pytest.importorskip("torch")
    profile = cudaprof.record([sys.executable, PROGRAMS / "frameworks.py", "multiply"], counters="full")
    assert problem_codes(profile) == {"graphs_uncounted"}
    rows = [row for row in profile.table("kernels").to_pylist() if row["bound"] and row["mean_ns"] > 100_000]
    rates = {row["arithmetic"]: row["flops_per_s"] * row["mean_ns"] / 1e9 for row in rows if row["bound"] == "compute"}
    assert rates == dict.fromkeys(("BF16 tensor", "FP16 tensor", "FP32"), pytest.approx(2 * 4096**3, rel=0.15))
    (second,) = profile._opened.file.data_folder.glob("*/0/output-0.log")
    assert second.read_text() == profile.output
