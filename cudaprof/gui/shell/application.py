"""Starts Qt and the window."""

import gc
import signal
import sys
from collections.abc import Sequence

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from cudaprof.collector.settings import Settings
from cudaprof.gui.debug.launching import Target
from cudaprof.gui.shell.window import Window
from cudaprof.resources import RESOURCES
from cudaprof.sessions.opening import Source


def configure(application: QApplication) -> None:
    application.setApplicationName("cudaprof")
    application.setDesktopFileName("cudaprof")
    application.setWindowIcon(QIcon(str(RESOURCES / "icons/cudaprof.svg")))
    sys.setswitchinterval(0.001)  # Painting calls into Qt often, and waits this long after each call for busy threads.
    gc.freeze()  # Or a full collection would walk through every module, and stall a frame.
    application.setStyle("Fusion")  # Follows the system's light or dark scheme on every platform.


def run(sources: Sequence[Source], debugged: Settings | None = None) -> None:
    """`debugged` starts once the project among `sources` is open."""
    application = QApplication(sys.argv[:1])
    configure(application)
    window = Window()
    window.show()
    if debugged:
        once = Qt.ConnectionType.SingleShotConnection
        window.workspace.changed.connect(lambda: window.debug.debug(Target(debugged)), once)
    window.commands.open_sources(sources)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: QTimer.singleShot(0, window.close_without_asking))
    wake = QTimer(interval=200)  # Python runs a signal's handler only once Qt calls back into it.
    wake.timeout.connect(lambda: None)
    wake.start()
    application.exec()
