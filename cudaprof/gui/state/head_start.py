"""Opens the first session on another core, while the window's code is still being imported.

That takes a quarter of a second for 10 million kernels, and over a second for 100 million, mostly for checksums.
"""

import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace

from cudaprof.errors import CudaprofError
from cudaprof.gui.state.places import Places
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


def open_entry(entry: Entry) -> OpenRun:
    """Opens a run, or waits for the one that was opened ahead, if it is the same. Call it off the UI thread."""
    with suppress(IndexError):
        expected, opened = _ahead.pop()
        if expected == entry and not opened.exception():
            return opened.result()
    return open_run(entry.file, entry.session, entry.run)


def _first_shown(source: Source) -> Entry | None:
    """Returns the session that is named, or else the run that the user last looked at, or else the last session."""
    file = ProjectFile.named(source.path)
    project = file.read()
    if source.session_name:
        return Entry.first_of(file, project.session(source.session_name))
    selected = Places().of_project(file).selected
    entries = [Entry.first_of(file, session) for session in project.sessions]
    for entry in entries:
        if selected and selected.is_session_of(entry):
            return replace(entry, run=selected.run)
    return entries[-1] if entries else None


def _open(entry: Entry, opened: Future[OpenRun]) -> None:
    try:
        opened.set_result(open_run(entry.file, entry.session, entry.run))
    except Exception as error:
        opened.set_exception(error)
