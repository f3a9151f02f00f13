"""What the preprocessor made of a source."""

import os
import re
from pathlib import Path

from cudaprof.compiler.ptx import Place
from cudaprof.system.remote.sources import named_by_compiler

_INCLUDED = re.compile(rb'\n# 1 "([^"<]+)" 1\n')
_MARKER = re.compile(rb'\n# (\d+) "([^"]+)"[ \d]*(?=\n)')
_READ_ON_BYTES = 4000


class Preprocessed:
    def __init__(self, data: bytes, folder: Path) -> None:
        self._data, self._folder = data, folder

    def _file(self, name: bytes) -> Path:
        return named_by_compiler(self._folder, os.fsdecode(name))

    def own_files(self) -> set[Path]:
        """The system's headers are marked as such, but not the toolkit's."""
        files = set(map(self._file, set(_INCLUDED.findall(self._data))))
        toolkits = [file.parent for file in files if file.name == "cuda_runtime.h"]
        return {file for file in files if not any(map(file.is_relative_to, toolkits))}

    def text_from(self, place: Place) -> str:
        """Some of what follows, from the start of that line on."""
        markers = list(_MARKER.finditer(self._data))
        names = {name for name in {marker[2] for marker in markers} if name.endswith(os.fsencode(place.file.suffix))}
        names = {name for name in names if self._file(name) == place.file}
        for marker, end in zip(markers, [*(each.start() for each in markers[1:]), len(self._data)], strict=True):
            if marker[2] in names and (skipped := place.line - int(marker[1])) >= 0:
                lines = self._data[marker.end() + 1 : end].split(b"\n")
                if any(map(bytes.strip, lines[skipped : skipped + 1])):
                    start = marker.end() + 1 + sum(len(line) + 1 for line in lines[:skipped])
                    return _MARKER.sub(b"", self._data[start : start + _READ_ON_BYTES]).decode(errors="replace")
        return ""
