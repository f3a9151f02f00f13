"""Drives the real window on a large stored session, and prints how long the user waits. Needs an X display.

cudaprof import big.sqlite -p big.cpj
python tests/benchmarks/repeat.py big.cpj big.cpj --times 1  # A second session, to compare with.
xvfb-run -s "-screen 0 1920x1080x24" python tests/benchmarks/window.py big.cpj

Each part runs in a process of its own, so that its peak memory is its own:

starts    the wait for the overview, and for the timeline if that is opened at once
timeline  the timeline, while the overview finds steps and findings: moving, searching and following links
filters   each kind of filter, in the timeline and in the overview
compare   the overview and the timeline, and then a comparison with the session before
memory    the views of memory, and the timeline with its lane. tests/benchmarks/memory.py writes a project for it.
explore   every other view. Those of single calls hold all calls, so leave this out for 100 million kernels.
"""

import argparse
import gc
import importlib
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from functools import partial

PARTS = ["starts", "timeline", "filters", "compare", "memory", "explore"]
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


def run_the_command(source):
    """Runs `cudaprof SOURCE` up to where it would make the window, and returns the sources that it would open."""
    from cudaprof.cli.main import main as cudaprof

    def stop_at_the_window(sources, _debugged):
        opened.extend(sources)

    def load_and_stop(sources):
        load(sources)
        importlib.import_module("cudaprof.gui.shell.application").run = stop_at_the_window

    gc.disable()  # As the command does before this import.
    from cudaprof.gui.shell import starting

    opened = []
    load = starting.load
    starting.load = load_and_stop
    sys.argv = ["cudaprof", source]
    with suppress(SystemExit):
        cudaprof()
    return opened


class Driver:
    """Runs the window's event loop, with a heartbeat whose longest pause is the UI thread's longest stall."""

    def __init__(self, source):
        sources = run_the_command(source)

        from PySide6.QtCore import Qt, QTimer
        from PySide6.QtWidgets import QApplication

        from cudaprof.gui.shell.application import configure, make_window

        self.application = QApplication([])
        configure(self.application)
        self.window = make_window()
        self.window.resize(1920, 1080)
        self.window.show()
        self.opened_s = time.time()
        self.window.commands.open_sources(sources)
        self.beat_s = time.monotonic()
        self.stalls = []
        # On a busy machine, the UI thread's own processor time tells more than the clock.
        self.beat_cpu_s = time.thread_time()
        self.longest_cpu_s = 0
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
        self.longest_cpu_s = max(self.longest_cpu_s, time.thread_time() - self.beat_cpu_s)
        self.beat_cpu_s = time.thread_time()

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
        """Times an action until its view is shown, and until the window is at rest.

        If the action returns a text, that stands for the times.
        """
        self.beat()
        self.stalls = []
        self.longest_cpu_s = 0
        began = time.perf_counter()
        began_cpu_s = time.process_time()
        note = act()
        self.wait(self.is_shown)
        shown = f"{time.perf_counter() - began:5.2f} s (CPU {time.process_time() - began_cpu_s:5.2f} s)"
        self.wait(self.is_at_rest)
        stall_ms = self.longest_stall_ms()
        took = note if isinstance(note, str) else f"{shown}, at rest {time.perf_counter() - began:5.2f} s"
        stall = f"longest stall {stall_ms:3.0f} ms (CPU {1e3 * self.longest_cpu_s:3.0f} ms)"
        print(f"{title:36} {took}   {stall}   peak {peak_gb():.2f} GB", flush=True)

    def is_shown(self):
        """Tells whether the view in front is built, and obeys the filter that was last set."""
        view = self.window.view
        return view and view.pane.ready and view.pane.subject.trace.filter == view.filter_bar.filter

    def is_at_rest(self):
        if not self.window.tasks.idle or not self.is_shown():
            return False
        figure = getattr(self.window.view.pane, "figure", None)  # Tables have none.
        return not figure or not figure.wanted_detail()

    def report(self):
        print(f"Longest stall {self.worst_ms:.0f} ms ({self.worst_whole_ms:.0f} ms with the machine's own pauses)")
        print(f"Peak memory {peak_gb():.2f} GB\n", flush=True)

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
            # The next scale begins with the events in view in memory, as it would after a pause.
            self.wait(self.is_at_rest)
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
    driver.wait(driver.is_shown)
    return driver


def start_once(source):
    """Prints when the window began to open the project, when the overview and the timeline showed, and the stall."""
    driver = first_screen(source)
    overview_s = time.time()
    driver.beat()  # A click is an event of its own.
    driver.window.actions_by_id["view.timeline"].trigger()
    driver.wait(driver.is_shown)
    print(driver.opened_s, overview_s, time.time(), driver.longest_stall_ms(), flush=True)
    driver.window.close()


def time_starts(source):
    waits_s = []
    stalls_ms = []
    for _ in range(STARTS):
        began_s = time.time()
        shown = subprocess.check_output([sys.executable, __file__, source, "--only", "one-start"])
        *shown_s, stall_ms = map(float, shown.split())
        waits_s.append([time_s - began_s for time_s in shown_s])
        stalls_ms.append(stall_ms)
    _, overview_s, timeline_s = zip(*waits_s, strict=True)
    for title, seconds in {
        "First screen, from the start of Python": overview_s,
        "Timeline, from the start of Python": timeline_s,
        "Timeline, from opening the project": [timeline - opened for opened, _, timeline in waits_s],
        "Timeline, from the click on its tab": [timeline - overview for _, overview, timeline in waits_s],
    }.items():
        print(f"{title}: {statistics.median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})", flush=True)
    print(f"Longest stall of each start: {', '.join(f'{stall_ms:.0f}' for stall_ms in stalls_ms)} ms", flush=True)


