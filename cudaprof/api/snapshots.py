"""Takes snapshots of jobs that stand by."""

import os

from cudaprof.api.profile import Profile
from cudaprof.project.file import ProjectFile
from cudaprof.sessions.opening import Source, open_run
from cudaprof.sessions.recording.recovery import read_recovered
from cudaprof.sessions.snapshots.jobs import job_in_folder, job_of_session, standing_session
from cudaprof.sessions.snapshots.taking import Length, take_snapshot
from cudaprof.system.progress import Progress
from cudaprof.system.remote.outputs import output_path


def snapshot(
    project: str | os.PathLike[str] = "cudaprof.cpj",
    *,
    seconds: float | None = None,
    steps: int | None = None,
    session: str | None = None,
    job: str | None = None,
    folder: str | os.PathLike[str] | None = None,
) -> Profile:
    """Stores a session of the program that stands by in `project`, as `cudaprof snapshot` does, and returns it.

    `job` chooses among several by their sessions' names, and `folder` names one that runs under `cudaprof env`.
    """
    length = Length(seconds, steps)
    file = ProjectFile.named(output_path(project))
    progress = Progress()
    if folder is None:
        found = job_of_session(file, standing_session(read_recovered(file, progress), job), progress)
    else:
        source = Source.parse(folder)
        found = job_in_folder(source.path, source.host, progress)
    return Profile(open_run(file, take_snapshot(file, found, length, session, progress)))
