import pytest

from cudaprof.debugger.memory import NUMBER_TYPES, Page, Space
from cudaprof.debugger.radix import Radix


@pytest.mark.parametrize(
    ("type_name", "data", "decimal", "hexadecimal"),
    [
        ("int", "feffffff", "-2", "0xfffffffe"),
        ("short", "feff", "-2", "0xfffe"),
        ("byte", "fe", "254", "0xfe"),
        ("half", "003e", "1.5", "1.5"),
        ("bfloat16", "c03f", "1.5", "1.5"),
        ("double", "000000000000f83f00000000", "1.5", "1.5"),
    ],
)
def test_hexadecimal_shows_the_bits_of_whole_numbers_only(type_name, data, decimal, hexadecimal):
    page = Page(Space.GLOBAL, 0, bytes.fromhex(data))
    assert page.texts(NUMBER_TYPES[type_name], Radix.DECIMAL) == [decimal]
    assert page.texts(NUMBER_TYPES[type_name], Radix.HEXADECIMAL) == [hexadecimal]
