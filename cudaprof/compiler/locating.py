"""Finds the file that defines a kernel, and the one that compiles a header."""

import mmap
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from cudaprof.compiler.text_file import without_comments
from cudaprof.system.progress import Progress
from cudaprof.trace.names import base_name

SOURCES = (".cu", ".cuh")
HEADERS = (".cuh", ".h", ".hpp", ".inl")
# The folder may be a whole home.
_MOST_ENTRIES = 30_000
_LARGEST_BYTES = 4 << 20
_PASSED_OVER = ("site-packages", "node_modules", "__pycache__", "CMakeFiles")
_BETWEEN_DECLARATIONS = re.compile(r"^\s*(#|$)|([;{}\\]|\*/)\s*$|^\s*(?!__)[A-Z_]+\(.*\)\s*$")
_PATH_END = re.compile(rb"\.cuh?\0")
_PATH = re.compile(rb"/[^\0-\x1f]+$")


def is_source(path: Path) -> bool:
    return path.suffix.lower() in SOURCES + HEADERS


@contextmanager
def _contents(program: Path) -> Iterator[mmap.mmap]:
    with program.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        yield data


def mentions(program: Path | None, text: str) -> bool:
    with suppress(OSError, ValueError):
        if program and program.is_file():
            with _contents(program) as data:
                return data.find(os.fsencode(text)) >= 0
    return False


def _named_by(program: Path | None) -> list[Path]:
    """A program built with -lineinfo or -g has the paths of its sources."""
    with suppress(OSError, ValueError):
        if program and program.is_file():
            with _contents(program) as data:
                ends = {data[max(end - 512, 0) : end - 1] for end in [m.end() for m in _PATH_END.finditer(data)]}
            return sorted(Path(os.fsdecode(match[0])) for text in ends if (match := _PATH.search(text)))
    return []


def _files(folders: Iterable[Path], progress: Progress) -> Iterator[Path]:
    """The shallowest first."""
    waiting, seen, entries = deque(folder.resolve() for folder in folders), set(), 0
    while waiting and entries < _MOST_ENTRIES:
        progress.check()
        if (folder := waiting.popleft()) in seen:
            continue
        seen.add(folder)
        with suppress(OSError), os.scandir(folder) as listed:
            for entry in listed:
                entries += 1
                if entry.name.startswith(".") or entry.name in _PASSED_OVER:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(Path(entry.path))
                elif entry.name.endswith(SOURCES + HEADERS):
                    yield Path(entry.path)


def _having(files: Iterable[Path], word: str, pattern: str) -> list[Path]:
    found = []
    for file in dict.fromkeys(file.resolve() for file in files):
        with suppress(OSError):
            if file.is_file() and file.stat().st_size < _LARGEST_BYTES:
                text = file.read_text("utf-8", "replace")
                found += [file] * bool(word in text and re.search(pattern, without_comments(text)))
    return found


def _definition(kernel: str) -> str:
    return rf"__global__[^;{{}}]*?\b{re.escape(base_name(kernel))}\s*\([^;{{}}]*\{{"


def line_of(kernel: str, text: str) -> int | None:
    """Of the first of that name. Only compiling tells overloads apart."""
    match = re.search(_definition(kernel), text := without_comments(text))
    return text.count("\n", 0, match.start()) + 1 if match else None


def first_line_of(lines: Sequence[str], line: int) -> int:
    """Where a declaration begins whose name is on that line."""
    while 1 < line <= len(lines) and not _BETWEEN_DECLARATIONS.search(without_comments(lines[line - 2])):
        line -= 1
    return line


def defining(kernel: str, files: Iterable[Path]) -> list[Path]:
    return _having(files, base_name(kernel), _definition(kernel))


def files_defining(kernel: str, folders: Sequence[Path], program: Path | None, progress: Progress) -> list[Path]:
    """Several, if neither the program's paths nor its files' names tell which it was built from."""
    if named := defining(kernel, _named_by(program)):
        return named
    files, name = list(_files(folders, progress)), base_name(kernel)
    by_macro = rf"(?m)^[A-Z][A-Z_\d]+\([^;\n]*\b{re.escape(name)}\b"
    found = _having(files, name, _definition(kernel)) or _having(
        (f for f in files if f.suffix in SOURCES), name, by_macro
    )
    return [file for file in found if len(found) > 1 and mentions(program, f"_{file.stem}.cudafe")] or found


def unit_of(header: Path, folders: Sequence[Path], progress: Progress) -> Path:
    """Returns a source that includes the header, since only there do its templates have instances, or else itself."""
    return next(units_of(header, folders, progress), header)


def units_of(header: Path, folders: Sequence[Path], progress: Progress) -> Iterator[Path]:
    """Gives the sources nearby that include the header: first directly, then through ever more other headers."""
    seen = {header}
    headers = [header]
    while headers:
        nearby = [*(path.parent for path in headers), *folders, *(path.parent.parent for path in headers)]
        files = [file for file in _files(nearby, progress) if file not in seen]
        pattern = "|".join(map(_inclusion, headers))
        sources = _having((file for file in files if file.suffix == ".cu"), "include", pattern)
        yield from sources
        including = _having((file for file in files if file.suffix != ".cu"), "include", pattern)
        headers = [file for file in including if file not in seen]
        seen.update(sources, headers)


def _inclusion(header: Path) -> str:
    """Returns a pattern for a directive that names the header by any ending of its path."""
    folders = ""
    for folder in header.absolute().parts[1:-1]:
        folders = f"(?:{folders}{re.escape(folder)}/)?"
    return rf'#\s*include\s*["<](?:\.*/)*{folders}{re.escape(header.name)}[">]'
