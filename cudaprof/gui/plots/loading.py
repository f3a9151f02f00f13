"""Imports a plot's code when the plot is first shown, on the UI thread and in short steps.

PySide makes each Qt class when it is first named. If another thread does that while the UI thread handles an event,
the process can crash. pyqtgraph names all of them as it is imported, and in one go that would stall the window.
"""

import importlib
import sys
from contextlib import suppress
from functools import partial
from types import ModuleType

from PySide6 import QtCore, QtGui, QtWidgets

from cudaprof.gui.plots.kind import PlotKind
from cudaprof.gui.state.tasks import Tasks
from cudaprof.system.progress import Progress


def load_plot(kind: PlotKind, tasks: Tasks, progress: Progress) -> None:
    """Returns once the plot's module is imported. Call it from a task."""
    if kind.uses_pyqtgraph and "pyqtgraph" not in sys.modules:
        # This is a quarter of pyqtgraph's import time, and has nothing of Qt.
        with suppress(ImportError):
            importlib.import_module("cuda.bindings.runtime")
        for module in (QtCore, QtGui, QtWidgets):
            tasks.call_on_ui_thread(partial(_make_all_classes, module), progress)
    tasks.call_on_ui_thread(kind.import_factory, progress)


def _make_all_classes(module: ModuleType) -> None:
    for name in dir(module):
        getattr(module, name)
