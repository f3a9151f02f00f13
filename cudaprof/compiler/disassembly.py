"""Disassembles chosen functions of a cubin, with each instruction's source lines and scheduling bits."""

import os
import re
import struct
from collections.abc import Collection, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from cudaprof.compiler.listing import SASS_CODE, SASS_LABEL, SASS_PLACE, SASS_TARGET, mended_path
from cudaprof.compiler.ptx import Place, Places, unescaped_path
from cudaprof.compiler.toolkit import last_words, run_tool
from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress

# The upper half of an instruction's 128 bits stands on a line of its own. Its highest bits schedule the instruction.
_UPPER_HALF = re.compile(r"\s*/\* 0x(?P<bits>[0-9a-f]{16}) \*/")
_CONTROL_SHIFT = 41
_CODE_SECTION = re.compile(r"\s*\.section\s+\.text\.(?P<symbol>[^,]+),")

# The parts of an ELF file that lead to its symbols.
_SECTION_TABLE = struct.Struct("<40xQ12xH")  # Its start, and the number of sections.
_SECTION = struct.Struct("<4xI16xQQI20x")  # Its type, start, size and linked section.
_SYMBOL = struct.Struct("<I20x")  # Where its name starts.
_SYMBOL_TABLE_TYPE = 2


class SassInstruction(NamedTuple):
    """An instruction at `offset` bytes from the start of the function `symbol`.

    `label` is what branches call it, or the symbol of a called function that begins there.
    `places` has its source lines, the innermost first. `control` has the bits that schedule it.
    """

    symbol: str
    offset: int
    text: str
    label: str | None
    places: Places
    control: int = 0


def has_line_information(cubin: bytes) -> bool:
    return b".debug_line\0" in cubin


def disassemble(cubin: bytes, symbols: Collection[str], progress: Progress) -> list[SassInstruction]:
    """Returns the instructions of these functions, without the padding at their ends."""
    try:
        indices = [str(index) for index, name in enumerate(_symbol_names(cubin)) if name in symbols]
    except (struct.error, ValueError, IndexError, OverflowError) as error:
        raise CudaprofError("Its code is no cubin, or is damaged.") from error
    if not indices:
        raise CudaprofError("Its cubin has no function of that name.")
    with TemporaryDirectory(prefix="cudaprof-") as folder:
        path = Path(folder, "sampled.cubin")
        path.write_bytes(cubin)
        arguments = ["-c", "-gi", "-hex", "-ndf", "-fun", ",".join(indices), str(path)]
        succeeded, output = run_tool("nvdisasm", arguments, progress)
    if not succeeded:
        raise CudaprofError(f"nvdisasm said: {last_words(output)}")
    reader = _Reader(set(SASS_TARGET.findall(output)))
    for line in output.splitlines():
        reader.read(line)
    instructions = [instruction for instruction in reader.instructions if instruction.symbol in symbols]
    if not instructions:
        raise CudaprofError("nvdisasm printed no code for it.")
    return instructions


def _symbol_names(cubin: bytes) -> Iterator[str]:
    """Gives the names in the symbol table in their order, since nvdisasm chooses functions by their index there."""
    table_start, count = _SECTION_TABLE.unpack_from(cubin)
    if not count:  # There are too many sections for that field, so the size of the first section says how many.
        _, _, count, _ = _SECTION.unpack_from(cubin, table_start)
    sections = list(_SECTION.iter_unpack(cubin[table_start : table_start + count * _SECTION.size]))
    for section_type, start, size, link in sections:
        if section_type == _SYMBOL_TABLE_TYPE:
            _, names_start, _, _ = sections[link]
            for (name_start,) in _SYMBOL.iter_unpack(cubin[start : start + size]):
                first = names_start + name_start
                yield cubin[first : cubin.index(0, first)].decode(errors="replace")


def _branches_to_itself(instruction: SassInstruction) -> bool:
    return instruction.text == f"BRA `({instruction.label})"


class _Reader:
    """Reads what nvdisasm prints. A run of `//## File` comments gives the source lines of the instructions after it."""

    def __init__(self, branch_targets: set[str]) -> None:
        self.instructions: list[SassInstruction] = []
        self._branch_targets = branch_targets
        self._symbol = ""
        self._label: str | None = None
        self._places: Places = ()
        self._is_gathering_places = False
        self._is_in_padding = False

    def read(self, line: str) -> None:
        if code := SASS_CODE.match(line):
            self._add_instruction(int(code["address"], 16), (code["guard"] or "") + code["instruction"])
        elif half := _UPPER_HALF.match(line):
            if self.instructions and not self._is_in_padding:
                control = int(half["bits"], 16) >> _CONTROL_SHIFT
                self.instructions[-1] = self.instructions[-1]._replace(control=control)
        elif place := SASS_PLACE.match(line):
            file = os.path.normpath(unescaped_path(mended_path(place["file"])))
            self._add_place(Place(Path(file), int(place["line"])))
        elif section := _CODE_SECTION.match(line):
            self._symbol = section["symbol"]
            self._label = None
            self._places = ()
        elif label := SASS_LABEL.fullmatch(line):
            self._add_label(label[1])

    def _add_place(self, place: Place) -> None:
        if not self._is_gathering_places:
            self._places = ()
            self._is_gathering_places = True
        self._places += (place,)

    def _add_instruction(self, offset: int, text: str) -> None:
        self._is_gathering_places = False
        # A branch to itself ends a function, and only NOPs follow it. Warps that have ended are sampled there.
        is_after_end = bool(self.instructions) and _branches_to_itself(self.instructions[-1])
        self._is_in_padding = is_after_end and text == "NOP"
        if not self._is_in_padding:
            self.instructions.append(SassInstruction(self._symbol, offset, text, self._label, self._places))
        self._label = None

    def _add_label(self, label: str) -> None:
        if label in self._branch_targets or not (label.startswith(".") or label == self._symbol):
            self._label = label
