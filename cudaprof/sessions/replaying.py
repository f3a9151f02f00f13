"""Gives a stored frame's capture to a replay, which runs the capture's shaders and graphics calls on this machine."""

from pathlib import Path

from cudaprof.project.consent import Capture, Request
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Session
from cudaprof.project.verifying import intact_capture


def replay_request(file: ProjectFile, session: Session) -> Request:
    """Returns what the user must have agreed to before the frame is replayed. It reads the whole capture."""
    return Request(capture=Capture.at(intact_capture(file, session)))


def agreed_capture(file: ProjectFile, session: Session) -> Path:
    """Returns the capture's path. Raises if it is damaged, or if the user has neither made it nor agreed to it."""
    replay_request(file, session).require("Nothing was replayed.")
    return file.capture(session.id)
