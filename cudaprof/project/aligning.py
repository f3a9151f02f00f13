"""Puts the hosts of a freshly stored run on one clock."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from cudaprof.analysis.clocks import skews
from cudaprof.analysis.rank_times import StoredRank, members, read_rank
from cudaprof.errors import CudaprofError
from cudaprof.progress import Progress
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Project, Session
from cudaprof.trace.manifest import Manifest, StoredProcess
from cudaprof.workers import spread


def aligned(folder: Path, manifest: Manifest, progress: Progress) -> Manifest:
    return _shifted(manifest, _shifts(folder, manifest.processes, progress))


def align_stored(file: ProjectFile, session: Session, run: int) -> Session:
    """Of many ranks, the last does it. If that fails, the ranks view says how far the clocks differ."""

    def shift(project: Project) -> Project:
        current = project.session_by_id(session.id)
        outcomes = (replace(o, manifest=_shifted(o.manifest, shifts)) if o.run == run else o for o in current.outcomes)
        return project.with_session(replace(current, outcomes=tuple(outcomes)))

    with suppress(OSError, CudaprofError):
        is_whole = sum(not outcome.pending for outcome in session.outcomes_of(run)) == session.ranks
        if is_whole and (shifts := _shifts(file.run_folder(session.id, run), session.processes(run), Progress())):
            return file.change(shift).session_by_id(session.id)
    return session


def _shifted(manifest: Manifest, shifts: dict[str, int]) -> Manifest:
    return replace(manifest, processes=tuple(replace(p, shift_ns=shifts.get(p.key, 0)) for p in manifest.processes))


def _shifts(folder: Path, processes: Sequence[StoredProcess], progress: Progress) -> dict[str, int]:
    if len(processes) < 2:
        return {}
    rows = [pq.ParquetFile(process.path(folder, "processes")).read().to_pylist()[0] for process in processes]
    stored = {row["process_id"]: (process, row["origin_ns"]) for process, row in zip(processes, rows, strict=True)}
    everyone = members(pa.Table.from_pylist(sorted(rows, key=lambda row: (row["rank"] is None, row["rank"]))))
    if len({member.clock for member in everyone}) < 2 or not all(row["has_clock"] for row in rows):
        return {}
    ranks = [StoredRank(folder.absolute(), [stored[key] for key in member.process_ids]) for member in everyone]
    times = spread(read_rank, ranks, sum(rank.size_bytes for rank in ranks), "Aligning the clocks", progress)
    found = skews((member, own) for member, own in zip(everyone, times, strict=True) if own)
    return {
        stored[key][0].key: skew.correction_ns
        for member in everyone
        if (skew := found.get(member.clock)) and skew.correction_ns
        for key in member.process_ids
    }
