"""Parses a Chrome trace piece by piece, so that memory does not follow its size."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Generic, TextIO, TypeVar

import msgspec

from cudaprof.errors import CudaprofError
from cudaprof.readers.input.limits import MOST_JSON_VALUE_BYTES
from cudaprof.readers.input.text_file import TextFile
from cudaprof.results.units import size
from cudaprof.system.progress import Progress
from cudaprof.text.log_lines import split_prefix

E = TypeVar("E")
T = TypeVar("T")

PIECE_BYTES = 4 << 20
_LONGEST_PREFIX = 1024
_EVENTS_BEGIN = re.compile(rb'\A\s*\[|"traceEvents"\s*:\s*\[')
_BETWEEN_OBJECTS = re.compile(rb"\}\s*,\s*(?=\{)")
_POSITION = re.compile(r"\(byte (\d+)\)")
# Kineto writes a bandwidth of inf for a copy without length, and names with raw line breaks and backslashes.
_NOT_JSON = re.compile(rb'(\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})|(\\)|(?<=": )-?(?:inf(?:inity)?|nan)\b', re.IGNORECASE)
_CONTROLS_TO_SPACES = bytes.maketrans(bytes(range(32)), b" " * 32)
# It writes a name's quotation marks as they are. The first of them is not followed by what follows a string.
_NAME_WITH_QUOTES = re.compile(
    rb"""("name": ?")((?:[^"\\\n]|\\.)*+"(?!\s*(?:\}\s*[,\]}]|,\s*"[^"]*"\s*:))[^\n]{0,4096}?)(?=",\s*"pid":)"""
)
_QUOTE = re.compile(rb'(\\.)|"')
# Under some locales it writes fractions with a comma. In JSON, a key would follow that comma.
_DECIMAL_COMMA = re.compile(rb'("(?<!\\"): ?-?\d+),(?=\d+(?:e[+-]?\d+)?\s*(?:\}|,\s*"))')
_MOST_TRIES = 64


def _mended(text: bytes) -> bytes:
    text = _NAME_WITH_QUOTES.sub(_with_escaped_quotes, text)
    text = _DECIMAL_COMMA.sub(rb"\1.", text).translate(_CONTROLS_TO_SPACES)
    return _NOT_JSON.sub(lambda match: match[1] or (b"\\\\" if match[2] else b"null"), text)


def _with_escaped_quotes(name: re.Match[bytes]) -> bytes:
    return name[1] + _QUOTE.sub(lambda match: match[1] or b'\\"', name[2])


class ChromeJson(Generic[E]):
    """Once `events` is exhausted, `is_cut` and `rest` are known."""

    def __init__(self, path: Path, event: type[E], progress: Progress) -> None:
        self._path, self._progress = path, progress
        self._decoder: msgspec.json.Decoder[list[E]] = msgspec.json.Decoder(list[event])  # type: ignore[valid-type]
        self._head = self._tail = b""
        self._passed = 0
        self._has_prefixes = False
        self.is_cut = False

    def events(self) -> Iterator[list[E]]:
        source = TextFile(self._path, self._progress)
        with source.open() as (file, _):
            first_line = file.readline(_LONGEST_PREFIX).removeprefix("\ufeff")
            printed = split_prefix(first_line)[1]
            self._has_prefixes = printed != first_line
            text = printed.encode()
            while not (begin := _EVENTS_BEGIN.search(text)):
                if not (more := self._more(file, text)):
                    raise CudaprofError(
                        f"{self._path} is JSON without traceEvents, so no trace, or it is cut short before them."
                    )
                text += more
            self._head, text, self._passed = text[: begin.end()], text[begin.end() :], begin.end()
            while more := self._more(file, text):
                events, text = self._whole_events(text + more)
                yield events
        yield self._last_events(text)
        self.is_cut |= source.is_cut

    def rest(self, kind: type[T]) -> T:
        """What stands beside the events."""
        text = b"{}" if self._head.strip() == b"[" else self._head + b"]" + (self._tail or b"}")
        try:
            return msgspec.json.decode(_mended(text), type=kind, strict=False)
        except msgspec.ValidationError as error:
            raise self.damaged(error) from error
        except (msgspec.DecodeError, RecursionError) as error:
            if not self._tail or "truncated" not in str(error):
                raise self.damaged(error) from error
        self._tail, self.is_cut = b"", True
        return self.rest(kind)

    def damaged(self, error: Exception) -> CudaprofError:
        if isinstance(error, RecursionError):
            return CudaprofError(f"{self._path} nests its JSON about a thousand levels deep or more, as no trace does.")
        cause = _POSITION.sub(lambda match: f"near byte {self._passed + int(match[1]):,}", str(error))
        return CudaprofError(f"{self._path} is damaged: {cause}. Export or copy it again.")

    def _more(self, file: TextIO, held: bytes) -> bytes:
        if len(held) > MOST_JSON_VALUE_BYTES:
            raise CudaprofError(f"{self._path} has over {size(MOST_JSON_VALUE_BYTES)} of JSON on end that is no event.")
        text = file.read(max(PIECE_BYTES, len(held)))
        if self._has_prefixes:
            text += file.readline(MOST_JSON_VALUE_BYTES)
            text = "\n".join(split_prefix(line)[1] for line in text.split("\n"))
        return text.encode()

    def _decode(self, text: bytes) -> list[E] | int | None:
        """The events that make up `text`; or where their list is closed within it; or None if it stops inside one."""
        for attempt in (bytes, _mended):
            whole = b"".join((b"[", attempt(text), b"]"))
            try:
                return self._decoder.decode(whole)
            except (msgspec.ValidationError, RecursionError) as error:
                raise self.damaged(error) from error
            except msgspec.DecodeError as error:
                at = int(found[1]) if (found := _POSITION.search(str(error))) else len(whole)
                if "trailing characters" in str(error):
                    return len(whole) - 2 - whole.rindex(b"]", 0, at - 1)
                if "trailing comma in array" in str(error) and at < len(whole) - 1:
                    return len(whole) - 2 - whole.index(b"]", at - 1)
                if at >= len(whole) - 2:
                    return None
                if attempt is _mended:
                    raise self.damaged(error) from error
        return None

    def _whole_events(self, text: bytes) -> tuple[list[E], bytes]:
        """And what is left. A place that looks as if it lay between two events is one if all before it parses."""
        end = len(text)
        for _ in range(_MOST_TRIES):
            while (end := text.rfind(b"}", 0, end)) >= 0 and not (between := _BETWEEN_OBJECTS.match(text, end)):
                pass
            if end < 0 or isinstance(events := self._decode(text[: end + 1]), int):
                break
            if events is not None:
                assert between
                self._passed += between.end()
                return events, text[between.end() :]
        return [], text

    def _last_events(self, text: bytes) -> list[E]:
        text = _mended(text)
        if isinstance(after := self._decode(text), int):
            self._tail, text = text[len(text) - after :].strip(), text[: len(text) - after - 1]
            self.is_cut = not self._tail and self._head.strip() != b"["
        else:
            self.is_cut = True
        if isinstance(events := self._decode(text.rstrip().removesuffix(b",")), list):
            return events
        return self._whole_events(text)[0]
