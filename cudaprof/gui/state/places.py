"""Where the user was in each project and trace, kept in their own data folder since a project may be shared.

This is only a convenience. A file that is damaged counts as absent, and one that cannot be written is left out.
"""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any

import msgspec
import platformdirs

from cudaprof.analysis.compare.criteria import TOLERANCE_PERCENT, Metric
from cudaprof.errors import CudaprofError
from cudaprof.gui.state.workspace import Entry
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Project
from cudaprof.sessions.opening import OpenRun
from cudaprof.system.files import make_private_folder, replacing
from cudaprof.trace.filter import Filter, Span

LEAST_TOLERANCE_PERCENT = 0.1
MOST_TOLERANCE_PERCENT = 99
# Beyond this many projects and traces, those that were left longest ago are forgotten.
_MOST_FILES = 200


@dataclass(frozen=True)
class RunName:
    """Names a run in a way that outlasts the window, and any renaming of its session."""

    project_path: str
    session_id: str
    run: int

    @classmethod
    def of(cls, entry: Entry) -> "RunName":
        return cls(str(entry.file.path), entry.session.id, entry.run)

    def is_session_of(self, entry: Entry) -> bool:
        return self.session_id == entry.session.id and self.project_path == str(entry.file.path)


@dataclass
class Choice:
    """What the user has chosen to compare. Until a `base` is chosen, the session before this one is taken."""

    base: RunName | None = None
    metric: Metric = Metric.ELAPSED
    tolerance_percent: Annotated[float, msgspec.Meta(ge=LEAST_TOLERANCE_PERCENT, le=MOST_TOLERANCE_PERCENT)] = (
        TOLERANCE_PERCENT
    )

    def base_among(self, peers: Sequence[Entry], new: Entry | OpenRun) -> Entry | None:
        """Returns the chosen base if it is among the stored sessions, or else the session before the new one."""
        stored = [entry for entry in peers if not entry.session.pending]
        for entry in stored:
            if self.base and self.base.is_session_of(entry) and entry.session_key != new.session_key:
                return entry
        before_new = list(takewhile(lambda entry: entry.session_key != new.session_key, stored))
        return before_new[-1] if before_new else None


@dataclass(frozen=True)
class RunPlace:
    """The user's place in one run. `view` is a view's key, and `panes` has each view's `Pane.saved_state`."""

    view: str = ""
    filter: Filter = field(default_factory=Filter)
    # The time of the steady steps, if it was asked for. It tells whether the filter keeps just those.
    steady_span: Span | None = None
    comparison: Choice = field(default_factory=Choice)
    panes: dict[str, dict[str, Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class SourcePlace:
    """A source file that is open in the editor, with the cursor's line."""

    path: str
    line: int = 1
    is_shown: bool = False


@dataclass
class ProjectPlace:
    """The user's place in a project. `files` are the paths of the traces that were open beside it."""

    selected: RunName | None = None
    beside: RunName | None = None
    is_linked: bool = True
    files: list[str] = field(default_factory=list)
    sources: list[SourcePlace] = field(default_factory=list)
    # By a session's id, and then by the run's number.
    runs: dict[str, dict[int, RunPlace]] = field(default_factory=dict)


class Places:
    """Reads each project's place when it is first asked for. Changes reach the disk with `write`."""

    def __init__(self) -> None:
        self._folder = platformdirs.user_data_path("cudaprof") / "places"
        self._places: dict[ProjectFile, ProjectPlace] = {}
        self._stored_texts: dict[ProjectFile, str] = {}

    def of_project(self, file: ProjectFile) -> ProjectPlace:
        if file not in self._places:
            self._places[file] = self._read(file)
            self._stored_texts[file] = _as_text(self._places[file])
        return self._places[file]

    def of_run(self, entry: Entry) -> RunPlace:
        return self.of_project(entry.file).runs.get(entry.session.id, {}).get(entry.run, RunPlace())

    def first_shown(self, file: ProjectFile, project: Project, session_id: str | None) -> Entry | None:
        """Returns the run that a project opens on: of this session, or else the one last shown, or else the last."""
        entries = [Entry.first_of(file, session) for session in project.sessions]
        selected = self.of_project(file).selected
        for entry in entries:
            if session_id == entry.session.id:
                return entry
            if not session_id and selected and selected.is_session_of(entry) and selected.run in entry.session.runs:
                return replace(entry, run=selected.run)
        return entries[-1] if entries else None

    def keep(self, entry: Entry, place: RunPlace) -> None:
        self.of_project(entry.file).runs.setdefault(entry.session.id, {})[entry.run] = place

    def write(self) -> None:
        """Stores the places that have changed."""
        for file, place in self._places.items():
            text = _as_text(place)
            if text != self._stored_texts[file]:
                with suppress(OSError):
                    self._store(file, text)

    def forget(self, file: ProjectFile) -> None:
        self._places.pop(file, None)
        with suppress(OSError):
            self._path_of(file).unlink()

    def _path_of(self, file: ProjectFile) -> Path:
        return self._folder / f"{hashlib.sha256(os.fsencode(file.path)).hexdigest()}.json"

    def _read(self, file: ProjectFile) -> ProjectPlace:
        try:
            return msgspec.convert(json.loads(self._path_of(file).read_bytes()), ProjectPlace, str_keys=True)
        except (OSError, ValueError, RecursionError, msgspec.ValidationError, CudaprofError):
            return ProjectPlace()

    def _store(self, file: ProjectFile, text: str) -> None:
        make_private_folder(self._folder)
        with replacing(self._path_of(file)) as output:
            output.write(text.encode())
        self._stored_texts[file] = text
        oldest_first = sorted(self._folder.glob("*.json"), key=lambda path: path.stat().st_mtime_ns)
        for path in oldest_first[:-_MOST_FILES]:
            path.unlink()


def _as_text(place: ProjectPlace) -> str:
    # msgspec's own encoder refuses a path that is no UTF-8.
    return json.dumps(msgspec.to_builtins(place))
