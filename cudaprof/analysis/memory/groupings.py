"""What memory can be summed up by. Free of heavy imports, since the command line is built from it."""

from enum import StrEnum


class MemoryGrouping(StrEnum):
    LINE = "line"
    MODULE = "module"
    OPERATOR = "operator"
    CATEGORY = "category"
