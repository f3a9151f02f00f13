"""Reads a folder of another tool's files as one run."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from cudaprof.errors import CudaprofError
from cudaprof.readers.declaration import Format
from cudaprof.readers.destination import Destination
from cudaprof.readers.parts import merged, read_parts
from cudaprof.readers.recognising import UnknownFormat, recognise
from cudaprof.system.progress import Progress
from cudaprof.trace.manifest import Manifest

PROJECT_SUFFIXES = (".cpj", ".cvp")
_MOST_FILES_NAMED = 5

FilesByFormat = dict[Format, list[Path]]


def choose_files(
    folder: Path, paths: Sequence[Path], formats: Sequence[Format], to: Destination
) -> tuple[Format, list[Path]]:
    """Returns the one format that a folder's profiles have, and those profiles. Warns of other files."""
    files: FilesByFormat = {}
    passed_over = []
    for path in paths:
        try:
            files.setdefault(recognise(path, formats, to.progress), []).append(path)
        except UnknownFormat:
            passed_over.append(path.name)

    _drop_repeats(files)
    passed_over += _drop_job_output(files)
    # A twin repeats a profile's events in a form that is not read, so it needs no warning.
    twin_suffixes = tuple(format.twin_suffix for format in files if format.twin_suffix)
    passed_over = [name for name in passed_over if not name.endswith(twin_suffixes)]

    projects = [name for name in passed_over if name.lower().endswith(PROJECT_SUFFIXES)]
    if projects and all(format.belongs_to_projects for format in files):
        raise CudaprofError(f"{folder} is a folder with projects. Name one of them, such as {folder / projects[0]}.")
    _require_one_format(folder, files)
    if passed_over:
        names = ", ".join(passed_over[:_MOST_FILES_NAMED])
        if len(passed_over) > _MOST_FILES_NAMED:
            names += ", …"
        to.warn("other_files", f"Empty and unknown files were passed over: {names}.")
    return files.popitem()


def _drop_repeats(files: FilesByFormat) -> None:
    """Removes files that repeat others' events: reports that all have their exports, and a tool's own copy."""
    for format, paths in list(files.items()):
        if format.exported_as:
            exported = {path.stem for path in files.get(format.exported_as, ())}
            if all(path.stem in exported for path in paths):
                del files[format]
        elif format.copy_name and len(paths) > 1:
            files[format] = [path for path in paths if path.name != format.copy_name]


def _drop_job_output(files: FilesByFormat) -> list[str]:
    """Removes the logs that jobs printed, unless there are no other profiles. Returns the removed names."""
    if all(format.is_job_output for format in files):
        return []
    names = []
    for format in list(files):
        if format.is_job_output:
            names += [path.name for path in files.pop(format)]
    return names


def _require_one_format(folder: Path, files: FilesByFormat) -> None:
    if len(files) == 1:
        return
    content = "no profile"
    if files:
        first, second, *_ = (paths[0].name for paths in files.values())
        content = f"files of different kinds, such as {first} and {second}"
    raise CudaprofError(f"{folder} is a folder with {content}. Name one file, or a folder with the ranks of one run.")


@dataclass(frozen=True)
class _Membership:
    """The ranks in one file, and how many the whole job has. `job_size` is 0 if the file does not tell."""

    ranks: frozenset[int]
    job_size: int


def read_ranks(format: Format, paths: Sequence[Path], folder: Path, to: Destination) -> Manifest:
    """Reads a file for each rank into `folder`, and warns if they are not one whole job."""
    manifest, memberships = read_parts(partial(_read_rank, format), paths, folder, to.progress)
    ranks: set[int] = set()
    for membership in memberships:
        ranks |= membership.ranks
    job_size = max(membership.job_size for membership in memberships)
    if len(ranks) < len(paths):
        message = "Some files have the same rank, or none. If they are separate runs, open each by itself."
        to.warn("not_ranks", message)
    elif len(ranks) < job_size:
        to.warn("some_ranks", f"The folder holds only {len(ranks):,} of the job's {job_size:,} ranks.")
    return merged([manifest, to.manifest(format.tool)])


def _read_rank(
    format: Format, path: Path, number: int, folder: Path, progress: Progress
) -> tuple[Manifest, _Membership]:
    to = Destination(folder, progress, part=number)
    format.reader.read([path], to)
    ranks = frozenset(process.rank for process in to.processes if process.rank is not None)
    return to.manifest(format.tool), _Membership(ranks, to.job_size)
