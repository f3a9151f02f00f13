"""Projects made from an H200's spools of the stall pass, cut down to a few launches and without libraries' kernels.

`stalls` and `kernels` are CUDA programs, and `bare` is `kernels` without -lineinfo. `slow` is an autotuned Triton
kernel whose line 10 loads a transposed tensor, and `fixed` is the same kernel with a contiguous one.
A name such as `slow+fixed` gives a project with both sessions.
"""

import json
import os
import tarfile
from pathlib import Path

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
            for program in name.split("+"):
                _add_session(ProjectFile.named(path), program)
    return path


def written_source(name):
    """Writes a source file as it was recorded, such as "autotuned.py", into the working folder. Returns its path."""
    with tarfile.open(FIXTURES / "stalls.tar.xz") as archive:
        lines = json.load(archive.extractfile("sources.json"))[f"/src/app/{name}"]
    Path(name).write_text("\n".join(lines))
    os.utime(name, (10**9, 10**9))  # Long before the recording.
    return Path(name).resolve()


def _add_session(file, program):
    session = new_session(program, settings=Settings(program, counting=Counting(("stalls",))))
    for run, spool_name in ((1, f"{program}-timed.spool"), (STALLS.run, f"{program}-stalls.spool")):
        session = _stored(file, session, run, spool_name)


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
