"""Starts Qt and the window."""

import atexit
import gc
import signal
import sys
from collections.abc import Sequence

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from cudaprof.collector.settings import Settings
from cudaprof.gui.debug.launching import Target
from cudaprof.gui.look import theme
from cudaprof.gui.shell.window import Window
from cudaprof.gui.state.head_start import entry_ahead
from cudaprof.gui.views.summary.kinds import OVERVIEW
from cudaprof.resources import RESOURCES
from cudaprof.sessions.opening import Source

_THREAD_SWITCH_S = 0.001
_SIGNAL_CHECK_MS = 200


def configure(application: QApplication) -> None:
    application.setApplicationName("cudaprof")
    application.setDesktopFileName("cudaprof")
    application.setWindowIcon(QIcon(str(RESOURCES / "icons/cudaprof.svg")))
    theme.install(application)
    OVERVIEW.import_factory()  # Later, this would stall a window that is already shown.
    # Painting calls into Qt often, and after each call may wait this long for a busy thread to release the GIL.
    sys.setswitchinterval(_THREAD_SWITCH_S)
    # A full garbage collection would otherwise walk through every module, and stall the window.
    gc.freeze()
    gc.enable()
    # Other commands skip the last collection. Here it must free Qt's objects while Qt is still there.
    atexit.unregister(gc.freeze)


def make_window() -> Window:
    """Returns the window, not yet shown. The view of a run that is being opened ahead is made with it."""
    window = Window()
    if entry := entry_ahead():
        window.views.prepare(entry)
    return window


def run(sources: Sequence[Source], debugged: Settings | None = None) -> None:
    """Shows the window until it is closed. A `debugged` program starts once the project among `sources` is open."""
    application = QApplication(sys.argv[:1])
    configure(application)
    window = make_window()
    window.show()
    if debugged:
        once = Qt.ConnectionType.SingleShotConnection
        window.workspace.changed.connect(lambda: window.debug.debug(Target(debugged)), once)
    window.commands.open_sources(sources)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: QTimer.singleShot(0, window.close_without_asking))
    # Python runs a signal's handler only once Qt calls back into it, so this timer does that regularly.
    signal_check = QTimer(interval=_SIGNAL_CHECK_MS)
    signal_check.timeout.connect(lambda: None)
    signal_check.start()
    application.exec()
