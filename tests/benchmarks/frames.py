"""Times scrubbing through a frame of 200 draws at 1280x720 in the window, each step up to the repaint.

Run it with a display. The engine's own time, for the same replay and read in the helper, stands beside it.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median, quantiles

from PySide6.QtCore import QEventLoop
from PySide6.QtWidgets import QApplication

sys.path.insert(0, str(Path(__file__).parent.parent))
import scenes

from cudaprof.frames.replay import Replay
from cudaprof.gui.shell.application import configure
from cudaprof.gui.shell.window import Window
from cudaprof.sessions.opening import Source

STEPS = 60


def build(name, *command):
    subprocess.run([*command, "-o", name], check=True)
    return Path(name).absolute()


def until(condition):
    while not condition():
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)


def report(title, times):
    print(f"{title:34} median {median(times):5.1f} ms, 95th percentile {quantiles(times, n=20)[-1]:5.1f} ms")


def timed(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return 1000 * (time.perf_counter() - began)


def measure(window):
    until(lambda: window.view and window.tasks.idle)
    window.view.show_tab("frame")
    pane, chance = window.view.pane, random.Random(1)
    scrubber, view = pane.scrubber, pane.scrubber.view
    until(lambda: not view.highlight.isNull())

    def step(stop, is_done=lambda: True):
        scrubber.slider.setValue(stop)
        until(lambda: scrubber.picture.event == pane.current["event"] and is_done())
        view.repaint()

    stops = chance.sample(range(1, 200), STEPS)
    for target in ("Colour 0", "Depth"):
        scrubber.show_target(target)
        until(lambda: pane.idle)
        report(f"A step, {target}", [timed(step, stop) for stop in stops])
    scrubber.show_target("Colour 0")
    report(
        "Until state and highlight are in", [timed(step, s, lambda: not view.highlight.isNull()) for s in stops[:20]]
    )
    until(lambda: pane.idle)
    events = [pane._rows[pane._stops[stop]]["event"] for stop in stops]
    report("The engine alone", [timed(partial(pane.replaying.replay.ask, "picture"), event, "") for event in events])

    asked, picture = [], Replay.picture
    Replay.picture = lambda self, *wanted: asked.append(wanted) or picture(self, *wanted)
    for stop in range(1, 200):
        scrubber.slider.setValue(stop)
        ends = time.perf_counter() + 0.002
        while time.perf_counter() < ends:
            QApplication.processEvents()
            time.sleep(0.0005)
    print(f"After a drag over 200 draws, the last picture takes {timed(step, 200):.0f} ms; {len(asked)} are replayed")


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    os.environ["XDG_CONFIG_HOME"] = folder
    capture = [sys.executable, "-m", "cudaprof", "frame", "capture", "--", *scenes.scene(build), "198"]
    print(f"Capturing and profiling: {timed(partial(subprocess.run, capture, check=True, capture_output=True)):.0f} ms")
    configure(application := QApplication([]))
    (window := Window()).show()
    window.commands.open_sources([Source(Path("cudaprof.cpj"))])
    measure(window)
    window.close_without_asking()
