"""Finds the file that defines a kernel, and a header's unit: a .cu file that includes the header."""

import mmap
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from cudaprof.compiler.python_source import PYTHON_SUFFIXES, definition_of, is_python, written_name
from cudaprof.compiler.source_text import definition_pattern, without_comments
from cudaprof.system.progress import Progress
from cudaprof.trace.names import base_name

SOURCES = (".cu", ".cuh")
HEADERS = (".cuh", ".h", ".hpp", ".inl")
# A search ends after this many files and folders, since it may have begun in a whole home folder.
_MOST_ENTRIES = 30_000
_LARGEST_FILE_BYTES = 4 * 2**20
_LONGEST_PATH_BYTES = 512
_SKIPPED_NAMES = ("site-packages", "node_modules", "__pycache__", "CMakeFiles")
_PATH_END = re.compile(rb"\.cuh?(?=\0)")
_PATH = re.compile(rb"/[^\0-\x1f]+$")


def is_source(path: Path) -> bool:
    """Returns whether a file's name is that of a CUDA source or of a header."""
    return path.suffix.lower() in SOURCES + HEADERS


def is_editable(path: Path) -> bool:
    """Returns whether the editor opens a file of this name: a CUDA source, a header or a Python file."""
    return is_source(path) or is_python(path)


def mentions(program: Path | None, text: str) -> bool:
    """Returns whether a program's bytes have this text. An unreadable program gives False."""
    if not program:
        return False
    with suppress(OSError, ValueError), _contents(program) as data:
        return data.find(os.fsencode(text)) >= 0
    return False


def those_defining(kernel: str, files: Iterable[Path]) -> list[Path]:
    """Returns those of the files that define a kernel of this name."""
    return _matching(files, base_name(kernel), definition_pattern(kernel))


def files_defining(kernel: str, folders: Sequence[Path], program: Path | None, progress: Progress) -> list[Path]:
    """Returns the file that defines a kernel: among the sources that the program names, or else in the folders.

    Returns several files if the program does not tell which of them it was built from.
    """
    if named := those_defining(kernel, _sources_named_by(program)):
        return named
    nearby = list(_sources_under(folders, progress))
    candidates = those_defining(kernel, nearby) or _defining_by_macro(kernel, nearby)
    if len(candidates) <= 1:
        return candidates
    # Even without line information, a program has the names of nvcc's intermediate files.
    built_from = [file for file in candidates if mentions(program, f"_{file.stem}.cudafe")]
    return built_from or candidates


def python_files_defining(kernel: str, files: Iterable[Path]) -> list[Path]:
    """Returns those of some Python files that define a kernel of this name."""
    return [file for file, text in _texts_with(written_name(kernel), files) if definition_of(kernel, text)]


def python_files_under(folders: Sequence[Path], progress: Progress) -> Iterator[Path]:
    return _sources_under(folders, progress, PYTHON_SUFFIXES)


def unit_of(header: Path, folders: Sequence[Path], progress: Progress) -> Path:
    """Returns a source that includes the header, or else the header itself.

    Only in such a source are the header's templates instantiated.
    """
    return next(units_of(header, folders, progress), header)


def units_of(header: Path, folders: Sequence[Path], progress: Progress) -> Iterator[Path]:
    """Yields the sources nearby that include a header: first directly, then through one other header, and so on."""
    seen = {header}
    headers = [header]
    while headers:
        parents = [path.parent for path in headers]
        grandparents = [folder.parent for folder in parents]
        nearby = _sources_under([*parents, *folders, *grandparents], progress)
        unseen = [file for file in nearby if file not in seen]
        pattern = "|".join(_inclusion_pattern(path) for path in headers)

        sources = _matching([file for file in unseen if file.suffix == ".cu"], "include", pattern)
        yield from sources
        including = _matching([file for file in unseen if file.suffix != ".cu"], "include", pattern)
        headers = [file for file in including if file not in seen]
        seen.update(sources, headers)


@contextmanager
def _contents(program: Path) -> Iterator[mmap.mmap]:
    """Maps a program, which may be large. Raises `ValueError` for an empty file or a pipe."""
    if not program.is_file():
        raise ValueError(program)
    with program.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        yield data


def _sources_named_by(program: Path | None) -> list[Path]:
    """Returns the paths of a program's sources, which the program holds if built with -lineinfo or -g."""
    if not program:
        return []
    paths = set()
    with suppress(OSError, ValueError), _contents(program) as data:
        # A search for the endings is far quicker than one for whole paths.
        for end in [ending.end() for ending in _PATH_END.finditer(data)]:
            start = max(end - _LONGEST_PATH_BYTES, 0)
            if path := _PATH.search(data[start:end]):
                paths.add(Path(os.fsdecode(path[0])))
    return sorted(paths)


def _sources_under(
    folders: Iterable[Path], progress: Progress, suffixes: tuple[str, ...] = SOURCES + HEADERS
) -> Iterator[Path]:
    """Yields the files with these suffixes in the folders and below them, the shallowest first."""
    waiting = deque(folder.resolve() for folder in folders)
    seen = set()
    entry_count = 0
    while waiting and entry_count < _MOST_ENTRIES:
        progress.check()
        folder = waiting.popleft()
        if folder in seen:
            continue
        seen.add(folder)
        with suppress(OSError), os.scandir(folder) as entries:  # A folder may be closed to us.
            for entry in entries:
                entry_count += 1
                if entry.name.startswith(".") or entry.name in _SKIPPED_NAMES:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(Path(entry.path))
                elif entry.name.endswith(suffixes):
                    yield Path(entry.path)


def _matching(files: Iterable[Path], word: str, pattern: str) -> list[Path]:
    """Returns the files that match a pattern outside their comments, with links resolved.

    `word` is part of any match, and quickly rules most files out.
    """
    return [file for file, text in _texts_with(word, files) if re.search(pattern, without_comments(text))]


def _texts_with(word: str, files: Iterable[Path]) -> Iterator[tuple[Path, str]]:
    """Yields each file that has this word, with links resolved, and its text."""
    for file in dict.fromkeys(file.resolve() for file in files):
        with suppress(OSError):  # What cannot be read does not match.
            if file.is_file() and file.stat().st_size < _LARGEST_FILE_BYTES:
                text = file.read_text("utf-8", "replace")
                if word in text:
                    yield file, text


def _defining_by_macro(kernel: str, files: Iterable[Path]) -> list[Path]:
    """Returns the sources in which a line begins with a macro that is given the kernel's name."""
    name = base_name(kernel)
    sources = [file for file in files if file.suffix in SOURCES]
    return _matching(sources, name, rf"(?m)^[A-Z][A-Z_\d]+\([^;\n]*\b{re.escape(name)}\b")


def _inclusion_pattern(header: Path) -> str:
    """Returns a pattern for a directive that names the header by any ending of its path."""
    # For /a/b/x.h this nests to ((a/)?b/)?, which allows x.h, b/x.h and a/b/x.h.
    folders = ""
    for folder in header.absolute().parts[1:-1]:
        folders = f"(?:{folders}{re.escape(folder)}/)?"
    return rf'#\s*include\s*["<](?:\.*/)*{folders}{re.escape(header.name)}[">]'
