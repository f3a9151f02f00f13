"""Flags, messages, files and their places. None of it runs nvcc."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from cudaprof.compiler.build_settings import BuildSettings
from cudaprof.compiler.diagnostics import read_diagnostics
from cudaprof.compiler.edits import moved_lines
from cudaprof.compiler.kernel import CompiledKernel
from cudaprof.compiler.lens import Level, Measured, lenses
from cudaprof.compiler.locating import files_defining, unit_of
from cudaprof.compiler.source_text import first_line_of, line_of
from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress

CMAKE = (
    "ccache /usr/local/cuda/bin/nvcc -forward-unknown-to-host-compiler -DA=1 --options-file includes.rsp -O3 "
    '"--generate-code=arch=compute_80,code=[sm_80,sm_86,compute_80]" -gencode arch=compute_90a,code=sm_90a '
    "-Xcompiler -c -MD -MT k.o -MF k.o.d -x cu -dc ../src/k.cu -o k.o"
)
KERNEL = CompiledKernel("_Z1kPf", "sm_90", 32, 0, 0, 0, 0)
ROW = {"calls": 2, "mean_ns": 1500, "registers": 32, "threads": 256, "dynamic_shared_bytes": 0}
COUNTED = ROW | {
    "sm_percent": 80,
    "memory_percent": 20,
    "achieved_occupancy_percent": 70,
    "dram_bytes_per_s": 2e11,
    "bound": "compute",
}


def write(path, text=""):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, "utf-8")
    return Path(path).resolve()


def test_a_compilation_database_gives_its_flags_without_those_that_would_clash(tmp_path):
    write("build/includes.rsp", '-I"../a b" -isystem /c')
    entries = [{"directory": str(tmp_path / "build"), "command": CMAKE, "file": "../src/k.cu"}]
    settings = BuildSettings(defines=("B",), flags=("--keep", "-ptx", "-G"), compile_commands=Path("build"))
    write("build/compile_commands.json", "\ufeff" + json.dumps(entries))
    found = settings.invocation(Path("src/k.cu"))
    assert (found.archs, found.folder) == (("sm_80", "sm_86", "sm_90a"), tmp_path / "build")
    assert found.flags == (
        *("-forward-unknown-to-host-compiler", "-DA=1", "-I../a b", "-isystem", "/c", "-O3", "-Xcompiler", "-c"),
        *("-rdc=true", "-DB", "-G"),
    )
    assert settings.invocation(Path("src/k.cuh")) == found


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "is no compilation database"),
        ('[{"file": "k.cu"}]', "lacks 'directory'"),
        ("[]", "has no command for k.cu|has no command for /"),
        ('[{"directory": ".", "file": "k.cu", "arguments": ["clang++", "k.cu"]}]', "not compile k.cu with nvcc"),
    ],
)
def test_a_bad_compilation_database_is_named(text, cause):
    with pytest.raises(CudaprofError, match=cause):
        BuildSettings(compile_commands=write("c.json", text)).invocation(Path("k.cu"))


def test_messages_of_every_stage_have_their_places(tmp_path):
    said = """In file included from /tmp/unit.cu:1:
a (1).cu:2:10: fatal error: absent.h: No such file or directory
b.cuh(7): error: no operator "+" matches these operands
    x = y(3): error: z;
          detected during instantiation of "void k<T>() [with T=S]" at line 12 of a.cu
