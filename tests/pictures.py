"""Saves a picture of every view, dock and dialog at 1280x720, in light and dark, at 100% and 200%.

    python tests/pictures.py FOLDER [SOURCE ...] [--scales 1 2] [--only REGEX]

Each view is shown for the last session that has it, in the sources or else the sample. Give a folder of ranks to see
their views. Without sources, a frame is captured too, for the pictures `frame-*`. That needs RenderDoc, Mesa and
glslang. The files `sheet-*.png` hold four pictures each. The debugger's docks are empty here; its tests save pictures
of them at work if SCREENSHOTS names a folder.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import scenes
from PySide6.QtCore import QEventLoop, QSettings, Qt, QTimer
from PySide6.QtGui import QImage, QPainter
from PySide6.QtWidgets import QApplication, QDialog

from cudaprof.collector.settings import Settings
from cudaprof.gui.debug.docks import TITLES as DEBUG_DOCKS
from cudaprof.gui.dialogs.consent import ConsentDialog
from cudaprof.gui.look import theme
from cudaprof.gui.shell.application import configure
from cudaprof.gui.shell.window import Window
from cudaprof.gui.views.catalogue import VIEWS
from cudaprof.project.consent import Request
from cudaprof.resources import RESOURCES
from cudaprof.sessions.opening import Source

WIDTH_PX = 1280
HEIGHT_PX = 720
SHEET_SIDE = 2
PAUSE_MS = 30
SESSION_DIALOGS = ("settings", "properties", "rename", "annotate", "delete-session", "open-remote", "manual")
SOURCE_DIALOGS = ("build-settings", "calculator")
# A pixel that the scene's second tile draws.
PIXEL = (96, 36)


class Camera:
    """Opens a window in one scheme, and takes pictures of it."""

    def __init__(self, scheme, folder, wanted):
        self.window = Window()
        self.window.actions_by_id[f"scheme.{scheme}"].trigger()
        self.window.resize(WIDTH_PX, HEIGHT_PX)
        self.window.show()
        self.folder = folder
        self.wanted = wanted
        self.suffix = f"{scheme}-{self.window.devicePixelRatio():.0%}".removesuffix("%")
        self.paths = []

    def settle(self):
        """Waits until the window has no work left, including work that finished work starts."""
        idle_turns = 0
        while idle_turns < 3:
            loop = QEventLoop()
            QTimer.singleShot(PAUSE_MS, loop.quit)
            loop.exec()
            idle_turns = idle_turns + 1 if self.is_idle() else 0

    def is_idle(self):
        pane = self.window.view.pane if self.window.view else None
        return self.window.tasks.idle and getattr(pane, "idle", True)  # A frame's pane has a thread of its own.

    def act(self, action_id):
        self.window.actions_by_id[action_id].trigger()
        self.settle()

    def take(self, name, widget=None):
        if self.wanted.search(name):
            self.settle()
            self.paths.append(self.folder / f"{name}-{self.suffix}.png")
            (widget or self.window).grab().save(str(self.paths[-1]))

    def take_views(self, prefix=""):
        for view in VIEWS.values():
            sessions = [entry.session for entry in self.window.workspace.entries if view.has_tab_in(entry.session)]
            if sessions and self.wanted.search(prefix + view.key):
                self.window.tree.select(sessions[-1].id)
                self.settle()
                self.act(view.action_id)
                self.take(prefix + view.key)

    def take_frame(self, project):
        """Takes every view of a frame, and then the frame debugger at work."""
        self.window.commands.open_sources([Source(project)])
        self.settle()
        self.take_views("frame-")
        for action_id in ("view.frame", "previous-draw", "previous-draw"):
            self.act(action_id)
        pane = self.window.view.pane
        pane.scrubber.view.choose(PIXEL)
        self.take("frame-state")
        pane.details.setCurrentWidget(pane.vertices)
        pane.scrubber.show_target("Depth")
        self.take("frame-vertices")
        pane.details.setCurrentWidget(pane.shader)
        self.take("frame-no-shader")
        for action_id in ("debug-pixel", "step-over", "step-over"):
            self.act(action_id)
        self.take("frame-shader")
        self.act("end-debugging")

    def take_dialog(self, name, open_dialog):
        """Takes the dialog from a timer, since a modal one does not return until it is closed."""

        def take_and_close():
            self.settle()
            for dialog in self.window.findChildren(QDialog):
                if dialog.isVisible():
                    self.take(name, dialog)
                    dialog.reject()
            closed.quit()

        if self.wanted.search(name):
            closed = QEventLoop()
            QTimer.singleShot(0, open_dialog)
            QTimer.singleShot(PAUSE_MS, take_and_close)
            closed.exec()

    def take_dialogs(self, action_ids):
        for action_id in action_ids:
            self.take_dialog(f"dialog-{action_id}", self.window.actions_by_id[action_id].trigger)

    def take_all(self, sources, source_file, frames):
        self.take("welcome")
        if frames:
            self.take_frame(frames)
        self.window.commands.open_sources(sources)
        self.settle()
        self.take_views()
        self.take_dialogs(SESSION_DIALOGS)
        consent = ConsentDialog(self.window, "Run this?", Request(Settings("python", ("train.py",))))
        self.take_dialog("dialog-consent", consent.open)

        self.window.sources.open(source_file)
        self.settle()
        self.act("replace")
        self.take("source")
        self.take_dialogs(SOURCE_DIALOGS)
        self.act("output")
        self.take("dock-output")
        for key in DEBUG_DOCKS:
            self.act(f"pane.{key}")
            self.take(f"dock-{key}")

    def save_sheets(self):
        per_sheet = SHEET_SIDE**2
        for first in range(0, len(self.paths), per_sheet):
            ratio = self.window.devicePixelRatio()
            width = round(WIDTH_PX * ratio)
            height = round(HEIGHT_PX * ratio)
            sheet = QImage(SHEET_SIDE * width, SHEET_SIDE * height, QImage.Format.Format_RGB32)
            sheet.fill(Qt.GlobalColor.gray)
            with QPainter(sheet) as painter:
                for place, path in enumerate(self.paths[first : first + per_sheet]):
                    row, column = divmod(place, SHEET_SIDE)
                    painter.drawImage(column * width, row * height, QImage(str(path)))
            sheet.save(str(self.folder / f"sheet-{self.suffix}-{first // per_sheet + 1:02}.png"))


def capture_frames(folder):
    """Returns a project with two captures of `scene.cpp`, or None if this machine cannot make them."""

    def build(name, *command):
        subprocess.run([*command, "-o", folder / name], check=True)
        return folder / name

    project = folder / "frames.cpj"
    try:
        scene = scenes.scene(build)
        for name, arguments in {"seven tiles": ["7"], "three tiles": []}.items():
            capture = [sys.executable, "-m", "cudaprof", "frame", "capture", "-p", project, "-s", name]
            subprocess.run([*capture, "--", *scene, *arguments], check=True, capture_output=True)
    except (pytest.skip.Exception, subprocess.CalledProcessError) as error:
        print(f"There are no pictures of a frame: {error}", file=sys.stderr)
        return None
    return project


def take_pictures(arguments, scratch):
    application = QApplication([])
    configure(application)
    sample = shutil.copytree(RESOURCES / "sample", scratch / "sample")
    sources = [Source.parse(source) for source in arguments.sources] or [Source(sample / "sample.cpj")]
    frames = None if arguments.sources else capture_frames(scratch)
    for scheme in (theme.Scheme.LIGHT, theme.Scheme.DARK):
        camera = Camera(scheme, arguments.folder, arguments.only)
        camera.take_all(sources, sample / "remedies.cu", frames)
        camera.save_sheets()
        camera.window.close_without_asking()
        # The next window is to start like this one, and not with the docks and files that this one has opened.
        QSettings(QSettings.Format.IniFormat, QSettings.Scope.UserScope, "cudaprof", "cudaprof").clear()
        shutil.rmtree(scratch / "DATA/cudaprof/places", ignore_errors=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sources", nargs="*")
    parser.add_argument("--scales", nargs="+", default=["1", "2"])
    parser.add_argument("--only", type=re.compile, default="", help="Takes only pictures whose names match.")
    arguments = parser.parse_args()
    if len(arguments.scales) > 1:  # Qt reads the scale once, so each needs a process of its own.
        for scale in arguments.scales:
            subprocess.run([sys.executable, *sys.argv, "--scales", scale], check=True)
        return

    arguments.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"QT_QPA_PLATFORM": "offscreen", "QT_SCALE_FACTOR": arguments.scales[0]}
        os.environ |= {f"XDG_{name}_HOME": f"{scratch}/{name}" for name in ("CACHE", "CONFIG", "DATA")}
        take_pictures(arguments, Path(scratch))


if __name__ == "__main__":
    main()
