"""Puts the hosts of a freshly stored run on one clock, by a *shift* that is added to each process's times.

The shifts come from collectives, such as an all-reduce, which the ranks end together. A collective's *communicator*
tells which ranks took part.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cudaprof.analysis.ranks.clocks import tied_clocks
from cudaprof.errors import CudaprofError
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Project, Session
from cudaprof.system.progress import Progress
from cudaprof.trace.manifest import Manifest, StoredProcess
from cudaprof.trace.trace import Trace
from cudaprof.trace.writer import read_parquet


def aligned(folder: Path, manifest: Manifest, progress: Progress) -> Manifest:
    """Returns the manifest with the shift that puts each of its processes on the common clock."""
    return _shifted(manifest, _shifts(folder, manifest.processes, progress))


def align_stored(file: ProjectFile, session: Session, run: int) -> Session:
    """Stores the clocks' shifts once all ranks of the run are there, and returns the session as it then is.

    A failure is passed over, since the ranks view then says how far the clocks differ.
    """

    def with_shifts(project: Project, shifts: dict[str, int]) -> Project:
        current = project.session_by_id(session.id)
        for outcome in current.outcomes_of(run):
            current = current.with_outcome(replace(outcome, manifest=_shifted(outcome.manifest, shifts)))
        return project.with_session(current)

    if not session.has_stored_all_ranks(run):
        return session
    with suppress(OSError, CudaprofError):
        shifts = _shifts(file.run_folder(session.id, run), session.processes(run), Progress())
        if shifts:
            return file.change(lambda project: with_shifts(project, shifts)).session_by_id(session.id)
    return session


def trusted_shifts(folder: Path, processes: Sequence[StoredProcess]) -> list[StoredProcess]:
    """Returns the processes, with their shifts zeroed if those are from a cudaprof that stored no communicators."""
    if any(process.shift_ns for process in processes) and not _has_communicators(folder, processes):
        return [replace(process, shift_ns=0) for process in processes]
    return list(processes)


def _has_communicators(folder: Path, processes: Sequence[StoredProcess]) -> bool:
    for process in processes:
        if "kernels" in process.tables:
            # A damaged file is passed over here, since opening the trace will say what is wrong with it.
            with suppress(OSError, ValueError), read_parquet(process.path(folder, "kernels")) as kernels:
                if "communicator" in kernels.schema_arrow.names:
                    return True
    return False


def _shifted(manifest: Manifest, shifts: dict[str, int]) -> Manifest:
    processes = (replace(process, shift_ns=shifts.get(process.key, 0)) for process in manifest.processes)
    return replace(manifest, processes=tuple(processes))


def _shifts(folder: Path, processes: Sequence[StoredProcess], progress: Progress) -> dict[str, int]:
    """Returns the shift in nanoseconds of each process whose clock is off, by the process's key."""
    # Only sources with timestamps know communicators.
    if len(processes) < 2 or not _has_communicators(folder, processes):
        return {}
    progress.report("Aligning the clocks")
    trace = Trace(folder, [replace(process, shift_ns=0) for process in processes])
    stored = trace.stored_processes
    # A clock names its processes by their numbers in the trace, which index this list.
    process_ids = trace.query("SELECT process_id FROM processes ORDER BY process")["process_id"].to_pylist()
    shifts_ns = {}
    for group in tied_clocks(trace, progress):
        for clock, skew in group.skews.items():
            if skew.ahead_ns:
                for process in clock.processes:
                    shifts_ns[stored[process_ids[process]].key] = -skew.ahead_ns
    return shifts_ns
