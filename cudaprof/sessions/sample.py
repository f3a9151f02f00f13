"""The bundled project of real recordings, with the programs that were recorded."""

import shutil
from pathlib import Path

import platformdirs

from cudaprof.project.consent import Request
from cudaprof.project.file import ProjectFile
from cudaprof.resources import RESOURCES


def sample_project(folder: Path | None = None) -> ProjectFile:
    """Returns a copy of the sample, which can be recorded into. A copy that is already in `folder` is not changed."""
    bundled = ProjectFile(RESOURCES / "sample" / "sample.cpj")
    copy = ProjectFile.named((folder or platformdirs.user_data_path("cudaprof")) / bundled.path.name)
    is_new = not copy.path.exists()
    if is_new:
        programs = (*bundled.path.parent.glob("*.cu"), *bundled.path.parent.glob("*.py"))
        for source in (*programs, *bundled.data_folder.glob("*/**/*.*"), bundled.path):
            target = copy.path.parent / source.relative_to(bundled.path.parent)
            target.parent.mkdir(parents=True, exist_ok=True)
            if not target.exists():
                shutil.copyfile(source, target)
    # Consent to run the programs is given only for our own copy. A sample.cpj that was already in a folder of the
    # user's choice may be anybody's, and so may its programs.
    if is_new or folder is None:
        for session in bundled.read().sessions:
            assert session.settings
            Request(copy.placed(session.settings)).agree()
    return copy
