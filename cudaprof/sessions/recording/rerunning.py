"""Works out what running a session again would run."""

from collections.abc import Iterable

from cudaprof.collector.settings import Settings
from cudaprof.errors import CudaprofError
from cudaprof.project.consent import Request
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Session


def settings_for_rerun(file: ProjectFile, session: Session, variables: Iterable[tuple[str, str]]) -> Settings:
    """Returns the session's settings, with absolute folders and with the variables that the user has added."""
    if not session.settings:
        raise CudaprofError(f'"{session.name}" was imported, so it has no program to run.')
    stored = file.placed(session.settings)
    settings = stored.with_values(variables)
    settings.require_values()
    if Request(stored).is_agreed:  # The new settings differ only by the user's own variables.
        Request(settings).agree()
    return settings
