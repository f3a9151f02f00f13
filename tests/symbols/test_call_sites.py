"""C++ programs, as nvcc really builds them, give their lines."""

import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest
from spools import rows
from support import ROOT, cudaprof_json, problem_codes, require
from support import cudaprof as run_cudaprof

import cudaprof
from cudaprof.trace.names import base_name

SOURCE = ROOT / "tests/programs/call_sites.cu"
LINES = SOURCE.read_text().splitlines()
# The function that launches each kernel.
FUNCTIONS = {
    "plain": "inlined",
    "scale": "step",
    "hidden": "step",
    "unmangled": "step",
    "in_lambda": "operator()",
    "twin": "twin",
}
SITES = """SELECT names.name, user_function, user_file, user_line, text
           FROM kernels JOIN names USING (name_id) JOIN stacks USING (stack_id)
           LEFT JOIN source_lines ON source_lines.file = user_file AND source_lines.line = user_line"""


def launch_of(kernel):
    (line,) = [number for number, text in enumerate(LINES, 1) if f"{kernel}<<<" in text]
    return str(SOURCE), line, LINES[line - 1]


LAUNCHES = {kernel: launch_of(kernel) for kernel in FUNCTIONS}


@pytest.fixture
def build(build_once, tmp_path):
    """Gives a function that returns a fresh copy of the program. It needs the double, from `scripted` or `server`."""
    require("nvcc")

    def link(*link_flags, flags=("-g",)):
        compiled = build_once(f"call_sites{''.join(flags)}.o", "nvcc", "-c", *flags, SOURCE)
        headers = Path(sysconfig.get_path("purelib"), "nvidia/cu13/include")
        runtime = build_once("runtime.o", "c++", "-c", f"-I{headers}", ROOT / "tests/doubles/runtime.cpp")
        program = tmp_path / "my app"
        parts = [compiled, runtime, compiled.with_name("libcuda.so.1")]
        subprocess.run(["c++", "-Wl,--build-id", *link_flags, *parts, "-o", program], check=True)
        return program

    return link


def launches(profile):
    return {base_name(name): tuple(place) for name, _, *place in rows(profile._opened.trace, SITES)}


def functions(profile):
    return {base_name(name): function for name, function, *_ in rows(profile._opened.trace, SITES)}


def spooled(program):
    """Runs the program under `env`, and returns the folder of its spool."""
    prepared = cudaprof_json("env")
    subprocess.run([program], env=os.environ | prepared["variables"], check=True)
    return Path(prepared["spool"])


@pytest.mark.parametrize(
    ("flags", "link_flag"),
    [(["-g"], "-pie"), (["-g"], "-no-pie"), (["-g", "-O3"], "-pie"), (["-g"], "-Wl,--build-id=none")],
)
def test_a_kernel_has_the_line_of_its_launch(scripted, build, flags, link_flag):
    profile = cudaprof.record([str(build(link_flag, flags=flags))])
    assert (launches(profile), profile.warnings) == (LAUNCHES, [])
    assert all(FUNCTIONS[kernel] in function for kernel, function in functions(profile).items())
    assert not rows(profile._opened.trace, "FROM stacks WHERE detail LIKE '%libcudaprof%'")


def test_without_debug_information_it_has_the_function(scripted, build):
    profile = cudaprof.record([str(build(flags=["-lineinfo"]))])
    assert set(launches(profile).values()) == {(None, None, None)}
    assert all(FUNCTIONS[kernel] in function for kernel, function in functions(profile).items())
    assert functions(profile)["twin"] == "twin(float*)"


def test_a_stripped_program_has_addresses_and_not_the_nearest_exported_name(scripted, build):
    profile = cudaprof.record([str(build("-s", "-Wl,--export-dynamic-symbol=_start"))])
    names = rows(profile._opened.trace, "SELECT DISTINCT name FROM stacks WHERE detail LIKE '%/my app'")
    assert {name.partition("+0x")[0] for (name,) in names} == {"_start", "my app"}
    assert set(functions(profile).values()) == {None}
    assert problem_codes(cudaprof.record([str(build("-s"))])) == {"stripped"}


