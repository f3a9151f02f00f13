"""Plots with axes and zoom, on pyqtgraph. This package is slow to import, so start-up must not import it."""

import os

# pyqtgraph takes the binding of Qt that is already loaded, unless this environment variable names another. A user
# may have set the variable for the profiled program, so it is removed only during the import.
_BINDING_VARIABLE = "PYQTGRAPH_QT_LIB"


def _import_pyqtgraph_for_pyside() -> None:
    users_binding = os.environ.pop(_BINDING_VARIABLE, None)
    try:
        import PySide6  # noqa: F401, I001
        import pyqtgraph  # noqa: F401
    finally:
        if users_binding is not None:
            os.environ[_BINDING_VARIABLE] = users_binding


_import_pyqtgraph_for_pyside()
