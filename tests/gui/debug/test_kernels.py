"""Each test of `debug` runs on a GPU, and without one on what cuda-gdb answered there.

To record the answers again, run the `real` tests with TRANSCRIPTS set to a folder, and xz its files into the fixtures.
"""

import os
import shutil
import sys
from pathlib import Path

import pytest
from debugging import User, rows
from PySide6.QtCore import QPoint, Qt
from support import FIXTURES, PROGRAMS, ROOT, cudaprof, show

from cudaprof.debugger.debug_info import NO_LINES
from cudaprof.debugger.freezing import CANNOT_RUN, IS_FROZEN
from cudaprof.gui.debug.lane_strip import PITCH_PX
from cudaprof.gui.dialogs import questions

WITH_LINES = ("nvcc", "-g", "-G", "-arch=native")
BUILDS = {
    "lanes": (*WITH_LINES, PROGRAMS / "lanes.cu"),
    "faults": (*WITH_LINES, PROGRAMS / "faults.cu"),
    "lanes.cubin": (*WITH_LINES, "-cubin", PROGRAMS / "lanes.cu"),
    "driver": ("nvcc", "-cudart=none", PROGRAMS / "driver.cpp", "-lcuda"),
    "lanes.so": (*WITH_LINES, "-shared", "-Xcompiler=-fPIC", PROGRAMS / "lanes.cu"),
    "optimised": ("nvcc", "-arch=native", PROGRAMS / "lanes.cu"),
}


def use_transcript(monkeypatch, name):
    monkeypatch.setenv("CUDAPROF_CUDA_GDB", str(ROOT / "tests/doubles/cuda-gdb"))
    monkeypatch.setenv("TRANSCRIPT", str(FIXTURES / f"cuda-gdb/{name}.xz"))


@pytest.fixture(params=["replayed", pytest.param("real", marks=[pytest.mark.gpu, pytest.mark.alone])])
def debug(request, qtbot, open_window, build_once, monkeypatch):
    name, is_real = request.node.originalname.removeprefix("test_")[:40], request.param == "real"
    if not is_real or "TRANSCRIPTS" in os.environ:
        use_transcript(monkeypatch, name)
    if is_real and "TRANSCRIPTS" in os.environ:
        monkeypatch.setenv("REAL_CUDA_GDB", shutil.which("cuda-gdb"))
        monkeypatch.setenv("TRANSCRIPT", f"{os.environ['TRANSCRIPTS']}/{name}")
    if not is_real:
        monkeypatch.setenv("CUDAPROF_NVCC", "/absent")  # Or the source lens would compile each file that is shown.
    monkeypatch.setattr(questions, "choose", lambda *_: "Debug Anyway")
    user = User(qtbot, open_window())

    def start(*command, **options):
        for word in set(command) & BUILDS.keys():
            shutil.copy(build_once(f"debugged-{word}", *BUILDS[word]) if is_real else shutil.which("true"), word)
        return user.start(Path(command[0]).absolute(), *command[1:], folder=PROGRAMS, **options)

    yield start
    assert not Path("unanswered").exists(), Path("unanswered").read_text()


def test_keys_walk_through_lanes_warps_and_blocks(debug, qtbot):
    user = debug("lanes", at=["lanes.cu:6"])
    assert (user.line, user.window.sources.current.path.name) == (6, "lanes.cu")
    user.turn("lane 0")
    user.watch("64 * blockIdx.x + threadIdx.x")
    panes, square, first = user.window.debug.panes, user.item("square"), int(user.value("i"))
    panes.values.tree.setCurrentItem(square)
    widgets = [user.window.sources.current.editor, panes.values.tree, panes.values.new_watch, panes.lanes.grid]
    for press in range(1, 33):
        widgets[press % 4].setFocus()
        user.press("next-lane")
        i = first + press % 32
        assert (user.value("i"), square.text(1), user.focus.lane) == (str(i), str(i * i), press % 32)
        assert (square.is_changed, user.item("out").is_changed, panes.values.tree.currentItem()) == (
            True,
            False,
            square,
        )
        assert widgets[press % 4].hasFocus()
    qtbot.mouseClick(panes.toolbar.strip, Qt.MouseButton.LeftButton, pos=QPoint(5 * PITCH_PX + 2, 10))
    user.settle()
    assert user.value("square") == str((first + 5) ** 2)
    user.turn("block 1 thread 0")
    walk = {"previous-lane": 95, "next-warp": 127, "next-block": 63, "previous-block": 127, "previous-warp": 95}
    for action, i in walk.items():
        user.press(action)
        assert user.value("64 * blockIdx.x + threadIdx.x") == str(i)
    assert panes.toolbar.coordinates.text() == "block (1,0,0) thread (31,0,0)"
    user.turn("block 7")
    assert (user.said[-1].startswith("No such thread"), user.focus.block) == (True, (1, 0, 0))


