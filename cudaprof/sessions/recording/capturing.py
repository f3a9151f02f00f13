"""Captures a graphics frame into a project."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from cudaprof.collector.control import Control
from cudaprof.collector.settings import Settings
from cudaprof.errors import CudaprofError
from cudaprof.frames.launching import capture
from cudaprof.frames.reading import read_capture
from cudaprof.project.file import ProjectFile, new_session
from cudaprof.project.model import Outcome, Recorded
from cudaprof.sessions.importing import Planned, add_sessions
from cudaprof.system.progress import Progress
from cudaprof.trace.manifest import Manifest

MOST_OUTPUT_BYTES = 16 << 20


def capture_frame(
    file: ProjectFile, settings: Settings, name: str | None, control: Control, progress: Progress
) -> Recorded:
    """Runs the program until its frame is captured, and stores that as a new session.

    A capture that cannot be replayed or stored is left beside the project.
    """
    file.read_or_new().require_free_name(name)  # Before the program runs.
    settings = settings.in_absolute_folder()
    with TemporaryDirectory(prefix="cudaprof-") as scratch:
        log = Path(scratch, "output.log")
        path, frame = capture(settings, log, control, progress)
        session = new_session(f"{settings.subject}-frame{frame}", settings=file.portable(settings))

        def read(folder: Path, progress: Progress) -> Manifest:
            with log.open("rb") as output:
                file.log(session.id, Outcome(1)).write_bytes(output.read(MOST_OUTPUT_BYTES))
            return read_capture(path, folder, progress, "The capture")

        try:
            (stored,) = add_sessions(file, [Planned(session, read)], name, progress)
        except CudaprofError as error:
            if not file.path.parent.is_dir():
                raise
            kept = shutil.move(path, file.path.with_name(f"frame{frame}-{session.id}.rdc"))
            raise CudaprofError(f"{error} The capture is kept as {kept}.") from error
    return Recorded(stored, 0)
