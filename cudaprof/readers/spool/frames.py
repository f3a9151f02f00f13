"""Says which frames each node of a spool stands for.

A *node* is one level of a recorded stack. Most stand for one frame, but an address may lie in inlined functions too.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from cudaprof.readers.spool.binaries import Symbols, binary_of
from cudaprof.readers.spool.header import SpoolHeader
from cudaprof.readers.spool.records import NodeKind, RecordKind, SpoolFile
from cudaprof.symbols.frames import BinaryFrames, platform_frames
from cudaprof.symbols.lookup import Binary
from cudaprof.text.decoding import decoded_line
from cudaprof.trace.ownership import Owner, python_owner
from cudaprof.trace.stacks import Frame, FrameKind

# As Python prints a frame: `File "train.py", line 3, in main`, and perhaps the quoted line below that.
_TRACEBACK_ENTRY = re.compile(
    r'^ *File "(?P<file>.+)", line (?P<line>\d{1,9}), in (?P<function>.+)(\n +(?! |File ")(?P<quoted>.+))?',
    re.MULTILINE,
)
# The collector cuts long lines short, so only their beginnings are compared.
_COMPARED_CHARACTERS = 80
# Python has no line for some instructions. The collector then writes a number outside these.
_LINE_NUMBERS = range(1, 2**31)

# The text of lines, by their file and number.
_Texts = dict[tuple[str | None, int | None], str]


class Node(NamedTuple):
    """A record of the kind NODE. `name` and `detail` are ids of texts.

    What they and `place` mean depends on the node's kind, as spool_format.h tells.
    """

    id: int
    parent: int
    name: int
    detail: int
    place: int
    kind: int


class NodeFrames:
    """Turns the nodes of one spool into frames, and has the text of their lines."""

    def __init__(self, spool: SpoolFile, header: SpoolHeader, symbols: Symbols) -> None:
        self._spool = spool
        self._header = header
        self._symbols = symbols
        self._directory = spool.first_note("directory") or ""
        self._texts = self._python_texts()
        self._binaries: dict[Binary, BinaryFrames] = {}

    def of(self, node: Node) -> list[Frame] | None:
        """Returns a node's frames, the outermost first. Returns None if the spool lacks a part of the node."""
        name = self._spool.known_name(node.name)
        detail = self._spool.known_name(node.detail)
        if node.kind == NodeKind.NATIVE and not node.name:
            return [Frame(FrameKind.NATIVE, "(generated code)")]
        if name is None or (node.detail and detail is None):
            return None

        match node.kind:
            case NodeKind.PYTHON if detail is not None:
                return [self._python_frame(name, detail, node.place)]
            case NodeKind.NATIVE:
                return self._native_frames(binary_of(self._spool, self._header, name, detail), node.place)
            case NodeKind.MODULE:
                return [Frame(FrameKind.MODULE, name, detail=detail)]
            case NodeKind.OPERATOR:
                return [Frame(FrameKind.OPERATOR, name)]
            case NodeKind.BACKWARD:
                return [Frame(FrameKind.BACKWARD, name)]
            case NodeKind.TRACEBACK:
                return self._compiled_frames(name)
        return None

    def source_rows(self, frames: Iterable[Frame]) -> list[dict[str, object]]:
        """Returns the rows of `source_lines` for these frames. The platform's lines are left out."""
        texts = dict(self._texts)
        for binary in self._binaries:
            for file, lines in self._symbols[binary].texts.items():
                texts |= {(file, line): text for line, text in lines.items()}
        wanted = {(frame.file, frame.line) for frame in frames if frame.owner is not Owner.PLATFORM}
        with_text = sorted(wanted & texts.keys())
        return [{"file": file, "line": line, "text": texts[file, line]} for file, line in with_text]

    def _python_texts(self) -> _Texts:
        texts: _Texts = {}
        source_lines = self._spool.all(RecordKind.SOURCE_LINE).tolist()
        # The collector copies a line's bytes, in whichever encoding its file has.
        undecoded = dict(self._spool.undecoded_texts(RecordKind.NAME)) if source_lines else {}
        for file_id, text_id, line in source_lines:
            file = self._spool.known_name(file_id)
            if file is not None and text_id in undecoded:
                texts[self._path(file), line] = decoded_line(undecoded[text_id])
        return texts

    def _native_frames(self, binary: Binary, address: int) -> list[Frame]:
        if binary not in self._symbols:
            return platform_frames(binary.path)
        if binary not in self._binaries:
            kernel_name_ids = set(self._spool.all(RecordKind.SHAPE)["name"].tolist())
            kernel_symbols = [self._spool.names[name_id] for name_id in kernel_name_ids]
            self._binaries[binary] = BinaryFrames(self._symbols[binary], kernel_symbols)
        return self._binaries[binary].at(address)

    def _compiled_frames(self, traceback: str) -> list[Frame]:
        """Returns the frames of a traceback, or none unless the lines that it quotes are still in their places.

        torch.compile takes code from its cache also after an edit has moved the lines, with the old traceback.
        """
        frames = []
        for entry in _TRACEBACK_ENTRY.finditer(traceback):
            frame = self._python_frame(entry["function"], entry["file"], int(entry["line"]))
            if entry["quoted"] and frame.owner is not Owner.PLATFORM:
                text = self._texts.get((frame.file, frame.line), "")
                if _beginning(text) != _beginning(entry["quoted"]):
                    return []
            frames.append(frame)
        return frames

    def _python_frame(self, function: str, file: str, line: int) -> Frame:
        path = self._path(file)
        known_line = line if line in _LINE_NUMBERS else None
        return Frame(FrameKind.PYTHON, function, path, known_line, python_owner(path))

    def _path(self, file: str) -> str:
        """Makes a Python file's path absolute. Code without a file has a label such as <string>, which stays."""
        if not file or file.startswith("<"):
            return file
        return os.path.normpath(Path(self._directory, file))


def _beginning(line: str) -> str:
    return line.strip()[:_COMPARED_CHARACTERS]
