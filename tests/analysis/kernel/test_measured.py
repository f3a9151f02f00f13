"""A kernel's page from real counters and samples.

ncu-full.csv.gz is `ncu --set full` of programs/stalls.cu on an H200, without the minima and maxima of its metrics.
"""

import json
from dataclasses import replace

import pytest
from support import FIXTURES, cudaprof_json
from support import cudaprof as command

import cudaprof
from cudaprof.analysis.kernel.absence import IN_GRAPHS
from cudaprof.analysis.kernel.figures import DRAM, L2
from cudaprof.reports.kernel_page import pages_text
from cudaprof.sessions.kernel_pages import KernelPages

FLOATS = 1 << 24


@pytest.fixture
def full():
    return cudaprof.open(FIXTURES / "ncu-full.csv.gz")


def test_a_strided_load_moves_a_sector_for_each_float(full):
    kernel = full.kernel("strided")
    figures = kernel.figures
    assert (figures["l1_read_bytes"], figures["l2_read_bytes"]) == pytest.approx([32 * FLOATS] * 2, rel=1e-4)
    assert (figures["l1_written_bytes"], figures["l2_written_bytes"]) == pytest.approx([4 * FLOATS] * 2, rel=1e-4)
    assert figures["coalescing_percent"] == pytest.approx(100 * 8 / 36)
    # It doubles each float once.
    assert figures["flops_per_s"] * figures["mean_ns"] / 1e9 == pytest.approx(FLOATS, rel=0.01)
    assert kernel.roofs == pytest.approx({"FP32": 67e12, "DRAM": 4.8e12}, rel=0.01)
    assert figures["roof_percent"] == pytest.approx(figures["dram_busy_percent"], abs=0.1)
    assert "L2 512 MiB 64.0 MiB 576 MiB 2.05 TB/s 9.5% 95.2%" in " ".join(str(kernel).split())
    assert kernel.absent.keys() == {"callers", "lines"}


def test_the_verdict_names_the_unit_that_sets_the_memorys_throughput(full):
    strided = full.kernel("strided")
    assert strided.figures["l2_busy_percent"] > strided.figures["dram_busy_percent"]
    assert strided.verdict == "It is bound by memory: DRAM is 81% busy, moving 3.91 TB/s."
    assert full.kernel("conflicts").verdict == "It is bound by memory: L1, with shared memory, is 97% busy."
    assert full.kernel("calling").verdict.startswith("It is bound by computation")
    assert full.kernel("unbalanced").verdict.endswith("a warp waits at a barrier 87% of the time.")


def test_a_product_on_the_tensor_cores_is_not_told_to_use_them(counted_project):
    profile = cudaprof.open(f"{counted_project}::torch")
    name = next(row["name"] for row in profile.table("kernels").to_pylist() if row["arithmetic"] == "BF16 tensor")
    assert profile.kernel(name).advice.startswith("It already runs on the tensor cores.")


def test_what_a_details_page_lacks_is_null_and_has_a_reason():
    kernel = cudaprof.open(FIXTURES / "ncu-details.csv.gz").kernel()
    assert kernel.figures["dram_busy_percent"] == pytest.approx(24, abs=0.1)
    assert (kernel.figures["dram_read_bytes"], kernel.figures["graph_calls"], kernel.roofs) == (None, None, None)
    assert "Run ncu with --set full" in kernel.absent["traffic"]


def test_a_kernel_in_a_graph_has_lines_and_says_why_it_has_no_counters(sampled):
    kernel = cudaprof.open(sampled("stalls")).kernel("in_graph")
    assert kernel.lines["text"][0].as_py().endswith("// in_graph")
    assert kernel.absent["bound"] == IN_GRAPHS
    assert str(kernel).count(IN_GRAPHS) == 1


def test_the_advice_for_triton_names_its_line_and_the_base_has_its_own_variant(sampled):
    fixed = cudaprof.open(sampled("fixed")).kernel("scale_rows", base=cudaprof.open(sampled("slow")))
    assert fixed.base.advice.startswith("autotuned.py:10 moves 8.0 times the sectors")
    assert "threadIdx" not in fixed.base.advice
    assert "autotuned.py:10" not in (fixed.advice or "")
    (mean,) = (change for change in fixed.changes if change["key"] == "mean_ns")
    assert mean["change_percent"] < -40


def test_the_command_gives_the_same_and_names_the_kernels_if_none_matches(full):
    path = FIXTURES / "ncu-full.csv.gz"
    page = cudaprof_json("kernel", path, "conflicts", "--base", path)
    assert page["figures"] == page["base"]["figures"] == json.loads(json.dumps(full.kernel("conflicts").figures))
    refused = command("kernel", path, "gemm")
    assert refused.returncode == 2
    assert 'No kernel has "gemm" in its name. Those with the most time are: conflicts' in refused.stderr


def test_a_fault_is_named_even_without_lines(sampled):
    assert cudaprof.open(sampled("bare")).kernel("strided").advice.startswith("One part of it moves 8.0 times")


def test_writes_to_dram_beyond_the_kernels_stores_are_explained(full):
    """A sum that stores nothing had these figures on an H200."""
    page = full.kernel("strided")._pages.new
    assert page.traffic_remark is None
    figures = {**page.figures, L2.written: 0, DRAM.written: 21 << 20, DRAM.traffic: 85 << 20}
    text = pages_text(KernelPages(replace(page, figures=figures)), None)
    assert "At least 21.0 MiB of DRAM's writes are not its stores" in text
