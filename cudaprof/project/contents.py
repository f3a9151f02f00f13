"""Which files make up a session. Whatever checks, packs or mirrors a session goes by these lists."""

from pathlib import Path

from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Session, StoredFile


def needed_files(file: ProjectFile, session: Session) -> list[StoredFile]:
    """Lists the files without which the session is damaged. Raises at a link that leads out of the project."""
    needed = []
    for outcome in session.all_outcomes:
        needed += outcome.stored_files(file.run_folder(session.id, outcome.run))
    for stored in needed:
        file.confined(stored.path)
    return needed


def all_paths(file: ProjectFile, session: Session) -> list[Path]:
    """Lists the paths of the needed files, and of the logs and the stored results, which may be absent."""
    paths = [stored.path for stored in needed_files(file, session)]
    paths += [file.log(session.id, outcome) for outcome in session.all_outcomes]
    paths += [file.digest(session.id, run) for run in session.runs]
    paths += [file.stored_results(session.id, run) for run in session.runs]
    return paths
