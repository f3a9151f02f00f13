"""Whole numbers in decimal or hexadecimal, as shown and as typed."""

import re
from enum import IntEnum

Coordinates = tuple[int, ...]


class Radix(IntEnum):
    DECIMAL = 10
    HEXADECIMAL = 16

    def show(self, value: int | Coordinates) -> str:
        if isinstance(value, tuple):
            return f"({','.join(map(self.show, value))})"
        return hex(value) if self is Radix.HEXADECIMAL else str(value)

    def read(self, text: str) -> Coordinates | None:
        """Numbers with commas between them, perhaps in brackets. One that begins with 0x is hexadecimal anyway."""
        parts = [part.strip().lower() for part in text.strip().removeprefix("(").removesuffix(")").split(",")]
        digits = r"0x[\da-f]{1,16}|" + (r"[\da-f]{1,16}" if self is Radix.HEXADECIMAL else r"\d{1,20}")
        if not all(re.fullmatch(digits, part, re.ASCII) for part in parts):
            return None
        return tuple(int(part, 16 if part.startswith("0x") else self) for part in parts)
