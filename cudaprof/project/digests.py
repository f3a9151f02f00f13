"""The overview and summary of a large run, stored beside its tables so that they need not be read for those."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from cudaprof.analysis import overview, summary
from cudaprof.errors import CudaprofError
from cudaprof.progress import Progress
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Session
from cudaprof.trace.trace import Trace

# Raise this when the overview's results change, so that stored ones are passed over.
VERSION = 1
LEAST_BYTES = 8 << 20


def _sizes(file: ProjectFile, session: Session, run: int) -> list[int]:
    folder = file.run_folder(session.id, run)
    return [p.path(folder, table).stat().st_size for p in session.processes(run) for table in p.tables]


def write_digest(file: ProjectFile, session: Session, run: int) -> None:
    """Of many ranks, the last does it. Without a digest a run only opens more slowly."""
    stored = sum(not outcome.pending for outcome in session.outcomes_of(run))
    with suppress(OSError, CudaprofError):
        if stored == session.ranks and sum(sizes := _sizes(file, session, run)) >= LEAST_BYTES:
            trace = Trace(file.run_folder(session.id, run), session.processes(run))
            with ThreadPoolExecutor(1, "cudaprof-digest") as pool:  # The overview leaves a core idle.
                summed = pool.submit(summary.digest, trace, Progress())
                found = overview.digest(trace, Progress()) | summed.result()
            file.digest(session.id, run).write_text(json.dumps({"of": [VERSION, sizes]} | found))


def read_digest(file: ProjectFile, session: Session, run: int, trace: Trace) -> None:
    with suppress(OSError, ValueError, LookupError, TypeError):
        known = json.loads(file.digest(session.id, run).read_bytes())
        if known["of"] == [VERSION, _sizes(file, session, run)]:
            overview.adopt_digest(trace, known)
            summary.adopt_digest(trace, known)
