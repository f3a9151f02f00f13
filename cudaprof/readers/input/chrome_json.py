"""Parses a Chrome trace piece by piece, so that memory use does not grow with the file.

    {"schemaVersion": 1, "traceEvents": [ {"ph": "X", ...}, {"ph": "X", ...} ], "traceName": "..."}

The head is the text up to and including the bracket that opens the events. The tail follows the closing bracket.
A trace may also be the bare list.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO, TypeVar

import msgspec

from cudaprof.errors import CudaprofError
from cudaprof.readers.input.chrome_events import Event
from cudaprof.readers.input.json_mending import mended
from cudaprof.readers.input.limits import MOST_JSON_VALUE_BYTES
from cudaprof.readers.input.text_file import TextFile
from cudaprof.results.units import size
from cudaprof.system.progress import Progress
from cudaprof.text.log_lines import split_prefix

T = TypeVar("T")

# A larger piece's events do not fit into the processor's cache, and a smaller one takes more calls of Arrow.
PIECE_BYTES = 2 << 20
# This much of the first line is searched for a prefix, such as the timestamp of a CI log.
_LONGEST_PREFIX = 1024
# At most this many places are tried for cutting a text between two events, before more of the file is read.
_MOST_TRIES = 64
_EVENTS_BEGIN = re.compile(rb'\A\s*\[|"traceEvents"\s*:\s*\[')
_BETWEEN_OBJECTS = re.compile(rb"\}\s*,\s*(?=\{)")
_ERROR_POSITION = re.compile(r"\(byte (\d+)\)")
_DECODER = msgspec.json.Decoder(list[Event])


@dataclass(frozen=True)
class _ListEnd:
    """Says that the list of events is closed within a text, and how many bytes follow its bracket."""

    bytes_after: int


class ChromeJson:
    """A trace file. Once `events` is exhausted, `is_cut` is known and `rest` may be called."""

    def __init__(self, path: Path, progress: Progress) -> None:
        self.is_cut = False
        self._path = path
        self._progress = progress
        self._head = b""
        self._tail = b""
        self._parsed_bytes = 0
        self._has_prefixes = False

    def events(self) -> Iterator[list[Event]]:
        """Gives the events, a piece of the file at a time. Each list is emptied once the next is asked for."""
        source = TextFile(self._path, self._progress)
        with source.open() as (file, _):
            text = self._read_head(file)
            while more := self._read_more(file, text):
                events, text = self._whole_events(text + more)
                yield events
                events.clear()  # The next events then reuse this memory, which the processor still has in its cache.
        yield self._last_events(text)
        self.is_cut |= source.is_cut

    def rest(self, kind: type[T]) -> T:
        """Returns the trace's other keys, from its head and its tail, decoded as `kind`."""
        text = b"{}"
        if not self._is_bare_list:
            text = self._head + b"]" + (self._tail or b"}")
        try:
            return msgspec.json.decode(mended(text), type=kind, strict=False)
        except msgspec.ValidationError as error:
            raise self.damaged(error) from error
        except (msgspec.DecodeError, RecursionError) as error:
            if not self._tail or "truncated" not in str(error):
                raise self.damaged(error) from error
        # The file is cut after its events, so the head alone is decoded.
        self._tail = b""
        self.is_cut = True
        return self.rest(kind)

    def damaged(self, error: Exception) -> CudaprofError:
        """Words an error of decoding for the user, with its place in the whole file."""
        if isinstance(error, RecursionError):
            return CudaprofError(f"{self._path} nests its JSON about a thousand levels deep or more, as no trace does.")

        def place_in_file(position: re.Match[str]) -> str:
            return f"near byte {self._parsed_bytes + int(position[1]):,}"

        cause = _ERROR_POSITION.sub(place_in_file, str(error))
        return CudaprofError(f"{self._path} is damaged: {cause}. Export or copy it again.")

    @property
    def _is_bare_list(self) -> bool:
        return self._head.strip() == b"["

    def _read_head(self, file: TextIO) -> bytes:
        """Reads up to the first event, and returns the text that was read beyond the head."""
        first_line = file.readline(_LONGEST_PREFIX).removeprefix("\ufeff")
        _, printed = split_prefix(first_line)
        self._has_prefixes = printed != first_line
        text = printed.encode()
        begin = _EVENTS_BEGIN.search(text)
        while not begin:
            more = self._read_more(file, text)
            if not more:
                raise CudaprofError(
                    f"{self._path} is JSON without traceEvents, so no trace, or it is cut short before them."
                )
            text += more
            begin = _EVENTS_BEGIN.search(text)
        self._head = text[: begin.end()]
        self._parsed_bytes = begin.end()
        return text[begin.end() :]

    def _read_more(self, file: TextIO, unparsed: bytes) -> bytes:
        """Reads at least as much as is still unparsed, so that a huge event takes few rounds."""
        if len(unparsed) > MOST_JSON_VALUE_BYTES:
            raise CudaprofError(f"{self._path} has over {size(MOST_JSON_VALUE_BYTES)} of JSON on end that is no event.")
        text = file.read(max(PIECE_BYTES, len(unparsed)))
        if self._has_prefixes:
            text += file.readline(MOST_JSON_VALUE_BYTES)
            text = "\n".join(split_prefix(line)[1] for line in text.split("\n"))
        return text.encode()

    def _decode(self, text: bytes, may_mend: bool = True) -> list[Event] | _ListEnd | None:
        """Returns the events that make up the text, or where their list ends within it.

        Returns None if the text stops inside an event. Invalid JSON is tried once more, after `mended` repairs it.
        """
        listed = b"".join((b"[", text, b"]"))
        try:
            return _DECODER.decode(listed)
        except (msgspec.ValidationError, RecursionError) as error:
            raise self.damaged(error) from error
        except msgspec.DecodeError as error:
            message = str(error)
            position = _ERROR_POSITION.search(message)
            fault_at = int(position[1]) if position else len(listed)
            last_of_text = len(listed) - 2  # The index before the bracket that was added above.
            # Either of these faults means that the text has the list's own closing bracket.
            if "trailing characters" in message:
                return _ListEnd(last_of_text - listed.rindex(b"]", 0, fault_at - 1))
            if "trailing comma in array" in message and fault_at <= last_of_text:
                return _ListEnd(last_of_text - listed.index(b"]", fault_at - 1))
            if fault_at >= last_of_text:  # All was well until the text ran out.
                return None
            if not may_mend:
                raise self.damaged(error) from error
        return self._decode(mended(text), may_mend=False)

    def _whole_events(self, text: bytes) -> tuple[list[Event], bytes]:
        """Returns the whole events at the start of the text, and the text that is left.

        A `},{` may also lie inside an event. It is a gap between events only if the text before it parses.
        """
        end = len(text)
        for _ in range(_MOST_TRIES):
            between = _last_gap(text, end)
            if not between:
                break
            end = between.start()
            decoded = self._decode(text[: end + 1])
            if isinstance(decoded, _ListEnd):  # The place is in the tail, so this is left to `_last_events`.
                break
            if decoded is not None:
                self._parsed_bytes += between.end()
                return decoded, text[between.end() :]
        return [], text

    def _last_events(self, text: bytes) -> list[Event]:
        """Returns the events in the file's last text, and sets the tail and `is_cut`."""
        text = mended(text)
        decoded = self._decode(text)
        if isinstance(decoded, _ListEnd):
            tail_start = len(text) - decoded.bytes_after
            self._tail = text[tail_start:].strip()
            text = text[: tail_start - 1]
            self.is_cut = not self._tail and not self._is_bare_list
        else:
            self.is_cut = True
        decoded = self._decode(text.rstrip().removesuffix(b","))
        if isinstance(decoded, list):
            return decoded
        events, _ = self._whole_events(text)  # The last event is cut.
        return events


def _last_gap(text: bytes, end: int) -> re.Match[bytes] | None:
    """Finds the last place before `end` at which one object closes and another opens."""
    while True:
        end = text.rfind(b"}", 0, end)
        if end < 0:
            return None
        if between := _BETWEEN_OBJECTS.match(text, end):
            return between
