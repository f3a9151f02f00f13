"""The collector reads the same stacks that each version of CPython reports itself."""

import json
import shutil
from pathlib import Path

import pytest
import pythons
from spools import rows
from support import ROOT, problem_codes

import cudaprof
from cudaprof.analysis.code.stacks import stacks_of
from cudaprof.system.progress import Progress
from cudaprof.trace.needs import Need

PROGRAM = ROOT / "tests/programs/python_stacks.py"
INTERPRETERS = pythons.interpreters()
# The collector keeps about this many of the innermost frames.
KEPT_FRAMES = 1000
KERNELS = "SELECT name, stack_id FROM kernels JOIN names USING (name_id)"
# Stands for a Python of the future.
UNKNOWN_PYTHON = """
#include <cuda_double.h>
extern "C" int cuInit(unsigned), cuCtxSynchronize();
extern "C" const char* Py_GetVersion() { return "3.99.0 (main)"; }
int main() { cuInit(0), double_launch("k", 1), cuCtxSynchronize(); }
"""

each_readable_version = pytest.mark.parametrize("version", [key for key in INTERPRETERS if key in pythons.READABLE])


def recorded(version, scene):
    program = Path("größe 層/stacks.py").absolute()
    program.parent.mkdir()
    shutil.copy2(PROGRAM, program)
    return cudaprof.record([INTERPRETERS[version], str(program), scene])


def expected_stacks():
    return dict(map(json.loads, Path("expected").read_text().splitlines()))


def recorded_stacks(trace):
    stacks = stacks_of(trace, Progress())
    return {
        kernel: [[frame.name, frame.file, frame.line] for frame in stacks.frames(stack_id)]
        for kernel, stack_id in rows(trace, KERNELS)
    }


def differences(stacks, expected):
    """Lists the innermost frame that is wrong in each stack, beside the right one."""
    wrong = []
    for kernel, frames in stacks.items():
        if frames[-KEPT_FRAMES:] != expected[kernel][-KEPT_FRAMES:]:
            pairs = zip(reversed(frames), reversed(expected[kernel]), strict=False)
            wrong.append(next((pair for pair in pairs if pair[0] != pair[1]), (frames, expected[kernel])))
    return wrong


@each_readable_version
def test_every_stack_is_the_one_that_python_reports(scripted, version):
    profile = recorded(version, "everything")
    assert (profile.exit_status, profile.warnings) == (0, []), profile.output
    trace = profile._opened.trace
    stacks = recorded_stacks(trace)
    assert stacks.keys() == expected_stacks().keys()
    assert differences(stacks, expected_stacks()) == []

    lines = PROGRAM.read_text().splitlines()
    kept = rows(trace, "SELECT line, text FROM source_lines WHERE file LIKE '%/größe 層/stacks.py'")
    assert len(kept) > 50
    assert kept == [(line, lines[line - 1]) for line, _ in kept]
    sampled = rows(trace, "SELECT user_line FROM host_samples JOIN stacks USING (stack_id)")
    assert (lines.index("    time.sleep(0.3)  # The gap.") + 1,) in sampled


@each_readable_version
def test_a_killed_program_keeps_its_stacks(scripted, version):
    profile = recorded(version, "killed")
    assert "cut_short" in problem_codes(profile)
    stacks = {kernel: frames for kernel, frames in recorded_stacks(profile._opened.trace).items() if frames}
    assert len(stacks) >= 100
    assert differences(stacks, expected_stacks()) == []


@pytest.mark.parametrize("version", ["3.99", *({pythons.UNREADABLE} & INTERPRETERS.keys())])
def test_an_unknown_version_is_recorded_without_stacks_and_says_so(scripted, build_once, version):
    if version in INTERPRETERS:
        profile = recorded(version, "everything")
    else:
        source = Path("python.cpp").absolute()
        source.write_text(UNKNOWN_PYTHON)
        double = Path(scripted).with_name("libcuda.so.1")
        program = build_once("future", "c++", "-rdynamic", f"-I{ROOT}/tests/doubles", source, double)
        profile = cudaprof.record([str(program)])
    (warning,) = profile.warnings
    assert f"The stacks of Python {version}." in warning
    assert profile.exit_status == 0
    assert rows(profile._opened.trace, KERNELS)
    assert Need.STACKS not in profile._opened.trace.offers


def test_no_stacks_gives_the_lean_recording(scripted):
    trace = cudaprof.record([scripted, "init", "launch:k", "sync"], stacks=False)._opened.trace
    assert rows(trace, KERNELS) == [("k", None)]
    assert Need.STACKS not in trace.offers
