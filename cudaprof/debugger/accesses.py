"""Reads from the text of a SASS instruction which memory it accesses."""

import re
from dataclasses import dataclass

# Such as `LDG.E.U8 R0, [R2.64+0x10]`.
_ACCESS = re.compile(
    r"""(?:LD|ST|ATOM|RED) (?P<space>[GSL]?) \b (?P<modifiers>\S*) [ ] .*
        \[ R(?P<register>\d+) (?P<wide>\.64)? (?:\+ (?P<offset>-?0x[\da-f]+))? \] (?!\[)""",
    re.VERBOSE,
)
_SPACES = {"": "generic", "G": "global", "S": "shared", "L": "local"}
_SIZE_IN_BITS = re.compile(r"\.[USF]?(?P<bits>8|16|64|128)\b")
_USUAL_SIZE_BYTES = 4
# Such as `@!P0 `, the condition under which an instruction runs.
_PREDICATE = re.compile(r"^@\S+ ")
# The result's register comes first, or after a predicate result. Stores and reductions write no register.
_RESULT = re.compile(r"(?!ST|RED)\S+ (?:U?P\w,\s*)?R(?P<register>\d+)")
# A 64-bit result fills two registers. The names of instructions on doubles begin with D.
_HAS_64_BIT_RESULT = re.compile(r"\S*(\.64|WIDE)|D")


@dataclass(frozen=True)
class Access:
    """A load, store or atomic operation at the address in a register, plus an offset.

    A wide address has its upper half in the next register. `space` is cuda-gdb's name for the memory space.
    """

    space: str
    register: int
    is_wide: bool
    offset_bytes: int
    size_bytes: int

    @classmethod
    def parse(cls, instruction: str) -> "Access | None":
        """Returns the access that an instruction makes, or None if it makes none of this form."""
        match = _ACCESS.match(instruction)
        if not match:
            return None
        size = _SIZE_IN_BITS.search(match["modifiers"])
        return cls(
            space=_SPACES[match["space"]],
            register=int(match["register"]),
            is_wide=bool(match["wide"]),
            offset_bytes=int(match["offset"] or "0", 16),
            size_bytes=int(size["bits"]) // 8 if size else _USUAL_SIZE_BYTES,
        )

    @property
    def base_expression(self) -> str:
        """An expression for cuda-gdb that gives the address without the offset."""
        expression = f"(unsigned int)$R{self.register}"
        if self.is_wide:
            expression += f" + ((unsigned long long)$R{self.register + 1} << 32)"
        return expression

    def is_overwritten_by(self, instruction: str) -> bool:
        """Returns whether an instruction may change a register that holds the address."""
        written = _written_registers(instruction)
        return self.register in written or (self.is_wide and self.register + 1 in written)


def _written_registers(instruction: str) -> range:
    instruction = _PREDICATE.sub("", instruction)
    result = _RESULT.match(instruction)
    if not result:
        return range(0)
    if ".128" in instruction:
        count = 4
    elif _HAS_64_BIT_RESULT.match(instruction):
        count = 2
    else:
        count = 1
    first = int(result["register"])
    return range(first, first + count)
