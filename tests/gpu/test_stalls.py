"""Stalls are charged to the right lines, on a real GPU."""

import importlib.util
import os
import shutil
import sys
from pathlib import Path

import pytest
from support import PROGRAMS, act, cudaprof_json, edit, notes, settle

import cudaprof

pytestmark = [pytest.mark.gpu, pytest.mark.alone]
needs_triton = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="needs triton")
AUTOTUNED = PROGRAMS / "autotuned.py"


def line_with(source, text):
    return next(number for number, line in enumerate(source.read_text().splitlines(), 1) if text in line)


def findings_of_autotuned(argument):
    """Records a copy of the program into p.cpj, and returns the findings."""
    shutil.copyfile(AUTOTUNED, "autotuned.py")
    cudaprof.record([sys.executable, "autotuned.py", argument], project="p.cpj", counters="stalls")
    return cudaprof_json("findings", "p.cpj")["findings"]


def test_a_strided_kernel_is_charged_to_its_load_and_a_busy_one_to_its_loop(build_once):
    source = PROGRAMS / "kernels.cu"
    program = build_once("kernels-with-lines", "nvcc", "-O2", "-arch=native", "-lineinfo", source)
    lines = cudaprof.record([program], counters="stalls").stalls(names="base").to_pylist()
    hottest = {line["kernel"]: line for line in reversed(lines)}
    strided = hottest["strided"]
    assert (strided["line"], strided["reason"]) == (line_with(source, "(i * 32LL) % n"), "long_scoreboard")
    assert strided["wasted_sectors"] > 0
    assert hottest["burn"]["line"] == line_with(source, "i < 4096")


@needs_triton
def test_a_contiguous_load_is_not_blamed():
    blamed = [
        finding for finding in findings_of_autotuned("fixed") if finding["line"] == line_with(AUTOTUNED, "# FAULT")
    ]
    assert blamed == []


@needs_triton
def test_a_strided_load_is_the_first_finding_and_an_edit_in_the_window_changes_its_line(qtbot, open_window):
    fault = line_with(AUTOTUNED, "# FAULT")
    first = findings_of_autotuned("slow")[0]
    assert (first["code"], first["line"]) == ("uncoalesced", fault)
    assert Path(first["file"]) == Path("autotuned.py").resolve()

    window = open_window("p.cpj", "autotuned.py")
    window.resize(1280, 720)
    page = window.sources.current
    assert "wasted sectors" in notes(page, fault)[0]
    assert page.editor.margin.heats[fault].share_percent > 70

    edit(page, "row * row_stride + columns * column_stride", "row * width + columns")
    assert page.editor.margin.heats[fault].is_stale
    act(qtbot, window, "build-run")
    qtbot.waitUntil(lambda: bool(page.recorded.chosen and page.recorded.chosen.change), timeout=90_000)
    settle(qtbot, window)
    page.recorded_pane.show_changes()
    if folder := os.environ.get("SCREENSHOTS"):
        window.grab().save(f"{folder}/triton-edited.png")

    assert window.banners.texts == []
    assert not page.editor.margin.heats[fault].is_stale
    (note,) = notes(page, fault)
    assert "wasted" not in note
    change = page.recorded.chosen.change
    assert (change.lines[0].base.place.line, change.lines[0].new.place.line) == (fault, fault)
    assert change.lines[0].new_ns < change.lines[0].base_ns / 2
    assert change.sass_diff
