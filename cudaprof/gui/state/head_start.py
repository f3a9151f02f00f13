"""Opens the first session on another core, while the window's code is still being imported.

That takes a quarter of a second for 10 million kernels, and over a second for 100 million, mostly for checksums.
"""

import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress

from cudaprof.errors import CudaprofError
from cudaprof.gui.state.places import Places
from cudaprof.gui.state.tasks import Priority
from cudaprof.gui.state.workspace import Entry
from cudaprof.project.file import ProjectFile
from cudaprof.sessions.opening import OpenRun, Source, open_run

# Holds at most one run, from `open_ahead` until `open_entry` is next called.
_ahead: list[tuple[Entry, Future[OpenRun]]] = []


def open_ahead(sources: Sequence[Source]) -> None:
    """Starts to open the run that the window will show first, if the sources have a project."""
    # The window reads the project again, and reports any error then.
    with suppress(CudaprofError, OSError):
        project = next((source for source in sources if source.is_project), None)
        if project and (entry := _first_shown(project)):
            opened: Future[OpenRun] = Future()
            _ahead[:] = [(entry, opened)]
            threading.Thread(target=_open, args=(entry, opened), name="cudaprof: Opening ahead").start()


def entry_ahead() -> Entry | None:
    """Returns the run that is being opened ahead, if any."""
    return _ahead[0][0] if _ahead else None


def open_entry(entry: Entry) -> OpenRun:
    """Opens a run, or waits for the one that was opened ahead, if it is the same. Call it off the UI thread."""
    with suppress(IndexError):
        expected, opened = _ahead.pop()
        if expected == entry and not opened.exception():
            return opened.result()
    return open_run(entry.file, entry.session, entry.run)


def _first_shown(source: Source) -> Entry | None:
    file = ProjectFile.named(source.path)
    project = file.read()
    session_id = project.session(source.session_name).id if source.session_name else None
    return Places().first_shown(file, project, session_id)


def _open(entry: Entry, opened: Future[OpenRun]) -> None:
    Priority.VIEW.apply_to_this_thread()  # DuckDB's threads for this run inherit it.
    try:
        opened.set_result(open_run(entry.file, entry.session, entry.run))
    except Exception as error:
        opened.set_exception(error)
