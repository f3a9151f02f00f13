"""A spool that its process is still writing."""

from collections.abc import Iterator, Sequence
from typing import BinaryIO

from cudaprof.readers.spool.header import HEADER
from cudaprof.readers.spool.records import Chunk, RecordKind, SpoolFile


class GrowingSpool(SpoolFile):
    """Reads as if the file had only the chunks that `catch_up` has found, and that were not taken out since.

    The file must be unbuffered, since a buffer may hold what was read before it was written.
    """

    def __init__(self, file: BinaryIO, first_byte: int = HEADER.size) -> None:
        self._begin(file, first_byte, threads=1)

    def catch_up(self, most_bytes: int | None = None) -> None:
        """Finds the whole chunks that were written since the last call, or stops after about `most_bytes` of them."""
        self._find_chunks(most_bytes)
        for cached in ("names", "notes"):
            vars(self).pop(cached, None)

    def contents(self) -> Iterator[tuple[RecordKind, bytes]]:
        """Gives the kind and the content of each chunk, in the order of the file."""
        placed = sorted((chunk, kind) for kind, chunks in self._chunks.items() for chunk in chunks)
        return ((RecordKind(kind), self._read(*chunk)) for chunk, kind in placed)

    def take(self, kind: RecordKind) -> list[Chunk]:
        """Takes out the chunks of a kind."""
        return self._chunks.pop(kind, [])

    def put(self, kind: RecordKind, chunks: Sequence[Chunk]) -> None:
        """Makes these the chunks of their kind."""
        self._chunks[kind] = list(chunks)
