"""Where the icons, the schema, the sample and the manual are: inside an installed package, or beside a checkout's."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
RESOURCES = _PACKAGE / "_resources" if (_PACKAGE / "_resources").is_dir() else _PACKAGE.parent / "resources"
DOCS = RESOURCES / "docs" if (RESOURCES / "docs").is_dir() else _PACKAGE.parent / "docs"
