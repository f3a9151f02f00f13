"""Where the icons, the schema, the sample and the manual are: inside an installed package, or beside a checkout's."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
if (_PACKAGE / "_resources").is_dir():
    RESOURCES = _PACKAGE / "_resources"
    DOCS = RESOURCES / "docs"
else:
    RESOURCES = _PACKAGE.parent / "resources"
    DOCS = _PACKAGE.parent / "docs"