@pytest.mark.parametrize("link_flag", ["-pie", "-Wl,--build-id=none"])
def test_a_rebuilt_program_gives_no_lines(cupti_double, build, link_flag):
    spools = spooled(build(link_flag))
    build(link_flag, flags=["-g", "-O3"])
    profile = cudaprof.open(spools)
    assert (set(functions(profile).values()), problem_codes(profile)) == ({None}, {"binary_changed"})


def test_a_source_that_is_newer_than_the_program_is_not_quoted(scripted, build):
    program = build()
    os.utime(program, ns=(0, SOURCE.stat().st_mtime_ns - 1))
    profile = cudaprof.record([str(program)])
    assert launches(profile) == {kernel: (file, line, None) for kernel, (file, line, _) in LAUNCHES.items()}


def test_spools_that_are_read_elsewhere_take_a_copy_of_the_program_beside_them(cupti_double, build):
    program = build()
    spools = spooled(program)
    moved = program.rename("moved")
    assert run_cudaprof("import", spools, "-p", "without.cpj").returncode == 0
    assert problem_codes(cudaprof.open("without.cpj")) == {"binary_missing"}

    moved.rename(spools / program.name)
    profile = cudaprof.open(spools)
    assert launches(profile) == {kernel: (file, line, None) for kernel, (file, line, _) in LAUNCHES.items()}


def test_missing_binutils_are_named(scripted, build, monkeypatch, tmp_path):
    program = build()
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/sh").symlink_to(shutil.which("sh"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    (warning,) = cudaprof.record([str(program)]).warnings
    assert "Install the package binutils" in warning


def hide_local_binutils(server):
    """The test's host shares our files. Without this, a look-up on the wrong machine would succeed."""
    (server.folder / "addr2line").symlink_to(shutil.which("false"))
    assert shutil.which("addr2line") == str(server.folder / "addr2line")


def test_a_program_on_a_host_is_looked_up_there_and_its_pack_has_the_lines(server, build):
    program = build()
    hide_local_binutils(server)
    assert run_cudaprof("record", "--host", server.name, "--", program).returncode == 0
    program.unlink()
    contents = cudaprof.pack("cudaprof.cpj", "lines.cpz")
    assert "source lines" in contents
    assert launches(cudaprof.open("lines.cpz")) == LAUNCHES


def test_spools_on_a_host_are_looked_up_there(server, build, monkeypatch):
    program = build()
    hide_local_binutils(server)
    monkeypatch.setenv("LD_LIBRARY_PATH", str((server.home / "scripted").resolve().parent))
    spools = spooled(program)
    assert launches(cudaprof.open(f"{server.name}:{spools.parent}")) == LAUNCHES


def test_a_pack_leaves_a_withheld_value_out_of_the_source_lines(scripted, build):
    cudaprof.record([str(build())], env={"TOKEN": "hidden"})
    cudaprof.pack("cudaprof.cpj", "without.cpz")
    cudaprof.pack("cudaprof.cpj", "with.cpz", with_values=True)
    file, line, text = LAUNCHES["hidden"]
    withheld = {"hidden": (file, line, text.replace("hidden", "<value of TOKEN>"))}
    assert launches(cudaprof.open("without.cpz")) == LAUNCHES | withheld
    assert launches(cudaprof.open("with.cpz")) == LAUNCHES


def test_a_host_without_the_program_says_so_until_a_copy_is_beside_the_spools(server, build, monkeypatch):
    program = build()
    monkeypatch.setenv("LD_LIBRARY_PATH", str((server.home / "scripted").resolve().parent))
    spools = spooled(program)
    moved = program.rename("moved")
    (warning,) = cudaprof.open(f"{server.name}:{spools}").warnings
    assert f"cannot be read on {server.name}" in warning

    moved.rename(spools / program.name)
    assert run_cudaprof("import", f"{server.name}:{spools}", "-p", "with.cpj").returncode == 0
    assert launches(cudaprof.open("with.cpj"))["plain"][:2] == LAUNCHES["plain"][:2]
