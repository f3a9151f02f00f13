"""What comes before the window. Importing its code takes most of the wait for the first screen."""

import builtins
import importlib
from collections.abc import Sequence

from cudaprof.collector.settings import Settings
from cudaprof.sessions.opening import Source


def open_window(sources: Sequence[Source], debugged: Settings | None = None) -> None:
    """Loads Qt and the window, and then does what `application.run` does."""
    load(sources)
    from cudaprof.gui.shell import application

    application.run(sources, debugged)


def load(sources: Sequence[Source]) -> None:
    """Imports Qt, and starts to open the first session."""
    importlib.import_module("PySide6.QtCore")
    # PySide hooks into the `import` statement, for `from __feature__ import snake_case` and the like, which neither
    # we nor pyqtgraph use. The hook reads and keeps the source of every module, which makes imports a fifth slower.
    builtins.__import__ = getattr(builtins, "__orig_import__", builtins.__import__)

    from cudaprof.gui.state.head_start import open_ahead

    open_ahead(sources)
