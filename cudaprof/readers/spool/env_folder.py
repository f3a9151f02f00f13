"""Reads a folder of spools, one for each process, that programs wrote under the variables of `cudaprof env`.

No recorder watched those programs. The selection is the part of a run that the user asked to keep.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import msgspec

from cudaprof.errors import CudaprofError
from cudaprof.readers.spool.header import SELECTION_FILE, SPOOL_FOLDER
from cudaprof.readers.spool.origin import Origin, read_origin
from cudaprof.readers.spool.ranks import count_ranks, rank_numbers
from cudaprof.readers.spool.reader import read_spools
from cudaprof.readers.spool.ring import has_stood_by, read_last_seconds
from cudaprof.readers.spool.runs import separate_runs
from cudaprof.system.progress import Progress
from cudaprof.trace.cutting import cut
from cudaprof.trace.manifest import Manifest, Problem
from cudaprof.trace.selection import Selection

_NS_PER_SECOND = 10**9


@dataclass(frozen=True)
class RecordedRun:
    """The processes of one run, the earliest first."""

    origins: Sequence[Origin]

    @property
    def started(self) -> datetime:
        return datetime.fromtimestamp(self.origins[0].start_ns // _NS_PER_SECOND).astimezone()

    def read(self, folder: Path, progress: Progress) -> Manifest:
        """Writes the run's tables into `folder`."""
        spools = [origin.path for origin in self.origins]
        origin_ns = self.origins[0].start_ns
        read = read_last_seconds if any(map(has_stood_by, spools)) else read_spools
        manifest = read(spools, folder, origin_ns, None, progress)
        problems = [*map(_reworded_for_live_job, manifest.problems), *self._missing_ranks()]
        selection = _read_selection(spools[0].with_name(SELECTION_FILE))
        if description := str(selection):
            problems.append(Problem("selected", f"It was recorded only {description}."))
            for done, process in enumerate(manifest.processes):
                progress.report("Cutting out the selection", done / len(manifest.processes))
                cut(folder, process, selection, origin_ns)
        return replace(manifest, problems=tuple(problems), tool="cupti")

    def _missing_ranks(self) -> Iterator[Problem]:
        size = max((origin.rank.size for origin in self.origins if origin.rank), default=0)
        missing = size - count_ranks(rank_numbers(self.origins, recorder_rank=None))
        if missing > 0:
            message = f"{missing} of its {size} ranks did not record into this folder."
            yield Problem("missing_ranks", message, incomplete=True)


def spools_in(folder: Path) -> list[Path] | None:
    """Lists the spools in a folder or in its spool folder. Returns None if neither has spools or a selection file."""
    for candidate in (folder, folder / SPOOL_FOLDER):
        spools = sorted(candidate.glob("*.spool"))
        if spools or (candidate / SELECTION_FILE).exists():
            return spools
    return None


def recorded_runs(source: Path, spools: Sequence[Path]) -> list[RecordedRun]:
    """Returns the runs that recorded into a folder, the oldest first. Each is to be a session."""
    if not spools:
        raise CudaprofError(
            f"Nothing was recorded into {source}. Check that the program used CUDA, that it had the variables of "
            "`cudaprof env`, and that it could write to the folder that CUDAPROF_SPOOL names."
        )
    runs = separate_runs([read_origin(path) for path in spools])
    return [RecordedRun(origins) for origins in runs]


def _reworded_for_live_job(problem: Problem) -> Problem:
    """Rewords a problem for a run whose end no recorder saw, and which may therefore still be going on."""
    if problem.code != "cut_short":
        return problem
    return replace(problem, message=f"If the job still runs, import it again afterwards. Otherwise: {problem.message}")


def _read_selection(path: Path) -> Selection:
    if not path.exists():
        return Selection()
    try:
        return msgspec.json.decode(path.read_bytes(), type=Selection)
    except msgspec.DecodeError as error:
        raise CudaprofError(f"{path} is damaged: {error}. Remove it to keep all that was recorded.") from error
