"""The limit that barriers set on occupancy, and the newest architectures."""

import importlib.metadata
import itertools
import shutil
import subprocess

import pytest
from support import PROGRAMS, cudaprof_json, needs_nvcc

from cudaprof.hardware.architectures import ARCHITECTURES
from cudaprof.hardware.occupancy import occupancy


@pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
def test_every_architecture_since_volta_agrees_with_nvidias_header():
    (header,) = (file for file in importlib.metadata.files("nvidia-cuda-runtime") if file.name == "cuda_occupancy.h")
    if "328 * 1024" not in header.read_text():
        pytest.skip("this cuda_occupancy.h is older than sm_107")
    subprocess.run(["c++", "-I", header.locate().parent, PROGRAMS / "occupancy_oracle.cpp", "-o", "oracle"], check=True)
    architectures = [architecture for architecture in ARCHITECTURES.values() if architecture.major >= 7]
    launches = itertools.product([32, 96, 128, 256, 1024], [16, 40, 128, 255], [0, 5000, 70_000], [0, 1, 2, 3, 7, 16])
    cases = list(itertools.product(architectures, launches))
    lines = []
    for gpu, launch in cases:
        limits = (gpu.major, gpu.minor, 32 * gpu.max_warps, gpu.shared_bytes, gpu.reserved_shared_bytes)
        lines.append(" ".join(map(str, (*limits, *launch))))
    answers = subprocess.run(["./oracle"], input="\n".join(lines), capture_output=True, text=True, check=True).stdout
    for (gpu, launch), answer in zip(cases, answers.split(), strict=True):
        assert occupancy(gpu, *launch).blocks_per_sm == int(answer), (gpu.name, launch)


@pytest.mark.parametrize(("arch", "blocks"), [("sm_88", 6), ("sm_101", 6), ("sm_107", 4)])
def test_the_newest_architectures_are_known(arch, blocks):
    assert cudaprof_json("occupancy", "--arch", arch, "--block=256", "--registers=32")["blocks_per_sm"] == blocks


def test_the_calculator_takes_barriers_and_advises_fewer():
    assert cudaprof_json("occupancy", "--arch=sm_90", "--block=128", "--registers=10", "--barriers=16") == {
        "blocks_per_sm": 4,
        "occupancy_percent": 25,
        "limiter": "barriers",
        "advice": "At 12 barriers, occupancy rises to 31.2% with 128-thread blocks.",
    }


@needs_nvcc
def test_a_source_and_its_cubin_show_the_limit():
    flags = ("--block", "128")
    kernels = cudaprof_json("analyze", PROGRAMS / "barriers.cu", "--arch=90,120", "--keep=.", *flags)["kernels"]
    kernels += cudaprof_json("analyze", "barriers.sm_90.cubin", *flags)["kernels"]
    assert [round(kernel["occupancy_percent"], 1) for kernel in kernels] == [25, 8.3, 25]
    assert {(kernel["barriers"], kernel["limiter"]) for kernel in kernels} == {(16, "barriers")}