a.cu(8): warning #550-D: variable "a" was set but never used
ptxas error   : Entry function 'k' uses too much shared data
"""
    assert [(each.is_error, each.file and each.file.name, each.line) for each in read_diagnostics(said, tmp_path)] == [
        (True, "a (1).cu", 2),
        (True, "b.cuh", 7),
        (True, "a.cu", 12),
        (False, "a.cu", 8),
        (True, None, None),
    ]


def test_a_kernel_s_definition_is_found_and_the_program_tells_copies_apart(tmp_path):
    text = "template <int N>\n__global__ void __launch_bounds__(64)\nblur(float* p) {}"
    old, new = write("old/first.cu", text), write("src/second.cu", text)
    write("src/user.cu", '#include "../lib/blur.cuh"\nvoid f() { blur<<<1, 1>>>(0); }')
    header = write("lib/blur.cuh", "__global__ void blur(float*);\n__global__ void blurry() {}")

    def found(program):
        return set(files_defining("void img::blur<3>(float*)", [tmp_path], write("app", program), Progress()))

    assert [found(text) for text in ("", "tmpxft_01-6_second.cudafe1.cpp", f"\0{old}\0")] == [{old, new}, {new}, {old}]
    assert unit_of(header, [], Progress()).name == "user.cu"


def test_a_definition_begins_with_its_template_and_is_in_no_comment():
    text = "// __global__ void k() {}\nint a;\ntemplate <int N>\n__global__ void\n__launch_bounds__(64)\nk() {}"
    assert (line_of("k()", text), first_line_of(text.split("\n"), 6)) == (4, 3)


def test_lines_are_followed_through_edits():
    assert moved_lines(list("abcdef"), list("xabCdf")) == {1: 2, 2: 3, 3: 4, 4: 5, 6: 6}


def lens(kernel=KERNEL, row=COUNTED, began_ns=20, code_ns=20, changed_ns=10):
    return lenses([kernel], Measured("s", "sm_90", began_ns, code_ns, {"k(float*)": row} if row else {}), changed_ns)[0]


@pytest.mark.parametrize(
    ("given", "level", "text"),
    [
        ({}, Level.GOOD, "1.50 µs × 2 · SM 80% · occupancy 70% · memory 200 GB/s · compute-bound"),
        ({"row": COUNTED | {"achieved_occupancy_percent": 49}}, Level.WARNING, "1.50 µs"),
        ({"row": COUNTED | {"sm_percent": 29}}, Level.BAD, "1.50 µs"),
        ({"row": ROW}, Level.UNKNOWN, "1.50 µs × 2 · no counters were read"),
        ({"row": None}, Level.UNKNOWN, 'not measured: it did not run in "s"'),
        ({"changed_ns": 30}, Level.UNKNOWN, "older than the source: 1.50 µs"),
        ({"changed_ns": None}, Level.UNKNOWN, "older than the source"),
        ({"code_ns": 5}, Level.UNKNOWN, "of a program that is older than the source"),
        ({"began_ns": None, "code_ns": None}, Level.UNKNOWN, "of unknown age"),
        ({"row": COUNTED | {"registers": 40}}, Level.UNKNOWN, "of another build, with 40 registers"),
        ({"row": COUNTED | {"static_shared_bytes": 64}}, Level.UNKNOWN, "of another build, with 64 B"),
    ],
)
def test_the_runtime_line_says_only_what_is_known(given, level, text):
    runtime = lens(**given).runtime
    assert (runtime.level, runtime.text[: len(text)]) == (level, text)


@pytest.mark.parametrize(
    ("fields", "launch", "level", "words"),
    [
        ({"registers": 64}, {}, Level.GOOD, "50% at 256 threads, limited by registers"),
        ({"registers": 65}, {}, Level.WARNING, "37.5%"),
        ({}, {"dynamic_shared_bytes": 200_000}, Level.BAD, "12.5% at 256 threads, limited by shared memory"),
        ({}, {"threads": 32}, Level.GOOD, "limited by block size"),
        ({"stack_bytes": 16}, {}, Level.WARNING, "16 B local"),
        ({"stack_bytes": 16, "spill_bytes": 8}, {}, Level.BAD, "spills 8 B"),
    ],
)
def test_the_static_line_is_for_the_launch_that_was_measured(fields, launch, level, words):
    static = lens(replace(KERNEL, **fields), ROW | launch).static
    assert (static.level, words in static.text) == (level, True)
