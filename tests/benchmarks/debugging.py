"""Times the debugger's keys in the real window, up to the repaint, beside cuda-gdb alone. Needs a GPU and nvcc."""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from PySide6.QtCore import QEventLoop, QSettings, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from cudaprof.collector.settings import Settings
from cudaprof.debugger.plan import Breakpoint, Plan
from cudaprof.gui.debug.launching import Target
from cudaprof.gui.shell.application import configure
from cudaprof.gui.shell.window import Window
from cudaprof.project.consent import Request

PROGRAMS = Path(__file__).resolve().parent.parent / "programs"


def timed_ms(act):
    began = time.perf_counter()
    act()
    while not (debugging.idle and window.tasks.idle):
        application.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    application.processEvents()
    return 1e3 * (time.perf_counter() - began)


def report(title, act, times):
    took = [timed_ms(act) for _ in range(times)]
    print(f"{title:52} median {statistics.median(took):6.1f} ms   longest {max(took):6.1f} ms", flush=True)


def press(action):
    return lambda: QTest.keySequence(window, window.actions_by_id[action].shortcut())


def start(name, plan, *arguments):
    subprocess.run(["nvcc", "-g", "-G", "-arch=native", PROGRAMS / f"{name}.cu", "-o", f"{folder}/{name}"], check=True)
    debugging.keeper.edit(lambda _: plan)
    settings = Settings(f"{folder}/{name}", arguments)
    Request(settings).agree()
    report(f"{name}.cu: to the first stop", lambda: window.debug.debug(Target(settings)), 1)


def alone(lanes):
    """The least that any front end must ask."""

    def ask(runner):
        with runner.debugger.looking_around() as here:
            for lane in range(lanes):
                runner.debugger.visit_lane(here.focus.warp_key, lane)
                runner.debugger.gdb.ask("-stack-list-variables --simple-values")

    return lambda: debugging.ask(None, ask, lambda _: None)


application = QApplication([])
configure(application)
with tempfile.TemporaryDirectory() as folder:
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, folder)
    window, heart = Window(), QTimer(interval=50)
    debugging = window.debug.debugging
    window.show()
    window.activateWindow()
    heart.start()
    start("lanes", Plan((Breakpoint(str(PROGRAMS / "lanes.cu"), 6),), ("square", "out[i]")))
    panes, seen = window.debug.panes, set()
    debugging.moved.connect(lambda: seen.add(debugging.position.focus))
    report("Next lane", press("next-lane"), 64)
    report("  cuda-gdb alone", alone(1), 64)
    report("Next warp, until All Lanes is filled", press("next-warp"), 16)
    report("  cuda-gdb alone", alone(32), 16)
    print(f"The keys reached {len(seen)} threads, and All Lanes has {len(panes.lanes.values['square'])} squares.")
    timed_ms(debugging.end)

    start("faults", Plan((Breakpoint(str(PROGRAMS / "faults.cu"), 41),)), "forever")
    report("Open the warp page", lambda: panes.show("info"), 1)
    bar = panes.info.grid.verticalScrollBar()
    report(f"Scroll on by 64 of its {len(panes.info.rows):,} warps", lambda: bar.setValue(bar.value() + 64), 100)
    window.close_without_asking()
