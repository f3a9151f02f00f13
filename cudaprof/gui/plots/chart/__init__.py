"""Plots with axes and zoom, on pyqtgraph. This package is slow to import, so start-up must not import it.

Modules outside this package take pyqtgraph from here, as `pg`, so that it is always bound to PySide.
"""

import os
import sys

__all__ = ["pg"]

# pyqtgraph takes the binding of Qt that is already loaded, unless this environment variable names another. A user
# may have set the variable for the profiled program, so it is removed only during the import.
_BINDING_VARIABLE = "PYQTGRAPH_QT_LIB"

_users_binding = os.environ.pop(_BINDING_VARIABLE, None)
# For a widget that we do not use, pyqtgraph loads CUDA's runtime bindings if it can. That takes as long as all the
# rest, and holds the GIL. An entry of None makes that import fail.
_UNWANTED = "cuda.bindings.runtime"
_is_unwanted_absent = sys.modules.setdefault(_UNWANTED, None) is None  # type: ignore[arg-type]
try:
    import PySide6  # noqa: F401, I001
    import pyqtgraph as pg
finally:
    if _is_unwanted_absent:
        del sys.modules[_UNWANTED]
    if _users_binding is not None:
        os.environ[_BINDING_VARIABLE] = _users_binding
