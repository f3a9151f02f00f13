import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from debugging import User, rows
from support import PROGRAMS, ROOT, cudaprof, require

from cudaprof.collector.settings import Settings
from cudaprof.debugger.sanitizer import Tool
from cudaprof.debugger.sanitizer_report import read_check
from cudaprof.errors import CudaprofError
from cudaprof.project.consent import Request
from cudaprof.project.file import ProjectFile


@pytest.fixture(params=["replayed", pytest.param("real", marks=pytest.mark.gpu)])
def faults(request, build_once, monkeypatch):
    if request.param == "real":
        return str(build_once("debugged-faults", "nvcc", "-g", "-G", "-arch=native", PROGRAMS / "faults.cu"))
    require("tar", "xz")
    monkeypatch.setenv("CUDAPROF_COMPUTE_SANITIZER", str(ROOT / "tests/doubles/compute-sanitizer"))
    return shutil.which("true")


@pytest.mark.parametrize(
    ("tool", "kernel", "expected"),
    [
        ("memcheck", "spaces", []),
        ("memcheck", "beyond", [("invalid write", 22, [37, 0, 0], None)]),
        ("memcheck", "copy", [("api", 55, None, None)]),
        ("initcheck", "unset", [("uninitialised read", 32, [5, 0, 0], None)]),
    ],
)
def test_each_error_has_its_line_and_thread(faults, tool, kernel, expected):
    done = cudaprof("check", "--tool", tool, "--format", "json", "--", faults, kernel)
    errors = json.loads(done.stdout)["errors"]
    assert [(each["kind"], each["line"], each["thread"], each["other_line"]) for each in errors] == expected
    assert (done.returncode, {each["file"] for each in errors} <= {str(PROGRAMS / "faults.cu")}) == (len(errors), True)


def test_a_race_is_listed_once_for_each_pair_of_threads(faults):
    errors = json.loads(cudaprof("check", "--tool", "racecheck", "--format", "json", faults, "racing").stdout)["errors"]
    assert len(errors) == 64
    for each in errors:
        assert ({each["line"], each["other_line"]}, each["thread"][0] + each["other_thread"][0]) == ({27, 28}, 63)


def test_the_window_leads_from_an_error_to_its_line(faults, qtbot, open_window):
    settings = Settings(faults, ("beyond",), working_folder=str(Path.cwd()))
    Request(settings).agree()
    ProjectFile.named("p").change(lambda project: replace(project, settings=settings))
    user = User(qtbot, open_window("p.cpj"))
    user.act("memcheck")
    pane = user.pane("check")
    assert [row[:4] for row in rows(pane.grid)] == [["faults.cu:22", "beyond", "(0,0,0)", "(37,0,0)"]]
    pane.grid.clicked.emit(pane.grid.model().index(0, 0))
    user.settle()
    user.photograph("check")
    assert (user.window.sources.current.path.name, user.window.sources.current.editor.line) == ("faults.cu", 22)
    editor = user.window.sources.current.editor
    assert editor.viewport().rect().contains(editor.cursorRect())  # Also with the lens's notes above that line.
    user.act("hexadecimal")
    assert rows(pane.grid)[0][3] == "(0x25,0x0,0x0)"


def test_a_check_that_saw_too_little_vouches_for_nothing():
    assert not read_check(Tool.MEMCHECK, b"", "========= ERROR SUMMARY: 0 errors", 3).is_complete
    with pytest.raises(CudaprofError, match="ended before it used CUDA"):
        read_check(Tool.MEMCHECK, b"", "========= Error: Target application terminated before first instrumented", 255)
    with pytest.raises(CudaprofError, match=r"could not check the program .* It said: nothing"):
        read_check(Tool.MEMCHECK, b"<Compute", "", -9)


def test_a_missing_sanitizer_is_named(monkeypatch):
    monkeypatch.setenv("CUDAPROF_COMPUTE_SANITIZER", str(Path("absent")))
    done = cudaprof("check", "true")
    assert (done.returncode, "CUDAPROF_COMPUTE_SANITIZER names absent" in done.stderr) == (2, True)
