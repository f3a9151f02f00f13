"""What the preprocessor made of a source."""

import os
import re
from pathlib import Path

from cudaprof.compiler.ptx import Place
from cudaprof.system.remote.sources import named_by_compiler

# The line marker at the start of an included file. A system header's marker has further flags, and does not match.
_INCLUDED = re.compile(rb'\n# 1 "([^"<]+)" 1\n')
# A marker, such as `# 12 "a.cu"`, says which line of which file comes next.
_MARKER = re.compile(rb'\n# (?P<line>\d+) "(?P<name>[^"]+)"[ \d]*(?=\n)')
_EXCERPT_BYTES = 4000


class Preprocessed:
    """The preprocessor's output. File names in it are relative to `folder`."""

    def __init__(self, data: bytes, folder: Path) -> None:
        self._data = data
        self._folder = folder

    def users_files(self) -> set[Path]:
        """Returns the included files that are neither the system's nor the toolkit's."""
        files = {self._file(name) for name in set(_INCLUDED.findall(self._data))}
        toolkit_folders = [file.parent for file in files if file.name == "cuda_runtime.h"]
        for folder in toolkit_folders:
            files = {file for file in files if not file.is_relative_to(folder)}
        return files

    def text_from(self, place: Place) -> str:
        """Returns an excerpt of the output that begins at a source line, or "" if the output lacks that line."""
        markers = list(_MARKER.finditer(self._data))
        names = self._names_for(place.file, {marker["name"] for marker in markers})
        # A marker's stretch of text reaches to the next marker.
        ends = [marker.start() for marker in markers[1:]] + [len(self._data)]
        for marker, end in zip(markers, ends, strict=True):
            lines_before = place.line - int(marker["line"])
            if marker["name"] not in names or lines_before < 0:
                continue
            start = marker.end() + len(b"\n")
            lines = self._data[start:end].splitlines(keepends=True)
            if lines_before < len(lines) and lines[lines_before].strip():
                start += sum(len(line) for line in lines[:lines_before])
                excerpt = self._data[start : start + _EXCERPT_BYTES]
                return _MARKER.sub(b"", excerpt).decode(errors="replace")
        return ""

    def _names_for(self, file: Path, names: set[bytes]) -> set[bytes]:
        """Returns those of the names that lead to this file."""
        suffix = os.fsencode(file.suffix)  # Checked first, since resolving a name needs the disk.
        return {name for name in names if name.endswith(suffix) and self._file(name) == file}

    def _file(self, name: bytes) -> Path:
        return named_by_compiler(self._folder, os.fsdecode(name))
