"""What time can be summed up by. Free of heavy imports, since the command line is built from it."""

from enum import StrEnum


class CodeGrouping(StrEnum):
    LINE = "line"
    FUNCTION = "function"
    MODULE = "module"
    OPERATOR = "operator"
    SHAPE = "shape"

    @property
    def table_key(self) -> str:
        """The key of its table in `analysis/catalogue.py`."""
        return f"{self}s"
