"""Says which frames each node of a spool stands for."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from cudaprof.readers.spool.records import NodeKind, RecordKind, SpoolFile
from cudaprof.trace.ownership import python_owner
from cudaprof.trace.stacks import Frame, FrameKind

_TRACEBACK_ENTRY = re.compile(r'^\s*File "(?P<file>.+)", line (?P<line>\d+), in (?P<function>.+)$', re.MULTILINE)
# Python has no line for some instructions. The collector then writes a number outside these.
_LINE_NUMBERS = range(1, 2**31)


class Node(NamedTuple):
    """A record of the kind NODE. What its fields hold depends on its kind."""

    id: int
    parent: int
    name: int
    detail: int
    place: int
    kind: int


class NodeFrames:
    """Turns the nodes of one spool into frames, and has the text of their lines."""

    def __init__(self, spool: SpoolFile) -> None:
        self._spool = spool
        self._directory = spool.first_note("directory") or ""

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
                return [Frame(FrameKind.NATIVE, f"{Path(name).name}+{node.place:#x}", detail=name)]
            case NodeKind.MODULE:
                return [Frame(FrameKind.MODULE, name, detail=detail)]
            case NodeKind.OPERATOR:
                return [Frame(FrameKind.OPERATOR, name)]
            case NodeKind.BACKWARD:
                return [Frame(FrameKind.BACKWARD, name)]
            case NodeKind.TRACEBACK:
                entries = _TRACEBACK_ENTRY.finditer(name)
                return [self._python_frame(entry["function"], entry["file"], int(entry["line"])) for entry in entries]
        return None

    def source_rows(self) -> list[dict[str, object]]:
        """Returns the rows of the table `source_lines`."""
        texts = {}
        for file_id, text_id, line in self._spool.all(RecordKind.SOURCE_LINE).tolist():
            file = self._spool.known_name(file_id)
            text = self._spool.known_name(text_id)
            if file is not None and text is not None:
                texts[self._path(file), line] = text
        return [{"file": file, "line": line, "text": text} for (file, line), text in texts.items()]

    def _python_frame(self, function: str, file: str, line: int) -> Frame:
        path = self._path(file)
        known_line = line if line in _LINE_NUMBERS else None
        return Frame(FrameKind.PYTHON, function, path, known_line, python_owner(path))

    def _path(self, file: str) -> str:
        """Makes a Python file's path absolute. Code without a file has a label such as <string>, which stays."""
        if not file or file.startswith("<"):
            return file
        return os.path.normpath(Path(self._directory, file))
