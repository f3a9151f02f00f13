"""Which statements of unoptimised PTX lead to an effect. In doubt, a statement is taken to lead to one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cudaprof.compiler.control_flow import deciding_branches
from cudaprof.compiler.instructions import Instruction, read_instructions, writers_by_name
from cudaprof.compiler.ptx import Function


@dataclass(frozen=True)
class Liveness:
    """A function's statements, by index: the `live` ones lead to an effect, and the `working` ones do work.

    An effect is what can be seen outside the function, such as a store. Work is more than a copy or a jump.
    If no call of a function is live, none of the function's own statements is live.
    """

    live: set[int]
    working: set[int]


def liveness(functions: Mapping[str, Function], kernels: Sequence[str]) -> dict[str, Liveness]:
    """Returns the liveness of the kernels and of every function that they reach, by symbol."""
    bodies = _reached_bodies(functions, kernels)
    pure = _pure_functions(bodies)

    live: dict[str, set[int]] = {}
    waiting = list(kernels)
    while waiting:
        symbol = waiting.pop()
        if symbol in bodies and symbol not in live:
            body = bodies[symbol]
            live[symbol] = _live_instructions(body, functions[symbol].labels, pure)
            waiting += _callees([body[index] for index in live[symbol]])

    return {symbol: Liveness(live.get(symbol, set()), _working(body)) for symbol, body in bodies.items()}


def _callees(instructions: Sequence[Instruction]) -> set[str]:
    return {instruction.target for instruction in instructions if instruction.is_call}


def _working(body: Sequence[Instruction]) -> set[int]:
    return {index for index, instruction in enumerate(body) if instruction.does_work}


def _reached_bodies(functions: Mapping[str, Function], kernels: Sequence[str]) -> dict[str, list[Instruction]]:
    """Returns the instructions of the kernels, and of what they call directly or through others."""
    bodies: dict[str, list[Instruction]] = {}
    waiting = list(kernels)
    while waiting:
        symbol = waiting.pop()
        if symbol in functions and symbol not in bodies:
            bodies[symbol] = read_instructions(functions[symbol])
            waiting += _callees(bodies[symbol])
    return bodies


def _pure_functions(bodies: Mapping[str, Sequence[Instruction]]) -> set[str]:
    """Returns the symbols of the functions that have no effect, and call only others like them."""
    pure = set()
    for symbol, body in bodies.items():
        if not any(instruction.has_effect for instruction in body):
            pure.add(symbol)
    while True:
        calling_impure = {symbol for symbol in pure if not _callees(bodies[symbol]) <= pure}
        if not calling_impure:
            return pure
        pure -= calling_impure


def _live_instructions(body: Sequence[Instruction], labels: Mapping[str, int], pure: set[str]) -> set[int]:
    """Works backwards from the effects, to the writers of what they read and the branches that control them."""
    writers = writers_by_name(body)
    branches = deciding_branches(body, labels)
    waiting = [index for index, instruction in enumerate(body) if _is_seen_outside(instruction, pure)]
    live = set(waiting)
    needed_names: set[str] = set()
    while waiting:
        index = waiting.pop()
        causes = set(branches[index])
        for name in body[index].reads:
            if name not in needed_names:
                needed_names.add(name)
                causes.update(writers[name])
        waiting += causes - live
        live |= causes
    return live


def _is_seen_outside(instruction: Instruction, pure: set[str]) -> bool:
    calls_impure = instruction.is_call and instruction.target not in pure
    return instruction.has_effect or instruction.returns_value or calls_impure
