"""Drives the real window on a large stored session, and prints how long the user waits. Needs an X display.

cudaprof import big.sqlite -p big.cpj
xvfb-run -s "-screen 0 1920x1080x24" python tests/benchmarks/window.py big.cpj
"""

import argparse
import gc
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial

STARTS = 5
ROUNDS_AT_EACH_SCALE = 10
NOTCH = 120
# One round of the wheel, across and along: zoom in, pan left, pan right, and zoom in again.
TURNS = [(0, NOTCH // 3), (NOTCH // 3, 0), (-NOTCH // 2, 0), (0, NOTCH // 2)]
# A virtual machine's cores may be paused by its host. An idle process on each notes when, so the window is not blamed.
WITNESS = """
import os, sys, time
os.sched_setaffinity(0, [int(sys.argv[1])])
while True:
    before = time.monotonic()
    time.sleep(0.002)
    if time.monotonic() - before > 0.03:
        print(before, time.monotonic(), flush=True)
"""


class Driver:
    """Runs the window's event loop, with a heartbeat whose longest pause is the UI thread's longest stall."""

    def __init__(self, source):
        from PySide6.QtCore import Qt, QTimer
        from PySide6.QtWidgets import QApplication

        import cudaprof.cli.main  # noqa: F401 (the real command waits for it too)

        gc.disable()  # As the real command does, until `configure`.
        from cudaprof.gui.shell.application import configure
        from cudaprof.gui.shell.requirements import check_window
        from cudaprof.gui.shell.window import Window
        from cudaprof.sessions.opening import Source

        check_window()
        self.application = QApplication([])
        configure(self.application)
        self.window = Window()
        self.window.resize(1920, 1080)
        self.window.show()
        self.window.commands.open_sources([Source.parse(source)])
        self.beat_s = time.monotonic()
        self.stalls = []
        self.pauses = []
        self.worst_ms = 0
        self.worst_whole_ms = 0
        self.witnesses = []
        self.heart = QTimer(interval=2, timerType=Qt.TimerType.PreciseTimer)
        self.heart.timeout.connect(self.beat)
        self.heart.start()

    def beat(self):
        now = time.monotonic()
        self.stalls.append((self.beat_s, now))
        self.beat_s = now

    def longest_stall_ms(self):
        """Returns the longest stall without the machine's own pauses, and notes the worst so far."""
        self.beat()
        for witness in self.witnesses:
            for line in (witness.stdout.read() or b"").splitlines():
                start_s, end_s = map(float, line.split())
                self.pauses.append((start_s, end_s))
        longest_ms = 1e3 * max(end_s - start_s - self.paused_s(start_s, end_s) for start_s, end_s in self.stalls)
        with_pauses_ms = 1e3 * max(end_s - start_s for start_s, end_s in self.stalls)
        self.worst_ms = max(self.worst_ms, longest_ms)
        self.worst_whole_ms = max(self.worst_whole_ms, with_pauses_ms)
        return longest_ms

    def paused_s(self, start_s, end_s):
        """Returns the longest part of this time in which a core was paused."""
        overlaps_s = [min(end_s, until_s) - max(start_s, from_s) for from_s, until_s in self.pauses]
        return max([0, *overlaps_s])

    def wait(self, done):
        from PySide6.QtCore import QEventLoop

        while not done():
            self.application.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
        self.application.sync()

    def step(self, title, act):
        """Times an action until the window is at rest. If the action returns a text, that stands for the time."""
        self.beat()
        self.stalls = []
        began = time.perf_counter()
        note = act()
        self.wait(lambda: self.window.tasks.idle and self.window.view.pane.ready)
        stall_ms = self.longest_stall_ms()
        took = note if isinstance(note, str) else f"{time.perf_counter() - began:5.2f} s"
        print(f"{title:42} {took}   longest stall {stall_ms:3.0f} ms   peak {peak_gb():.2f} GB", flush=True)

    def open(self, key):
        self.step(f"Open {key}", self.window.actions_by_id[f"view.{key}"].trigger)

    def turn_wheel(self, across, along):
        """Returns the milliseconds until the frame is on the screen."""
        from PySide6.QtCore import QPoint, QPointF, Qt
        from PySide6.QtGui import QWheelEvent

        view = self.window.view.pane.view
        area = view.chart.area
        at = QPointF(area.x() + 0.37 * area.width(), area.center().y())
        still = (Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase, False)
        began = time.perf_counter()
        self.application.sendEvent(view.drawing, QWheelEvent(at, at, QPoint(), QPoint(across, along), *still))
        self.application.sync()
        return (time.perf_counter() - began) * 1e3

    def sweep(self):
        """Goes from the whole trace to the deepest zoom, and pans and zooms at each scale."""
        pane = self.window.view.pane
        pane.navigation.show_all()
        scales = []
        while pane.place.width > pane.place.domain.least_width * 1.01:
            scales.append([self.turn_wheel(*turn) for _ in range(ROUNDS_AT_EACH_SCALE) for turn in TURNS])
        slowest = max(statistics.quantiles(frames, n=20, method="inclusive")[-1] for frames in scales)
        all_frames = [frame for frames in scales for frame in frames]
        median = statistics.median(all_frames)
        overall = statistics.quantiles(all_frames, n=20)[-1]
        return (
            f"{len(all_frames)} frames, median {median:.1f} ms, 95th percentile {overall:.1f} ms, "
            f"at the worst of {len(scales)} scales {slowest:.1f} ms"
        )


def peak_gb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def first_screen(source):
    driver = Driver(source)
    driver.wait(lambda: driver.window.view and driver.window.view.pane.ready)
    return driver


def explore(source):
    with ExitStack() as stack:
        witnesses = []
        for core in os.sched_getaffinity(0):
            command = [sys.executable, "-S", "-c", WITNESS, str(core)]
            witnesses.append(stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE)))
            os.set_blocking(witnesses[-1].stdout.fileno(), False)
            stack.callback(witnesses[-1].kill)
        visit_every_view(source, witnesses)


