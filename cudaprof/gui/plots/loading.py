"""Imports a plot's code when the plot is first shown, on the UI thread and in short steps.

PySide makes each Qt class when it is first named. If another thread does that while the UI thread handles an event,
the process can crash. pyqtgraph names all of them as it is imported, and in one go that would stall the window.
"""

import gc
import importlib
import sys
from contextlib import suppress
from functools import partial
from types import ModuleType

from PySide6 import QtCore, QtGui, QtWidgets

from cudaprof.gui.plots.kind import PlotKind
from cudaprof.gui.state.tasks import Tasks
from cudaprof.system.progress import Progress

# pyqtgraph imports these too. They have nothing of Qt, so a task can import them beforehand.
_NOT_OF_QT = ("cuda.bindings.runtime", "cProfile", "multiprocessing.connection", "xml.dom.minidom")


def load_plot(kind: PlotKind, tasks: Tasks, progress: Progress) -> None:
    """Returns once the plot's module is imported. Call it from a task."""
    if kind.uses_pyqtgraph and "pyqtgraph" not in sys.modules:
        for name in _NOT_OF_QT:
            with suppress(ImportError):  # cuda-bindings is only installed on Linux.
                importlib.import_module(name)
        for module in (QtCore, QtGui, QtWidgets):
            tasks.call_on_ui_thread(partial(_make_all_classes, module), progress)
        tasks.call_on_ui_thread(partial(_import_without_collecting, "cudaprof.gui.plots.chart"), progress)
    tasks.call_on_ui_thread(kind.import_factory, progress)


def _import_without_collecting(name: str) -> None:
    """Imports a module. That makes many objects and no garbage, so collections meanwhile would only slow it."""
    gc.disable()
    try:
        importlib.import_module(name)
    finally:
        gc.enable()


def _make_all_classes(module: ModuleType) -> None:
    for name in dir(module):
        getattr(module, name)
