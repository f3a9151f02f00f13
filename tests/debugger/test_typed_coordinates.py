import pytest

from cudaprof.debugger.errors import Refused
from cudaprof.debugger.radix import Radix
from cudaprof.debugger.typed_coordinates import parse_coordinates


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("37", {"thread": (37, 0, 0)}),
        ("(1,2) (0x10)", {"block": (1, 2, 0), "thread": (16, 0, 0)}),
        ("Block 1,0,0 thread=5", {"block": (1, 0, 0), "thread": (5, 0, 0)}),
        ("sm 3 warp 2", {"sm": (3,), "warp": (2,)}),
    ],
)
def test_coordinates_are_named_and_filled_up(text, expected):
    assert parse_coordinates(text, Radix.DECIMAL) == expected


@pytest.mark.parametrize("text", ["", "1 2 3", "lane 1,2", "lane 1 lane 2", "thread 2147483648", "lane 1; quit"])
def test_anything_else_is_refused(text):
    with pytest.raises(Refused, match="Write coordinates as in"):
        parse_coordinates(text, Radix.DECIMAL)
