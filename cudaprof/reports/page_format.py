"""The formats of a report. Free of heavy imports, so that the command line starts fast."""

from enum import StrEnum
from pathlib import Path

from cudaprof.errors import CudaprofError


class PageFormat(StrEnum):
    MARKDOWN = "markdown"
    HTML = "html"


_FORMATS_BY_SUFFIX = {".md": PageFormat.MARKDOWN, ".html": PageFormat.HTML}


def format_of(path: Path) -> PageFormat:
    """Returns the format that the path's suffix asks for."""
    if path.suffix.lower() not in _FORMATS_BY_SUFFIX:
        raise CudaprofError(f"{path} must end in .md or .html.")
    return _FORMATS_BY_SUFFIX[path.suffix.lower()]
