"""Reads what the processes of a job that stood by have left: the flight recorder's last seconds, or no events."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from cudaprof.readers.spool.binaries import Symbols, symbols_of
from cudaprof.readers.spool.header import read_header
from cudaprof.readers.spool.reader import read_spools
from cudaprof.readers.spool.records import SpoolFile
from cudaprof.readers.spool.segments import Joined, common_start_ns, join_all
from cudaprof.system.progress import Progress
from cudaprof.trace.cutting import cut_to_span
from cudaprof.trace.manifest import Manifest, Problem

STOOD_BY = Problem("stood_by", "The program stood by, so this session has no events. Its snapshots have them.")
# The times between which a spool's events are kept, by its own clock. None is no limit.
SpanOf = Callable[[Joined], tuple[int | None, int | None]]


def has_stood_by(spool: Path) -> bool:
    return _has_note(spool, "standby")


def read_last_seconds(
    spools: Sequence[Path], folder: Path, origin_ns: int, rank: int | None, progress: Progress
) -> Manifest:
    """Does what `read_spools` does, for processes that stood by."""
    segments: list[Path] = []
    for spool in spools:
        if _has_note(spool, "flight_recorder"):
            segments += spool.parent.glob(f"{spool.stem}.*.events")
    if not segments:
        manifest = read_spools(spools, folder, origin_ns, rank, progress)
        return replace(manifest, problems=(*manifest.problems, STOOD_BY))
    scratch = folder / "joined"
    try:
        joined = join_all([*spools, *segments], scratch, have_ended=True)
        symbols = symbols_of(spools, progress)
        return read_joined(
            joined, lambda spool: (common_start_ns(joined, spool), None), folder, origin_ns, rank, symbols, progress
        )
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def read_joined(
    joined: Sequence[Joined],
    span_of: SpanOf,
    folder: Path,
    origin_ns: int,
    rank: int | None,
    symbols: Symbols,
    progress: Progress,
) -> Manifest:
    """Writes the tables of joined spools into `folder`, each cut to its span."""
    manifest = read_spools([spool.path for spool in joined], folder, origin_ns, rank, progress, symbols=symbols)
    cut_joined(joined, span_of, folder, manifest, progress)
    return manifest


def cut_joined(joined: Sequence[Joined], span_of: SpanOf, folder: Path, manifest: Manifest, progress: Progress) -> None:
    for spool, process in zip(joined, manifest.processes, strict=True):
        progress.report("Cutting out the span")
        cut_to_span(folder, process, *span_of(spool))


def _has_note(spool: Path, key: str) -> bool:
    if not read_header(spool):
        return False
    with spool.open("rb") as file:
        return bool(SpoolFile(file).notes[key])