def test_all_lanes_and_divergence(debug):
    user = debug("lanes", at=["lanes.cu:6 if i == 97", "lanes.cu:8 if i == 97"])
    user.watch("square - i * i", "out[i]")
    lanes = user.pane("lanes")
    assert rows(lanes.grid)[:2] == [["●"] * 32, ["0"] * 32]
    assert [value.text for value in lanes.values["square"].values()] == [str(i * i) for i in range(96, 128)]
    user.act("debug")
    user.photograph("lanes")
    assert lanes.grid.horizontalScrollBar().maximum() == 0
    assert [lane for lane in range(32) if lanes.grid.columnWidth(lane) < lanes.grid.sizeHintForColumn(lane)] == []
    assert (user.line, rows(lanes.grid)[0]) == (8, ["○", "●"] * 16)
    user.press("next-lane")
    assert (user.value("i"), user.value("out[i]")) == ("99", str(99 * 99))
    assert [row["lane"] for row in user.info("lanes", "state=active lane=3")] == ["3"]
    user.act("debug")
    assert (user.has_ended, user.banners) == (True, ["The program ended with exit code 0."])


def test_a_frozen_warp_stays_while_another_steps(debug):
    def addresses():
        return {(row["block"], row["thread"]): row["pc"] for row in user.info("warps")}

    user = debug("lanes", at=["lanes.cu:4 if i == 32"])
    before = addresses()
    user.act("previous-warp", "freeze", "step-over")
    assert user.said[-1] == IS_FROZEN
    user.act("next-warp", "step-over", "step-over")
    after = addresses()
    assert (user.line, [warp for warp in before if before[warp] != after[warp]]) == (6, [("(0,0,0)", "(32,0,0)")])
    user.photograph("frozen")
    assert [row["thread"] for row in user.info("warps", "frozen=yes")] == ["(0,0,0)"]
    user.act("debug")
    assert user.said[-1] == CANNOT_RUN
    user.act("thaw", "debug")
    assert user.has_ended


def test_a_barrier_moves_a_frozen_warp_and_that_is_said(debug):
    user = debug("faults", "spaces", at=["faults.cu:15 if threadIdx.x == 32"])
    user.act("previous-warp", "freeze", "next-warp", "step-over", "step-over")
    assert user.line == 17
    assert any(text.startswith("cuda-gdb moved 1 frozen warp") for text in user.banners)


def test_values_and_memory_of_each_space(debug):
    user = debug("faults", "spaces", at=["faults.cu:17 if blockIdx.x == 1 && threadIdx.x == 26"])
    user.expand("point")
    user.expand("point", "tags")
    user.expand("tile")
    assert (user.value("point", "tags", "[2]"), user.value("tile", "[63]")) == ("26", "163")
    user.press("next-lane")
    assert (user.value("point", "tags", "[2]"), user.item("point", "tags").isExpanded()) == ("27", True)
    assert user.memory("tile")[:64] == [str(100 + n) for n in range(64)]
    user.photograph("memory")
    assert user.memory("out", "global")[:64] == ["0"] * 64
    assert user.memory("&point", type="float")[:2] == ["1.5", "2.5"]
    assert user.memory("8", "global") == "There is no global memory at 0x8."
    user.act("hexadecimal")
    assert user.value("point", "tags", "[2]") == "0x1b"
    assert user.window.debug.panes.toolbar.coordinates.text() == "block (0x1,0x0,0x0) thread (0x1b,0x0,0x0)"
    assert user.memory("tile", "shared")[1] == "0x65"
    assert [row["thread"] for row in user.info("warps", "block=1 thread=20")] == ["(0x20,0x0,0x0)"]
    user.act("hexadecimal")
    assert user.window.debug.panes.info.filter.text() == "block=1 thread=32"
    registers = user.pane("registers").tree.items_by_path
    assert {("pc",), ("R0",), ("P0",)} <= registers.keys()


def test_steps_stack_and_host_threads(debug):
    user = debug("faults", "spaces", at=["faults.cu:17 if blockIdx.x == 1 && threadIdx.x == 40"])
    assert (user.line, user.focus.block, user.focus.thread) == (17, (1, 0, 0), (40, 0, 0))
    user.act("step-into", "step-over")
    stack = user.pane("stack")
    assert (user.value("result"), [row[1] for row in rows(stack.grid)]) == ("16", ["faults.cu:9", "faults.cu:17"])
    stack.grid.activated.emit(stack.grid.model().index(1, 0))
    user.settle()
    user.press("next-lane")
    assert (user.line, user.value("point")) == (17, "{x = 1.5, y = 2.5, tags = {7, 8, 41}}")
    stack.threads.setCurrentIndex(1)
    stack.threads.activated.emit(1)
    user.settle()
    assert (user.focus, rows(stack.grid)[-1]) == (None, ["main", "faults.cu:57"])
    stack.threads.setCurrentIndex(0)
    stack.threads.activated.emit(0)
    user.settle()
    address = user.debugging.place.address
    user.act("into-instruction")
    assert user.debugging.place.address == address + 16
    user.act("step-out")
    assert (user.line, len(rows(stack.grid)), user.focus.thread) == (17, 1, (41, 0, 0))


