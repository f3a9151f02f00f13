"""The time of each line of one file, and the text to show beside it."""

import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from cudaprof.analysis.code.charges import charges_of
from cudaprof.analysis.code.rows import COSTS, CodeTable, Row, code_table
from cudaprof.analysis.code.stacks import stacks_of
from cudaprof.errors import CudaprofError
from cudaprof.results import columns as c
from cudaprof.results.shortening import short_paths
from cudaprof.results.table import Order
from cudaprof.system.progress import Progress
from cudaprof.text.decoding import decoded_line
from cudaprof.trace.needs import Need, UnmetNeed
from cudaprof.trace.trace import Trace

_LARGEST_SOURCE_BYTES = 1 << 22


@dataclass(frozen=True)
class SourceText:
    """The lines of a file by their numbers. It is for the screen alone: exports hold only the lines that were kept."""

    lines: dict[int, str]
    # Whether these are all lines of the file on disk, and not just those that the session kept.
    is_whole: bool


def source_files(trace: Trace, progress: Progress) -> list[str]:
    """Returns the user's files that caused work or waits, those with most GPU time of their own first."""
    charges = charges_of(trace, progress)
    # A file that only calls others is listed too, with no time of its own.
    own_ns: dict[str, int] = {}
    for origin, gpu_ns in zip(charges.origins, charges.gpu_ns, strict=True):
        for frame in origin.own_frames:
            if frame.file is not None:
                own_ns.setdefault(frame.file, 0)
        if origin.site.user_file in own_ns:
            own_ns[origin.site.user_file] += gpu_ns
    return sorted(own_ns, key=lambda file: (-own_ns[file], file))


def file_called(trace: Trace, name: str, progress: Progress) -> str:
    """Returns the file in the session's stacks whose path is `name` or ends in it. The user's files go first."""
    if Need.STACKS not in trace.offers:
        raise UnmetNeed(trace, Need.STACKS)
    with_lines = "file IS NOT NULL AND line IS NOT NULL"
    all_files = trace.query(f"SELECT DISTINCT file FROM stacks WHERE {with_lines} ORDER BY file", progress)
    if not len(all_files):
        raise CudaprofError("This session's stacks have no line numbers. PyTorch's traces tell only functions.")
    users_files = source_files(trace.whole, progress)
    if file := _only_match(name, users_files) or _only_match(name, all_files["file"].to_pylist()):
        return file
    known = ", ".join(short_paths(users_files).values()) or "none of yours"
    raise CudaprofError(f'No stack passes through a file "{name}". The session has: {known}.')


def _only_match(name: str, files: list[str]) -> str | None:
    """Returns the path that is `name` or ends in it, or None. It is an error if several end in it."""
    if name in files:
        return name
    matching = [file for file in files if file.endswith(f"/{os.path.normpath(name)}")]
    if len(matching) > 1:
        raise CudaprofError(f'Several files are called "{name}": {", ".join(matching)}.')
    return matching[0] if matching else None


def margin_table(trace: Trace, file: str, progress: Progress) -> CodeTable:
    """Returns a row for each line of the file that some stack passes through, in the file's order.

    A row's costs are those of `line_table`. A further column adds the kernel time of the functions that it calls.
    """
    charges = charges_of(trace, progress)
    rows: dict[int, Row] = defaultdict(lambda: Row({}))
    for charge, origin in enumerate(charges.origins):
        for line in {frame.line for frame in origin.frames if frame.file == file and frame.line is not None}:
            rows[line].inclusive_members.append(charge)
        if origin.site.user_file == file and origin.site.user_line is not None:
            rows[origin.site.user_line].members.append(charge)
    for line, row in rows.items():
        row.values = {c.LINE: line, c.SOURCE_TEXT: charges.stacks.text(file, line)}
    columns = (c.LINE, c.INCLUSIVE_TIME, *COSTS, c.SOURCE_TEXT)
    return code_table(charges, list(rows.values()), columns, Order(c.LINE.key))


def source_text(trace: Trace, file: str, progress: Progress) -> SourceText:
    """Returns the file on disk if it agrees with every line that the session kept of it, and else those lines.

    A file that is not at its path is sought beside the project, in case the two were moved together.
    A session can name any path. So a file of which it kept no text is not even opened.
    """
    kept = stacks_of(trace, progress).kept_lines(file)
    if any(text.strip() for text in kept.values()):
        project_folder = trace.folder.parent.parent.parent  # A run lies in PROJECT.data/SESSION/RUN.
        for path in (Path(file), project_folder / Path(file).name):
            on_disk = _lines_on_disk(path)
            if all(line in on_disk and on_disk[line].strip() == text.strip() for line, text in kept.items()):
                return SourceText(on_disk, is_whole=True)
    return SourceText(dict(sorted(kept.items())), is_whole=False)


def _lines_on_disk(path: Path) -> dict[int, str]:
    """Returns no lines unless the path is a plain file of a source's size."""
    try:
        if not path.is_file() or not 0 < path.stat().st_size <= _LARGEST_SOURCE_BYTES:
            return {}
        # Each line is decoded as those that the session kept were, so that they can be compared.
        return dict(enumerate(map(decoded_line, path.read_bytes().splitlines()), start=1))
    except (OSError, ValueError):
        return {}
