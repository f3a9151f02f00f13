"""Projects as they arrive from someone else, and an `ssh` that only notes that it was called."""

import secrets
from dataclasses import replace
from pathlib import Path

from cudaprof.project.file import ProjectFile, new_session
from cudaprof.project.model import Outcome


def pull(path, **changes):
    """Changes the settings of every session behind the user's back, as `git pull` would."""

    def change(project):
        for session in project.sessions:
            if session.settings:
                project = project.with_session(replace(session, settings=replace(session.settings, **changes)))
        return replace(project, settings=None)

    ProjectFile.named(path).change(change)


def add_unfetched(path, settings, **fields):
    session = new_session("left", settings=settings, outcomes=(Outcome(1, pending=True),), **fields)
    ProjectFile.named(path).change(lambda project: project.with_session(session))


class NotingSsh:
    """It connects nowhere. Each has a host name of its own, since the path of ssh is remembered by host."""

    def __init__(self, monkeypatch):
        folder = Path("noting-ssh").absolute()
        folder.mkdir()
        self.host = f"gpu-{secrets.token_hex(4)}.invalid"
        self._log = folder / "calls"
        (folder / "ssh").write_text(f'#!/bin/sh\necho "$@" >> {self._log}\nexit 255\n')
        (folder / "ssh").chmod(0o755)
        monkeypatch.setenv("PATH", str(folder), prepend=":")

    @property
    def was_called(self):
        return self._log.exists()