def visit_every_view(source, witnesses):
    from cudaprof.results.table import Order

    driver = first_screen(source)
    driver.witnesses = witnesses
    window = driver.window
    actions = window.actions_by_id
    view = window.view
    print(f"Opening the session: longest stall {driver.longest_stall_ms():.0f} ms")
    driver.step("Find the steps and findings", lambda: None)
    print(view.header.totals.text(), f"at {window.width()}x{window.height()}")
    for key, options in (
        ("timeline", {}),
        ("height-plot", {}),
        ("height-plot", {"cpu": True}),
        ("width-plot", {}),
        ("width-plot", {"place": "order", "split": "stream", "cpu": True, "occupancy": True}),
        ("durations-plot", {}),
    ):
        driver.open(key)
        for option, value in options.items():
            driver.step(f"  set {option}={value}", partial(view.pane.set_option, option, value))
        driver.step("  pan and zoom", driver.sweep)
    for key in (
        "histogram-plot",
        "summary-plot",
        "column-plot",
        "trend-plot",
        "summary",
        "kernels",
        "memcopies",
        "api",
        "ranges",
        "calls",
    ):
        driver.open(key)
    for key in ("gpu_ns", "name", "cpu_ns", "grid", "start_ns"):
        driver.step(f"  sort by {key}", partial(view.pane.sort, Order(key, descending=True)))
    driver.step("  Select All", view.pane.view.selectAll)
    driver.step("  scroll to the end", view.pane.view.scrollToBottom)
    driver.step("  choose a row", lambda: view.pane.view.selectRow(5_000_000 % len(view.pane.table)))
    driver.step("  show it in the timeline", actions["to-timeline"].trigger)
    driver.step("  follow its launch arrow", actions["launch"].trigger)
    driver.step("  search", lambda: (view.pane.words.setText("gemm"), view.pane.step()))
    driver.step("  filter by name", lambda: view.filter_bar.narrow(name="gemm"))
    driver.step("  undo the filter", actions["undo"].trigger)
    driver.open("overview")
    driver.step("  filter by NVTX range", lambda: view.filter_bar.narrow(nvtx_range="backward"))
    print(f"Longest stall {driver.worst_ms:.0f} ms ({driver.worst_whole_ms:.0f} ms with the machine's own pauses)")
    print(f"Peak memory {peak_gb():.2f} GB")
    window.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source")
    parser.add_argument("--only", choices=["starts", "explore", "one-start"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CONFIG_HOME"] = folder
        if options.only == "one-start":
            driver = first_screen(options.source)
            print(time.time(), flush=True)
            driver.window.close()
        if options.only in (None, "starts"):
            waits = []
            for _ in range(STARTS):
                began = time.time()
                command = [sys.executable, __file__, options.source, "--only", "one-start"]
                waits.append(float(subprocess.check_output(command)) - began)
            spread = f"({min(waits):.2f} to {max(waits):.2f})"
            print(f"First screen, from the start of Python: {statistics.median(waits):.2f} s {spread}", flush=True)
        if options.only in (None, "explore"):
            explore(options.source)


if __name__ == "__main__":
    main()
