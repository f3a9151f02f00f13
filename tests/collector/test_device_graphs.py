"""CUPTI does not report the work of graphs and kernels that kernels launch."""

import shutil

import pytest
from support import PROGRAMS, problem_codes

import cudaprof

AUTO_FREE_ON_LAUNCH = 1
DEVICE_LAUNCH = 4


@pytest.mark.parametrize(
    ("flags", "codes"), [(AUTO_FREE_ON_LAUNCH, set()), (DEVICE_LAUNCH, {"device_graphs"})], ids=["host", "device"]
)
def test_only_graphs_for_the_device_make_a_session_incomplete(scripted, flags, codes):
    profile = cudaprof.record([scripted, "init", f"instantiate:{flags}", "graph:node:2", "sync"])
    assert (problem_codes(profile), profile.complete) == (codes, not codes)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize(("kernel", "codes"), [("_Z7nestingv", {"nested_kernels"}), ("_Z5childv", set())])
def test_only_a_kernel_that_launches_others_makes_a_session_incomplete(scripted, build_once, kernel, codes):
    options = ("-arch=sm_90", "-rdc=true", "-dlink", "-cubin")
    cubin = build_once("device_graph.cubin", "nvcc", *options, PROGRAMS / "device_graph.cu")
    profile = cudaprof.record([scripted, "init", f"module:{cubin}", f"module:{scripted}", f"launch:{kernel}", "sync"])
    assert (problem_codes(profile), profile.complete) == (codes, not codes)
