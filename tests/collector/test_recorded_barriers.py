"""A recorded kernel's occupancy counts its barriers, which the collector reads from the loaded modules."""

import random
import subprocess
from pathlib import Path

import pytest
from support import FIXTURES, PROGRAMS, calls_by_name, needs_nvcc, rows_of

import cudaprof

pytestmark = needs_nvcc
KERNEL = "_Z1kPf"
# The double launches blocks of 128 threads on sm_90.
AS_COMPILED = "variant:10:512"
VARIANT = """.version 8.0
.target sm_90
.address_size 64
.visible .entry scale(.param .u64 p) {{
  .reg .u64 %address; .reg .f32 %f<{values}>;
  ld.param.u64 %address, [p];
  {loads}
  bar.sync {last_barrier};
  {stores}
  ret;
}}"""


@pytest.fixture
def cubin(build_once):
    return build_once("barriers.cubin", "nvcc", "-arch=sm_90", "-cubin", PROGRAMS / "barriers.cu")


def occupancies(profile):
    return rows_of(profile.table("kernels"), "occupancy_percent", "limiter")


def test_sixteen_barriers_hold_a_recorded_kernel_to_a_quarter(scripted, cubin):
    profile = cudaprof.record([scripted, "init", f"module:{cubin}", AS_COMPILED, f"launch:{KERNEL}:2", "sync"])
    assert occupancies(profile) == [(25, "barriers")]
    assert profile.table("kernels")["barriers"].to_pylist() == [16]
    assert profile.table("calls")["occupancy_percent"].to_pylist() == [25, 25]
    assert profile.sql("SELECT barriers FROM kernels")["barriers"].to_pylist() == [16, 16]


def test_another_kernel_keeps_its_occupancy(scripted, cubin):
    profile = cudaprof.record([scripted, "init", f"module:{cubin}", AS_COMPILED, "launch:other", "sync"])
    assert occupancies(profile) == [(100, "none")]
    assert "barriers" not in profile.table("kernels").column_names


def compiled_variant(values, barriers):
    """Returns the cubin and the registers of a kernel `scale` that keeps so many values across a barrier."""
    loads = "".join(f"ld.volatile.global.f32 %f{at}, [%address+{4 * at}];" for at in range(values))
    stores = "".join(f"st.volatile.global.f32 [%address+{4 * at}], %f{at};" for at in range(values))
    source = Path(f"scale-{values}.ptx")
    source.write_text(VARIANT.format(values=values, loads=loads, stores=stores, last_barrier=barriers - 1))
    command = ["nvcc", "-arch=sm_90", "-cubin", "-Xptxas=-v", source]
    report = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    return source.with_suffix(".cubin"), int(report.partition("Used ")[2].split()[0])


def test_variants_of_one_name_have_their_own_barriers(scripted):
    words = []
    for values, barriers in ((1, 8), (20, 1), (40, 16)):
        cubin, registers = compiled_variant(values, barriers)
        words += [f"module:{cubin}", f"variant:{registers}:0", "launch:scale"]
    profile = cudaprof.record([scripted, "init", *words, "sync"])
    rows = profile.table("kernels").sort_by("registers")
    assert rows_of(rows, "barriers", "occupancy_percent") == [(8, 50), (1, 100), (16, 25)]


def test_a_cubin_of_an_older_compiler_has_the_count_in_its_section_s_flags(scripted):
    cubin = FIXTURES / "barriers-cuda-12.1.cubin"
    profile = cudaprof.record([scripted, "init", f"module:{cubin}", AS_COMPILED, f"launch:{KERNEL}", "sync"])
    assert occupancies(profile) == [(25, "barriers")]


def test_damaged_modules_do_not_disturb_the_program(scripted, cubin):
    whole = cubin.read_bytes()
    chance = random.Random(1)
    modules = [whole[:length] for length in range(0, len(whole), 61)]
    for _ in range(400):
        damaged = bytearray(whole)
        for at in chance.sample(range(len(whole)), 60):
            damaged[at] = chance.choice((0, 4, 255, chance.randrange(256)))
        modules.append(damaged)
    for number, module in enumerate(modules):
        Path(f"{number}.cubin").write_bytes(module)
    loads = [f"module:{number}.cubin" for number in range(len(modules))]
    profile = cudaprof.record([scripted, "init", *loads, "launch:other", "sync"])
    assert (calls_by_name(profile), profile.warnings) == ({"other": 1}, [])
