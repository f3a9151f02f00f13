import pytest

from cudaprof.debugger.accesses import Access


@pytest.mark.parametrize(
    ("instruction", "expected"),
    [
        ("LDG.E.U8 R0, desc[UR4][R2.64+0x10]", Access("global", 2, is_wide=True, offset_bytes=16, size_bytes=1)),
        ("STS.64 [R7+-0x8], R4", Access("shared", 7, is_wide=False, offset_bytes=-8, size_bytes=8)),
        ("ST.E [R4.64], R0", Access("generic", 4, is_wide=True, offset_bytes=0, size_bytes=4)),
        ("LDC R1, c[0x0][R2]", None),
    ],
)
def test_an_access_is_read_from_its_instruction(instruction, expected):
    assert Access.parse(instruction) == expected


@pytest.mark.parametrize(
    ("instruction", "overwrites"),
    [
        ("MOV R5, R0", True),
        ("@P0 IMAD.WIDE R3, R0, R1, R6", True),
        ("LDS.128 R1, [R9]", True),
        ("MOV R3, R4", False),
        ("ST.E [R4.64], R0", False),
    ],
)
def test_a_wide_address_lies_in_two_registers(instruction, overwrites):
    assert Access.parse("ST.E [R4.64], R0").is_overwritten_by(instruction) == overwrites
