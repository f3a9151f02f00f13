"""Tells a file's format by its content. A sign, such as magic bytes or a pattern, is what a format is known by."""

import io
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TextIO, TypeVar

from cudaprof.errors import CudaprofError
from cudaprof.readers.declaration import Format, JsonSign, Magic, NearMiss, PickleKey, Sign, SqliteTable, TextSign
from cudaprof.readers.input.byte_stream import ByteStream
from cudaprof.readers.input.limits import MOST_BYTES_BEFORE_HEADER
from cudaprof.readers.input.sqlite_file import open_sqlite
from cudaprof.readers.input.text_file import TextFile
from cudaprof.readers.spool.header import MAGIC as SPOOL_MAGIC
from cudaprof.system.progress import Progress
from cudaprof.text.log_lines import split_prefix

S = TypeVar("S", bound=Sign)

_ADVICE = "`cudaprof manual` lists the formats that it reads."
_UNKNOWN = "in a format that cudaprof does not know"
_SQLITE_MAGIC = "SQLite format 3"
# From protocol 2 on, a pickle begins with its protocol's number.
_PICKLE_START = re.compile(rb"\x80[\x02-\x05]")
_JSON_START = re.compile(r'\s*(\[\s*[{\]]|\{\s*["}]|[\[{]\s*$)')
# In a pattern, the case of an escape such as \S, or of (?P<name>), is part of its meaning.
_SYNTAX_OR_CHARACTER = re.compile(r"(?P<syntax>\\.|\(\?P)|.")
_START_BYTES = 512
_START_CHARACTERS = 4096
_PIECE_CHARACTERS = 1 << 20
# Pieces overlap, so that a sign is not missed where one ends.
_OVERLAP_CHARACTERS = 1024
# A program may print a stray zero byte, but a file with more than this many near its start is no text.
_MOST_ZEROS = 4


class UnknownFormat(CudaprofError):
    """Raised for a file that may be no profile at all. In a folder, such a file is passed over."""


def recognise(path: Path, formats: Sequence[Format], progress: Progress) -> Format:
    """Returns the format of the file, or raises an error that says what else it seems to be."""
    with path.open("rb") as file:
        start = file.read(_START_BYTES)
    if start.startswith(_SQLITE_MAGIC.encode()):
        return _recognise_database(path, formats)
    for sign, format in _surest_first(formats, Magic):
        if start.startswith(sign.start):
            return format
    if start.startswith(SPOOL_MAGIC):
        raise CudaprofError(f"{path} is one process's part of a recording. Name its folder.")
    if b"<cpj" in start:
        raise UnknownFormat(f"{path} is a project. Open it under a name that ends in .cpj, or use `cudaprof copy`.")
    if start.startswith(b"version https://git-lfs"):
        raise CudaprofError(f"{path} is a Git LFS pointer, not the file itself. Run `git lfs pull`.")
    with io.BufferedReader(ByteStream(path, progress)) as unpacked:
        start = unpacked.read(_START_BYTES)
    if _PICKLE_START.match(start):
        return _recognise_pickle(path, start, formats)
    return _recognise_text(path, formats, progress)


def _surest_first(formats: Sequence[Format], sign_class: type[S]) -> list[tuple[S, Format]]:
    """Returns all signs of one class, each with its format."""
    signs = []
    for format in formats:
        signs += [(sign, format) for sign in format.signs if isinstance(sign, sign_class)]
    return sorted(signs, key=lambda pair: pair[0].certainty, reverse=True)


def _recognise_database(path: Path, formats: Sequence[Format]) -> Format:
    signs = _surest_first(formats, SqliteTable)
    with open_sqlite(path) as database:
        for sign, format in signs:
            if sign.name in database.tables:
                return format
    products = " or ".join(sign.written_by for sign, _ in signs)
    raise UnknownFormat(f"{path} is a SQLite database, but not one from {products}. {_ADVICE}")


def _recognise_pickle(path: Path, start: bytes, formats: Sequence[Format]) -> Format:
    for sign, format in _surest_first(formats, PickleKey):
        if sign.key.encode() in start:
            return format
    raise UnknownFormat(f"{path} is a pickle, but no memory snapshot of PyTorch's. {_ADVICE}")


def _recognise_text(path: Path, formats: Sequence[Format], progress: Progress) -> Format:
    with TextFile(path, progress).open() as (file, stream):
        text = file.read(_PIECE_CHARACTERS).removeprefix("\ufeff")
        if not text.strip():
            cause = "is cut short" if stream.is_cut else "is empty"
            raise UnknownFormat(f"{path} {cause}. The profiler that wrote it may have been interrupted.")
        is_json = _begins_like_json(text)
        # A Chrome trace has its events under traceEvents or in a bare list, and each has the key ph.
        if is_json and ('"traceEvents"' in text or '"ph"' in text):
            return _recognise_json(path, text, formats)
        if text.startswith(_SQLITE_MAGIC):
            raise CudaprofError(f"{path} is a packed database. Unpack it with gunzip.")
        if text.count("\0", 0, _START_CHARACTERS) > _MOST_ZEROS:
            raise UnknownFormat(f"{path} is {_UNKNOWN}. {_ADVICE}")
        try:
            return _search_text(path, text, file, formats)
        except UnknownFormat:
            if not is_json:
                raise
    # The file is JSON whose events may come later. An empty text fits only the format that takes any JSON.
    return _recognise_json(path, "", formats)


def _begins_like_json(text: str) -> bool:
    lines = text.lstrip("\n")[:_START_CHARACTERS].split("\n")
    printed = "\n".join(split_prefix(line)[1] for line in lines)
    return bool(_JSON_START.match(printed))


def _recognise_json(path: Path, text: str, formats: Sequence[Format]) -> Format:
    for sign, format in _surest_first(formats, JsonSign):
        if re.search(sign.pattern, text):
            return format
    raise UnknownFormat(f"{path} is {_UNKNOWN}. {_ADVICE}")


def _search_text(path: Path, text: str, rest: TextIO, formats: Sequence[Format]) -> Format:
    """Searches a piece at a time, beginning with `text`, since a program's output may come first."""
    description = _UNKNOWN
    for _ in range(MOST_BYTES_BEFORE_HEADER // _PIECE_CHARACTERS):
        lowered = text.lower().replace("\xa0", " ").encode()  # Text from a web page has no-break spaces.
        for sign, format in _surest_first(formats, TextSign):
            if _for_lowered_text(sign.pattern).search(lowered):
                return format
        for near_miss, _format in _surest_first(formats, NearMiss):  # Such a sign only makes the error more exact.
            if _for_lowered_text(near_miss.pattern).search(lowered):
                description = near_miss.description
                break
        more = rest.read(_PIECE_CHARACTERS)
        if not more:
            break
        text = text[-_OVERLAP_CHARACTERS:] + more
    raise UnknownFormat(f"{path} is {description}. {_ADVICE}")


@cache
def _for_lowered_text(pattern: str) -> re.Pattern[bytes]:
    """Puts a pattern into lower case, like the text. Searching with re.IGNORECASE would be slower."""
    lowered = _SYNTAX_OR_CHARACTER.sub(lambda part: part["syntax"] or part[0].lower(), pattern)
    return re.compile(lowered.encode())