def test_info_pages_and_disassembly(debug):
    user = debug("faults", "spaces", at=["main"])
    user.act("count-allocations", "every-launch", "debug")
    assert user.debugging.stop.why == "Kernel launch"
    assert [(row["context"] == "all", row["allocations"], row["bytes"]) for row in user.info("allocations")] == [
        (False, "2", str(256 + 2**20)),
        (True, "2", str(256 + 2**20)),
    ]
    assert [row["busy_sms"] for row in user.info("devices")] == ["2"]
    (context,), (module,) = user.info("contexts"), user.info("modules", "debug_info=yes")
    assert (module["context"], "spaces" in module["names"]) == (context["context"], True)
    assert [(row["function"], row["grid_size"]) for row in user.info("kernels")] == [("spaces", "(2,1,1)")]
    assert [row["block"] for row in user.info("blocks")] == ["(0,0,0)", "(1,0,0)"]
    assert (user.info("warps", "nothing=1"), "no column" in user.pane("info").grid.when_empty) == ([], True)
    code = user.pane("disassembly")
    assert user.debugging.place.address in [each.address for each in code.code]
    user.photograph("disassembly")
    for function in ("main", "twice"):
        user.enter(code.go_to, function)
        assert any(each.function.startswith(function) and not each.offset for each in code.code)
    assert len(user.info("functions", "twice")) == 1
    user.window.debug.panes.info.open_row(0)
    user.settle()
    user.act("debug")
    assert (user.debugging.place.function, user.line) == ("twice", 8)


def test_an_exception_stops_at_its_line_and_lane(debug):
    user = debug("faults", "wild", at=["faults.cu:18"])
    user.photograph("exception")
    assert (user.line, user.focus.thread, user.value("target")) == (37, (37, 0, 0), "0x8")
    assert rows(user.pane("stack").grid) == [["wild", "faults.cu:37"]]
    assert user.banners == ["Warp Illegal Address at faults.cu:37, in lane 5: block (0,0,0) thread (37,0,0)."]


def test_a_full_gpu_that_never_ends(debug, qtbot):
    user = debug("faults", "forever")
    assert user.line in (40, 41)
    user.window.actions_by_id["debug"].trigger()
    qtbot.wait(500)
    user.act("pause")
    (device,) = user.info("devices")
    pane = user.pane("info")
    assert len(user.info("warps")) == int(device["sms"]) * int(device["warps"])
    assert len(pane.details) == 1
    pane.grid.scrollToBottom()
    user.settle()
    assert (len(pane.details), rows(pane.grid)[-1][6]) == (2, "0xffffffff")
    user.photograph("warps")
    pane.open_row(len(pane.rows) - 1)
    user.settle()
    assert (user.focus.sm, user.line) == (int(device["sms"]) - 1, 41)
    user.act("end-debugging")
    assert user.has_ended


def test_a_driver_api_program_stops_at_each_launch(debug):
    user = debug("driver", "lanes.cubin", at=["lanes.cu:6 if i == 70"])
    assert (user.line, user.value("square")) == (6, "4900")
    user.act("every-launch", "debug")
    assert (user.debugging.stop.why, user.focus.kernel) == ("Kernel launch", 1)


def test_one_instance_of_a_template_stops_once(debug):
    user = debug("faults", "scaled", kernel="void scaled<2>(int*)")
    assert (user.line, [row["block_size"] for row in user.info("kernels")]) == (6, ["(32,1,1)"])
    user.act("debug")
    assert user.has_ended


def test_a_kernel_s_row_leads_into_that_instance(qtbot, open_window, scripted, monkeypatch):
    use_transcript(monkeypatch, "one_instance_of_a_template_stops_once")
    monkeypatch.setenv("CUDAPROF_NVCC", "/absent")
    launches = "launch:_Z6scaledILi3EEvPi:9", "launch:_Z6scaledILi2EEvPi:5"
    assert cudaprof("record", "-p", "p", "--", scripted, "init", *launches, "sync").returncode == 0
    user = User(qtbot, open_window("p.cpj"))
    table = show(qtbot, user.window, "kernels").view
    assert not user.window.actions_by_id["debug-kernel"].isEnabled()
    table.setCurrentIndex(table.model().index(1, 0))
    user.act("debug-kernel")
    assert (user.line, [row["block_size"] for row in user.info("kernels")]) == (6, ["(32,1,1)"])
    assert not Path("unanswered").exists()


def test_a_library_that_python_loads(debug):
    loading = "import ctypes; ctypes.CDLL('./lanes.so').main()"
    user = debug(sys.executable, "-c", loading, "lanes.so", at=["lanes.cu:6 if i == 70"])
    assert (user.line, user.value("square"), user.banners) == (6, "4900", [])


def test_a_kernel_without_debug_information(debug):
    user = debug("optimised")
    assert (user.banners, user.window.debug.panes.disassembly.is_in_view) == ([NO_LINES], True)
    assert any(each.text.startswith("STG") for each in user.window.debug.panes.disassembly.code)
