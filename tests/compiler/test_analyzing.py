import re
import subprocess
from pathlib import Path

import pytest
from logs import written
from support import CORPUS, PROGRAMS, cudaprof_json, needs_corpus, needs_nvcc
from support import cudaprof as run

from cudaprof.compiler.analyzing import analyze
from cudaprof.compiler.build_settings import BuildSettings
from cudaprof.compiler.lens import lenses
from cudaprof.errors import CudaprofError
from cudaprof.reports.kernels import lens_record
from cudaprof.system.progress import Progress

SOURCE = PROGRAMS / "resources.cu"
LOG = """\
ptxas info    : Compiling entry function '_Z1kPf' for 'sm_89'
ptxas info    : Function properties for _Z6helperv
    8 bytes stack frame, 8 bytes spill stores, 8 bytes spill loads
ptxas info    : Function properties for _Z1kPf
    40 bytes stack frame, 24 bytes spill stores, 36 bytes spill loads
ptxas warning : Registers are spilled to local memory in function '_Z1kPf', 24 bytes spill stores, 36 bytes spill loads
ptxas info    : Used 128 registers, used 1 barriers, 40 bytes cumulative stack size, 512 bytes smem, 360 bytes cmem[0]
[ 50%] Building CUDA object
ptxas info    : Compiling entry function '_Z1kPf' for 'sm_90a'
ptxas info    : Function properties for _Z1kPf
    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
ptxas info    : Used 32 registers
"""


def figures(kernels, *keys):
    return {(kernel["name"], kernel["arch"]): tuple(kernel[key] for key in keys) for kernel in kernels}


def records(path, **settings):
    kernels = analyze(Path(path), BuildSettings(**settings), Progress()).kernels
    return [lens_record(lens, with_runtime=False) for lens in lenses(kernels, None, 0)]


@needs_nvcc
def test_a_source_a_program_and_a_cubin_give_ptxas_s_own_figures():
    targets = [f"-gencode=arch=compute_{number},code=sm_{number}" for number in (80, 90)]
    built = subprocess.run(
        ["nvcc", *targets, "-DSCALE=2", "-Xptxas=-v", SOURCE, "-o", "app"], capture_output=True, text=True, check=True
    )
    told = re.findall(
        r"function '(\w+)' for '(\w+)'.*?Used (\d+) registers(?:[^\n]* (\d+) bytes smem)?", built.stderr, re.DOTALL
    )
    kernels = cudaprof_json("analyze", SOURCE, "--arch", "sm_80,9.0", "-DSCALE=2", "--keep", "kept")["kernels"]
    assert {(k["symbol"], k["arch"], k["registers"], k["shared_bytes"]) for k in kernels} == {
        (symbol, arch, int(registers), int(shared or 0)) for symbol, arch, registers, shared in told
    }
    keys = ("registers", "shared_bytes", "stack_bytes", "occupancy_percent", "limiter", "optimised_away")
    assert figures(records("app"), *keys) == figures(kernels, *keys)
    newer = [kernel for kernel in kernels if kernel["arch"] == "sm_90"]
    assert figures(records("kept/resources.sm_90.cubin"), *keys) == figures(newer, *keys)
    assert [(Path(k["file"]).name, k["line"], k["name"], k["optimised_away"], k["spill_bytes"] > 0) for k in newer] == [
        ("resources.cu", 5, "img::blur(float*)", False, False),
        ("resources.cu", 8, "plain", False, False),
        ("resources.cu", 9, "empty()", False, False),
        ("resources.cu", 11, "dead(float*)", True, False),
        ("resources.cu", 16, "spilling(float volatile*)", False, True),
        ("resources.cu", 25, "calling(float*, int)", False, False),
        ("tile.cuh", 5, "void tile<12000>(float*)", False, False),
        ("tile.cuh", 5, "void tile<64>(float*)", False, False),
    ]
    assert (newer[0]["occupancy_percent"], newer[0]["limiter"]) == (50, "block size")


@needs_nvcc
def test_relocatable_code_is_read_once_it_is_linked():
    subprocess.run(["nvcc", "-dc", "-arch=sm_90", "-DSCALE=2", SOURCE, "-o", "part.o"], check=True)
    with pytest.raises(CudaprofError, match="Analyze the linked program"):
        records("part.o")
    subprocess.run(["nvcc", "-arch=sm_90", "part.o", "-o", "app"], check=True)
    found = figures(records("app"), "shared_bytes")
    assert (len(found), found["void tile<12000>(float*)", "sm_90"]) == (8, (48000,))


@needs_nvcc
def test_a_compiler_s_error_is_given_with_its_line_whatever_the_file_is_called():
    path = written("__global__ void k() {\n  absent();\n}\n", "a $(touch made) b.cu")
    with pytest.raises(CudaprofError, match=r"does not compile.*b\.cu\(2\): error.*absent"):
        records(path)
    assert not Path("made").exists()


def test_a_log_s_spills_go_by_name_and_can_fail_a_build():
    assert figures(records(written(LOG)), "registers", "shared_bytes", "spill_bytes", "limiter") == {
        ("k(float*)", "sm_89"): (128, 512, 24, "registers"),
        ("k(float*)", "sm_90a"): (32, 0, 0, "none"),
    }
    gates = (
        ["--fail-on-spills"],
        ["--fail-below", "50%"],
        ["--fail-on-spills", "--fail-below", "50", "--arch", "sm_90a"],
    )
    assert [run("analyze", "profile.log", *gate).returncode for gate in gates] == [1, 1, 0]


def test_kernels_of_one_name_and_spills_in_called_functions_all_count():
    entry = "Compiling entry function 'k' for 'sm_90'\n{}Used 32 registers, {} bytes cumulative stack size\n"
    frame = "Function properties for {}\n{} bytes stack frame, {} bytes spill stores, 0 bytes spill loads\n"
    log = (
        entry.format(frame.format("k", 0, 0), 320)
        + frame.format("f", 320, 320)
        + entry.format(frame.format("k", 0, 0), 0)
    )
    assert [kernel["callee_spill_bytes"] for kernel in records(written(log))] == [320, 0]
    assert run("analyze", "profile.log", "--fail-on-spills").returncode == 1


@needs_corpus
def test_a_real_log_has_more_functions_than_kernels():
    assert len(records(CORPUS / "ptxas/sm89-openmp-spill.txt")) == 17


@pytest.mark.parametrize(("content", "words"), [(b"", "no output of `ptxas -v`"), (b"\x7fELF cut", "has no GPU code")])
def test_a_file_without_kernels_is_named(content, words):
    with pytest.raises(CudaprofError, match=f"^input .*{words}"):
        records(written(content, "input"))