def drive(source, visit):
    with ExitStack() as stack:
        witnesses = []
        for core in os.sched_getaffinity(0):
            command = [sys.executable, "-S", "-c", WITNESS, str(core)]
            witnesses.append(stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE)))
            os.set_blocking(witnesses[-1].stdout.fileno(), False)
            stack.callback(witnesses[-1].kill)
        driver = first_screen(source)
        driver.witnesses = witnesses
        window = driver.window
        print(window.view.header.totals.text(), f"at {window.width()}x{window.height()}")
        print(f"Opening the session: longest stall {driver.longest_stall_ms():.0f} ms")
        visit(driver)
        driver.report()
        window.close()


def use_the_timeline(driver):
    driver.open("timeline")
    pane = driver.window.view.pane
    driver.step("  pan and zoom", driver.sweep)
    driver.step("  search", lambda: (pane.words.setText("gemm"), pane.step()))
    driver.step("  follow the launch arrow", driver.window.actions_by_id["launch"].trigger)
    driver.step("  follow it back", driver.window.actions_by_id["launch"].trigger)
    driver.step("  show all", pane.navigation.show_all)
    driver.step("  click an event from afar", partial(click_first_stream, pane))


def click_first_stream(pane):
    from PySide6.QtCore import Qt

    from cudaprof.analysis.timeline.devices import GpuWork

    lane = pane.figure.timeline.track(GpuWork).lanes[0]
    pane.view.click_once_known(pane.figure.row_rect(lane, 0).center(), Qt.MouseButton.LeftButton)


def apply_filters(driver):
    from cudaprof.analysis.events.extent import extent
    from cudaprof.system.progress import Progress
    from cudaprof.trace.filter import Span
    from cudaprof.trace.schema import WORK_TABLES

    view = driver.window.view
    work = extent(view.subject.trace, WORK_TABLES, Progress())
    filters = {
        "name": {"name": "gemm"},
        "stream": {"stream": view.subject.trace.query("SELECT stream FROM kernels LIMIT 1")[0][0].as_py()},
        "time": {"span": Span(work.start_ns + work.duration_ns // 4, work.end_ns - work.duration_ns // 4)},
        "NVTX range": {"nvtx_range": "backward"},
    }
    for key in ("timeline", "overview"):
        driver.open(key)
        for title, conditions in filters.items():
            driver.step(f"  filter by {title}", partial(view.filter_bar.narrow, **conditions))
            driver.step("  undo the filter", driver.window.actions_by_id["undo"].trigger)


def compare_sessions(driver):
    from cudaprof.gui.session.destinations import COMPARISON

    if len(driver.window.view.entry.file.read().sessions) < 2:
        print("The project has no second session to compare with.")
        return
    driver.open("timeline")
    driver.open(COMPARISON)
    print(driver.window.view.comparison.headline.text())
    driver.open("aligned")


def time_the_peak(driver, overview):
    """Returns the wait since the first screen, and the memory at its end. Steps and findings follow the peak."""
    began = time.perf_counter()
    began_cpu_s = time.process_time()
    driver.wait(lambda: overview.peak)
    return (
        f"{time.perf_counter() - began:5.2f} s (CPU {time.process_time() - began_cpu_s:5.2f} s) in {peak_gb():.2f} GB"
    )


def look_at_memory(driver):
    from PySide6.QtCore import Qt

    if not driver.window.actions_by_id["view.memory-plot"].isEnabled():
        print("The session has no allocations.")
        return
    overview = driver.window.view.pane.figure
    driver.step("The peak, in the overview", partial(time_the_peak, driver, overview))
    driver.open("memory-plot")
    pane = driver.window.view.pane
    driver.step("  pick a moment", partial(pane.view.click, pane.plot.chart.area.center(), Qt.MouseButton.LeftButton))
    driver.step("  pan and zoom", driver.sweep)
    for key in ("live-memory", "memory-flame-plot", "timeline"):
        driver.open(key)
    driver.step("  pan and zoom", driver.sweep)


def visit_every_view(driver):
    from cudaprof.results.table import Order

    actions = driver.window.actions_by_id
    view = driver.window.view
    driver.step("Find the steps and findings", lambda: None)
    for key, options in (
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


VISITS = {
    "timeline": use_the_timeline,
    "filters": apply_filters,
    "compare": compare_sessions,
    "memory": look_at_memory,
    "explore": visit_every_view,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source")
    parser.add_argument("--only", nargs="+", choices=[*PARTS, "one-start"], default=PARTS)
    options = parser.parse_args()
    if len(options.only) > 1:
        for part in options.only:
            subprocess.run([sys.executable, __file__, options.source, "--only", part], check=True)
        return
    (part,) = options.only
    with tempfile.TemporaryDirectory() as folder:
        # The window would otherwise come back to the tab and the filter of the last run.
        os.environ["XDG_CONFIG_HOME"] = os.environ["XDG_DATA_HOME"] = folder
        if part == "one-start":
            start_once(options.source)
        elif part == "starts":
            time_starts(options.source)
        else:
            drive(options.source, VISITS[part])


if __name__ == "__main__":
    main()
