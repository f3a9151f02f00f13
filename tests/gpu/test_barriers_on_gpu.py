"""Barriers in a recorded session, with the real CUPTI."""

import importlib.util
import sys

import pytest
from support import rows_of

import cudaprof

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("loading", ["LAZY", "EAGER"])
def test_occupancy_counts_barriers_as_the_driver_does(program, monkeypatch, loading):
    monkeypatch.setenv("CUDA_MODULE_LOADING", loading)
    profile = cudaprof.record([program("barriers_main")])
    kernels = profile.table("kernels").sort_by("name")
    assert rows_of(kernels, "name", "barriers") == [("k(float*)", 16), ("plain(float*)", 1)]
    by_the_driver = [float(line) for line in profile.output.split()]
    assert kernels["occupancy_percent"].to_pylist() == pytest.approx(by_the_driver, abs=0.01)


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")
def test_the_barriers_of_pytorch_s_and_cublas_kernels_are_known():
    script = "import torch; x = torch.randn(1024, 1024, device='cuda').half(); print((x @ x).softmax(1).sum())"
    profile = cudaprof.record([sys.executable, "-c", script])
    kernels = rows_of(profile.sql("SELECT name, barriers FROM kernels"), "name", "barriers")
    assert len(kernels) >= 4
    assert [name for name, barriers in kernels if barriers is None] == []
