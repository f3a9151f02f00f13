"""Imports other tools' files into a project."""

import shutil
from dataclasses import replace
from pathlib import Path

from cudaprof.errors import CudaprofError
from cudaprof.progress import Progress
from cudaprof.project.digests import write_digest
from cudaprof.project.file import ProjectFile, new_session, sync
from cudaprof.project.model import Outcome, Project, Session
from cudaprof.readers.formats import read_file
from cudaprof.trace.census import gpu_problems


def require_file(path: Path) -> None:
    if not path.is_file():
        raise CudaprofError(f"{path} is not a file." if path.exists() else f"{path} does not exist.")
    path.open("rb").close()


def import_file(file: ProjectFile, source: Path, name: str | None, progress: Progress) -> Session:
    """If this fails or is cancelled, the project is as it was."""
    require_file(source)
    session = new_session(file.read_or_new().new_name(name, source.stem), imported_from=source.name)
    folder = file.run_folder(session.id, 1)
    had_data = file.data_folder.exists()

    def add(project: Project) -> Project:
        return project.with_session(replace(session, name=project.new_name(name, source.stem)))

    try:
        try:
            folder.mkdir(parents=True)
            manifest = read_file(source, folder, progress)
            problems = (*manifest.problems, *gpu_problems(folder, manifest.processes))
            sync(folder.glob("*/*.parquet"))
        except OSError as error:
            raise file.write_error(error) from error
        session = session.with_outcome(Outcome(1, manifest=replace(manifest, problems=problems)))
        write_digest(file, session, 1)
        return file.change(add).session_by_id(session.id)
    except BaseException:
        if not file.names_session(session.id):
            shutil.rmtree(file.session_folder(session.id), ignore_errors=True)
        if not had_data and file.data_folder.is_dir() and not any(file.data_folder.iterdir()):
            file.data_folder.rmdir()
        raise
