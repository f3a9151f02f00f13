"""The spool folder that programs wrote by the variables of `cudaprof env`, with no recorder beside them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from cudaprof.errors import CudaprofError
from cudaprof.progress import Progress
from cudaprof.readers.spool import read_launched
from cudaprof.readers.spool_header import SELECTION_FILE, SPOOL_FOLDER, read_header
from cudaprof.trace.cutting import cut
from cudaprof.trace.launcher import Rank
from cudaprof.trace.manifest import Manifest, Problem
from cudaprof.trace.selection import Selection


def spools_in(folder: Path) -> list[Path] | None:
    """None if it is no spool folder, and holds none."""
    for each in (folder, folder / SPOOL_FOLDER):
        if (spools := sorted(each.glob("*.spool"))) or (each / SELECTION_FILE).exists():
            return spools
    return None


def read_spool_folder(source: Path, spools: Sequence[Path], folder: Path, progress: Progress) -> Manifest:
    if not spools:
        raise CudaprofError(
            f"Nothing was recorded into {source}. Check that the program used CUDA, that it had the variables of "
            "`cudaprof env`, and that it could write to the folder that CUDAPROF_SPOOL names."
        )
    origin_ns = min((header.start_ns for header in map(read_header, spools) if header), default=0)
    manifest, ranks = read_launched(spools, folder, origin_ns, None, progress)
    problems = [*map(_unwatched, manifest.problems), *_problems([rank for rank in ranks if rank])]
    if str(selection := _selection(spools[0].with_name(SELECTION_FILE))):
        problems.append(Problem("selected", f"It was recorded only {selection}."))
        for done, process in enumerate(manifest.processes):
            progress.report("Cutting out the selection", done / len(manifest.processes))
            cut(folder, process, selection, origin_ns)
    return replace(manifest, problems=tuple(problems), tool="cupti")


def _unwatched(problem: Problem) -> Problem:
    """No recorder saw the processes end."""
    if problem.code != "cut_short":
        return problem
    return replace(problem, message=f"If the job still runs, import it again afterwards. Otherwise: {problem.message}")


def _selection(path: Path) -> Selection:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Selection) if path.exists() else Selection()
    except msgspec.DecodeError as error:
        raise CudaprofError(f"{path} is damaged: {error}. Remove it to keep all that was recorded.") from error


def _problems(ranks: list[Rank]) -> Iterator[Problem]:
    """One launcher may start another on each host, so jobs with different ranks count as one."""
    if (jobs := max(Counter(number for _, number in {(r.job, r.number) for r in ranks}).values(), default=0)) > 1:
        yield Problem("several_jobs", f"The folder holds {jobs} jobs, which became one session. Give each its own.")
    size = max((rank.size for rank in ranks), default=0)
    if (missing := size - len({rank.number for rank in ranks})) > 0:
        yield Problem("missing_ranks", f"{missing} of its {size} ranks did not record into this folder.", True)
