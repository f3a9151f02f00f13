"""Plots with axes and zoom, on pyqtgraph. This package is slow to import, so start-up must not import it.

Modules outside this package take pyqtgraph from here, as `pg`, so that it is always bound to PySide.
"""

import os

__all__ = ["pg"]

# pyqtgraph takes the binding of Qt that is already loaded, unless this environment variable names another. A user
# may have set the variable for the profiled program, so it is removed only during the import.
_BINDING_VARIABLE = "PYQTGRAPH_QT_LIB"

_users_binding = os.environ.pop(_BINDING_VARIABLE, None)
try:
    import PySide6  # noqa: F401, I001
    import pyqtgraph as pg
finally:
    if _users_binding is not None:
        os.environ[_BINDING_VARIABLE] = _users_binding
