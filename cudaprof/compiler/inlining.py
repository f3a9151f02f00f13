"""Finds the user's line for each instruction of a function, also for code that was inlined from a library."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from cudaprof.analysis.stalls.operands import read_registers, written_registers
from cudaprof.compiler.disassembly import SassInstruction
from cudaprof.compiler.ptx import Place
from cudaprof.trace.ownership import is_library_source

# Calls of those functions of triton.language and of Inductor that are themselves written in Triton.
_TRITON_LIBRARY_CALL = re.compile(
    r"""\b(triton_helpers\.\w+ | sigmoid | softmax | sum | max | min | argmax | argmin | xor_sum | reduce_or | cumsum
         | cumprod | sort | topk | flip | interleave | cdiv | zeros\w* | swizzle2d | rand\w*)\(""",
    re.VERBOSE,
)
# The use of a value is sought within this many instructions.
_FARTHEST_USE = 400

TextOf = Callable[[Place], str]


class Placing(NamedTuple):
    """The line that an instruction is charged to, and the library's line if it was inlined from one."""

    place: Place | None
    inlined: Place | None = None
    is_inferred: bool = False


def placings(instructions: Sequence[SassInstruction], text_of: TextOf) -> list[Placing]:
    """Returns the line of each instruction of one function: the innermost that is no library's."""
    files = {place.file for instruction in instructions for place in instruction.places}
    libraries = {file for file in files if is_library_source(str(file))}
    stated = []
    for instruction in instructions:
        stated.append(next((place for place in instruction.places if place.file not in libraries), None))
    if not any(stated):  # The whole kernel is a library's.
        return [Placing(next(reversed(instruction.places), None)) for instruction in instructions]

    # Triton does not say where it has inlined a function. The line that uses the result is then the best sign.
    places = list(stated)
    for index in reversed(range(len(instructions))):
        if instructions[index].places and not stated[index]:
            places[index] = _place_of_use(index, instructions, places)

    result = []
    for instruction, place, stated_place in zip(instructions, places, stated, strict=True):
        if not place or place == instruction.places[0]:
            result.append(Placing(place))
        elif stated_place:
            result.append(Placing(place, instruction.places[0]))
        else:
            result.append(Placing(_nearest_call(place, stated, text_of), instruction.places[0], is_inferred=True))
    return result


def _place_of_use(index: int, instructions: Sequence[SassInstruction], places: Sequence[Place | None]) -> Place | None:
    """Returns the line of the next instruction that reads this one's result, or else of its nearest neighbour."""
    result = written_registers(instructions[index].text)
    for later in range(index + 1, min(index + _FARTHEST_USE, len(instructions))):
        if places[later] and result & read_registers(instructions[later].text):
            return places[later]
    return next(filter(None, [*places[index + 1 : index + _FARTHEST_USE], *reversed(places[:index])]), None)


def _nearest_call(use: Place, stated: Sequence[Place | None], text_of: TextOf) -> Place:
    """Returns the last line of the kernel, up to that of the use, which calls Triton's library, or else the next."""
    lines = [place.line for place in stated if place and place.file == use.file]
    for line in (*range(use.line, min(lines), -1), *range(use.line + 1, max(lines) + 1)):
        place = Place(use.file, line)
        if _TRITON_LIBRARY_CALL.search(text_of(place).partition("#")[0]):
            return place
    return use
