"""What real counters come to."""

import pytest
from support import CORPUS, needs_corpus, rows_of, unpacked

import cudaprof
from cudaprof.analysis.compare.reasons import changed_metrics
from cudaprof.analysis.counters.roofline import roofline
from cudaprof.analysis.summary.counted_kernels import counted_rows
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress
from cudaprof.trace.names import base_name


def diagnoses(profile):
    return [(base_name(kernel), code) for kernel, code in rows_of(profile.findings(), "kernel", "code") if kernel]


def test_the_known_kernels_get_their_verdicts(counted_project):
    profile = cudaprof.open(f"{counted_project}::kernels")
    assert diagnoses(profile) == [*[("add", "memory_bound")] * 2, ("strided", "uncoalesced"), ("burn", "compute_bound")]
    kernels = {row["name"]: row for row in profile.table("kernels", names="suffix").to_pylist()}
    # A warp loads 32 sectors and stores 4, for 256 bytes.
    assert (kernels["strided"]["sectors_per_request"], kernels["strided"]["coalescing_percent"]) == (
        18,
        pytest.approx(100 * 256 / 1152),
    )
    assert (kernels["add_0"]["flops_per_byte"], kernels["add_1"]["flops_per_byte"]) == (
        pytest.approx(1 / 12, rel=0.02),
        None,
    )


def test_wide_loads_and_broadcasts_are_not_called_uncoalesced(counted_project):
    profile = cudaprof.open(f"{counted_project}::patterns")
    assert dict(diagnoses(profile)) == {
        "conflicting": "bank_conflicts",
        "diverging": "divergence",
        "chasing": "latency_bound",
        "wide": "memory_bound",
        "broadcast": "memory_bound",
    }
    assert "FP16" not in profile.table("kernels")["arithmetic"].to_pylist()


def test_matrix_products_stand_under_the_roofs_of_their_precisions(counted_project):
    trace = cudaprof.open(f"{counted_project}::torch")._opened.trace
    found = roofline(trace, counted_rows(trace, NameStyle.FULL, Progress()), Progress())
    products = {row["arithmetic"]: row["flops_per_s"] * row["mean_ns"] / 1e9 for row in found.points[:3]}
    assert products == dict.fromkeys(("FP32", "FP16 tensor", "BF16 tensor"), pytest.approx(2 * 4096**3, rel=0.03))
    assert found.peaks["BF16 tensor"] == pytest.approx(132 * 4096 * 1.98e9, rel=0.03)
    assert found.dram_bytes_per_s == pytest.approx(3.35e12, rel=0.01)
    assert [
        row["name"] for row in found.points if row["flops_per_s"] > found.roof(row["arithmetic"], row["flops_per_byte"])
    ] == []
    assert found.points[1]["coalescing_percent"] is None


@pytest.mark.parametrize("page", ["ncu-details.csv", "ncu-raw.csv"])
def test_both_pages_of_nsight_compute_give_the_same_columns(page, tmp_path):
    profile = cudaprof.open(unpacked(page, tmp_path))
    (row,) = profile.table("kernels").to_pylist()
    assert (row["bound"], row["sm_percent"], row["achieved_occupancy_percent"]) == (
        "latency",
        *(pytest.approx(each, abs=0.1) for each in (20, 68.8)),
    )


@needs_corpus
def test_a_file_without_a_clock_has_findings_without_examples():
    profile = cudaprof.open(CORPUS / "h200/kernels.ncu.csv")
    assert dict(diagnoses(profile)) == {"add": "memory_bound", "strided": "memory_bound", "burn": "compute_bound"}
    assert set(profile.findings()["start_ns"].to_pylist()) == {None}


def test_a_comparison_has_each_side_s_counters(counted_project):
    compared = cudaprof.compare(f"{counted_project}::kernels", f"{counted_project}::patterns")
    rows = {base_name(row["name"]): row for row in compared.table().to_pylist()}
    assert (rows["burn"]["base_sm_percent"], rows["burn"]["new_sm_percent"]) == (pytest.approx(94.4, abs=0.1), None)
    assert rows["wide"]["new_coalescing_percent"] == 100


def test_counters_that_moved_are_among_the_reasons():
    base = {"sm_percent": 20, "memory_percent": 80, "l2_hit_percent": 9}
    new = {"sm_percent": 90, "memory_percent": 75, "l2_hit_percent": 50}
    assert changed_metrics(base, new) == ["memory-bound → compute-bound", "SM throughput 20% → 90%", "L2 hits 9% → 50%"]
