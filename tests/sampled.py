"""Projects made from an H200's spools of the stall pass, cut down to a few launches and without libraries' kernels.

`stalls` and `kernels` are CUDA programs, and `bare` is `kernels` without -lineinfo. `slow` is an autotuned Triton
kernel whose line 10 loads a transposed tensor, and `fixed` is the same kernel with a contiguous one.
"""

import tarfile

from filelock import FileLock
from support import FIXTURES

from cudaprof.collector.counting import Counting
from cudaprof.collector.ending import Ending
from cudaprof.collector.passes import STALLS
from cudaprof.collector.settings import Settings
from cudaprof.collector.spool_folder import Journal
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Outcome
from cudaprof.readers.spool.header import read_header
from cudaprof.readers.spool.kernel_code import SOURCES_FILE
from cudaprof.sessions.recording.record import new_session
from cudaprof.sessions.recording.storing import store
from cudaprof.system.progress import Progress


def sampled_project(name, folder):
    """Returns the project's path. It is made only if the folder lacks it, so tests must not change it."""
    path = folder / f"{name}.cpj"
    with FileLock(folder / f"{name}.making"):
        if not path.exists():
            settings = Settings(name, counting=Counting(("stalls",)))
            session = new_session(name, settings=settings)
            for run, spool_name in ((1, f"{name}-timed.spool"), (STALLS.run, f"{name}-stalls.spool")):
                session = _stored(ProjectFile.named(path), session, run, spool_name)
    return path


def _stored(file, session, run, spool_name):
    outcome = Outcome(run, None, pending=True)
    session = session.with_outcome(outcome)
    folder = file.spool(session.id, outcome).path
    folder.mkdir(parents=True)
    with tarfile.open(FIXTURES / "stalls.tar.xz") as archive:
        (folder / spool_name).write_bytes(archive.extractfile(spool_name).read())
        (folder / SOURCES_FILE).write_bytes(archive.extractfile("sources.json").read())
    file.change(lambda project: project.with_session(session))
    journal = Journal(read_header(folder / spool_name).start_ns, "gpu", None, Ending(0, 10**9))
    return store(file, session, outcome, journal, Progress())
