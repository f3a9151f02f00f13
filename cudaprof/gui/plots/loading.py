"""Imports a plot's code when the plot is first shown, without stalling the window.

pyqtgraph takes too long to import on the UI thread, so a task does that. But PySide makes each Qt class when it is
first named, and if a task does so while the UI thread handles an event, the process can crash. pyqtgraph names all
classes, so the UI thread makes them beforehand, a few at a time.
"""

import importlib
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from types import ModuleType

from cudaprof.gui.plots.kind import PlotKind
from cudaprof.gui.state.tasks import Tasks
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import pieces

_QT_MODULES_OF_PYQTGRAPH = ("QtCore", "QtGui", "QtWidgets", "QtSvg", "QtOpenGL", "QtOpenGLWidgets", "QtTest")
# Making this many classes takes a few milliseconds.
_CLASSES_AT_ONCE = 16
# This package imports pyqtgraph and nothing else.
_CHART_PACKAGE = "cudaprof.gui.plots.chart"


def load_plot(kind: PlotKind, tasks: Tasks, progress: Progress) -> None:
    """Returns once the plot's module is imported. Call it from a task."""
    if kind.uses_pyqtgraph:
        load_pyqtgraph(tasks, progress)
    tasks.call_on_ui_thread(kind.import_factory, progress)


def load_pyqtgraph(tasks: Tasks, progress: Progress) -> None:
    """Returns once pyqtgraph is imported. Call it from a task."""
    if "pyqtgraph" not in sys.modules:
        _make_qt_classes(tasks, progress)
    # If another task is importing the package, this waits for it, so that the UI thread need not.
    importlib.import_module(_CHART_PACKAGE)


def _make_qt_classes(tasks: Tasks, progress: Progress) -> None:
    for short_name in _QT_MODULES_OF_PYQTGRAPH:
        name = f"PySide6.{short_name}"
        with suppress(ImportError):  # pyqtgraph does without a module that is not installed.
            tasks.call_on_ui_thread(partial(importlib.import_module, name), progress)
            module = sys.modules[name]
            class_names = dir(module)
            for part in pieces(len(class_names), _CLASSES_AT_ONCE):
                tasks.call_on_ui_thread(partial(_make_classes, module, class_names[part]), progress)


def _make_classes(module: ModuleType, names: Sequence[str]) -> None:
    for name in names:
        getattr(module, name)
