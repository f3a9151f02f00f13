"""A *digest* is the overview and summary of a large run. With it stored, both are shown without reading the tables."""

import json
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import duckdb

from cudaprof.analysis.summary import overview, totals
from cudaprof.analysis.summary import tables as summary
from cudaprof.errors import CudaprofError
from cudaprof.project.aligning import trusted_shifts
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Session
from cudaprof.project.stored_results import StoredResults
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress
from cudaprof.system.threads import allowed_cores
from cudaprof.trace.schema import PROCESSES
from cudaprof.trace.trace import Trace

# Raise this when the overview's results change, so that stored digests are ignored.
VERSION = 2
# Raise this when the timeline is laid out or sketched otherwise.
RESULTS_VERSION = 1
# A run counts as large if its tables take at least this many bytes.
LEAST_BYTES = 8 << 20
# Either of the digest and the sketches keeps fewer cores than this busy.
_CORES_FOR_BOTH = 4


def write_digest(file: ProjectFile, session: Session, run: int) -> None:
    """Stores a large run's digest once all its ranks are there. If that fails, the run only opens more slowly."""
    with suppress(OSError, CudaprofError):
        if _is_large_and_complete(file, session, run):
            trace = _trace_of(file, session, run)
            # The summary gets a thread of its own, since working out the overview leaves a core idle.
            with ThreadPoolExecutor(1, "cudaprof-digest") as pool:
                summed = pool.submit(summary.digest, trace, Progress())
                figures = totals.digest(trace, Progress()) | overview.digest(trace, Progress()) | summed.result()
            digest = {"of": _subject(file, session, run), "checksum": _checksum(figures), "figures": figures}
            file.digest(session.id, run).write_text(json.dumps(digest))


def read_digest(file: ProjectFile, session: Session, run: int, trace: Trace) -> None:
    """Gives the trace its stored figures. A digest that is damaged, or was made from other tables, is passed over."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        digest = json.loads(file.digest(session.id, run).read_bytes())
        figures = digest["figures"]
        if digest["of"] == _subject(file, session, run) and digest["checksum"] == _checksum(figures):
            totals.adopt_digest(trace, figures)
            overview.adopt_digest(trace, figures)
            summary.adopt_digest(trace, figures)


def result_store(file: ProjectFile, session: Session, run: int, trace: Trace) -> StoredResults:
    """Returns the place for a run's further results. Those hold hashes, which another DuckDB may work out otherwise."""
    offsets_ns = [offset_ns for _, offset_ns in trace.files_of(PROCESSES.name)]
    stamp = _checksum([RESULTS_VERSION, duckdb.__version__, offsets_ns, _subject(file, session, run)])
    return StoredResults(file.stored_results(session.id, run), str(stamp).encode(), file.access)


def write_sketches(file: ProjectFile, session: Session, run: int, progress: Progress) -> None:
    """Stores the sketches of a large run's timeline. If that fails, they are made when the timeline is first opened."""
    with suppress(OSError, CudaprofError):
        if _is_large_and_complete(file, session, run):
            from cudaprof.analysis.timeline.timeline import load_timeline

            trace = _trace_of(file, session, run)
            trace.store = result_store(file, session, run, trace)
            load_timeline(trace, NameStyle.FULL, progress)


def write_digest_and_sketches(file: ProjectFile, session: Session, run: int, afterwork: ExitStack | None) -> None:
    """Does both, at the same time if there are cores for that. The sketches may go on until `afterwork` is closed."""
    if allowed_cores() < _CORES_FOR_BOTH or not _is_large_and_complete(file, session, run):
        write_digest(file, session, run)
        write_sketches(file, session, run, Progress())
        return
    with ExitStack() as until_return:
        (afterwork or until_return).enter_context(_sketching(file, session, run))
        write_digest(file, session, run)


@contextmanager
def _sketching(file: ProjectFile, session: Session, run: int) -> Iterator[None]:
    progress = Progress()
    with ThreadPoolExecutor(1, "cudaprof-sketches") as pool:
        sketched = pool.submit(write_sketches, file, session, run, progress)
        try:
            yield
            sketched.result()
        finally:
            progress.cancel()  # After Ctrl+C, nobody is to wait for them.


def _is_large_and_complete(file: ProjectFile, session: Session, run: int) -> bool:
    try:
        return session.has_stored_all_ranks(run) and sum(_sizes(file, session, run)) >= LEAST_BYTES
    except OSError:  # The session was deleted meanwhile.
        return False


def _trace_of(file: ProjectFile, session: Session, run: int) -> Trace:
    folder = file.run_folder(session.id, run)
    return Trace(folder, trusted_shifts(folder, session.processes(run)))


def _sizes(file: ProjectFile, session: Session, run: int) -> list[int]:
    folder = file.run_folder(session.id, run)
    paths = [process.path(folder, table) for process in session.processes(run) for table in process.tables]
    return [path.stat().st_size for path in paths]


def _subject(file: ProjectFile, session: Session, run: int) -> list[object]:
    """Lists all that the figures depend on. A digest stores this list as "of", and is stale if the list changes."""
    processes = session.processes(run)
    checksums = [process.checksum(table) for process in processes for table in process.tables]
    return [VERSION, _sizes(file, session, run), checksums, [process.shift_ns for process in processes]]


def _checksum(figures: object) -> int:
    return zlib.crc32(json.dumps(figures).encode())
