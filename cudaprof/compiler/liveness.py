"""Which statements of unoptimised PTX have an effect. It errs on the side of finding one."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from cudaprof.compiler.ptx import Function, Statement

_PURE = {
    *("add", "addc", "sub", "subc", "mul", "mul24", "mad", "madc", "mad24", "fma", "div", "rem", "abs", "neg", "min"),
    *("max", "sad", "rcp", "sqrt", "rsqrt", "sin", "cos", "lg2", "ex2", "tanh", "copysign", "testp", "dp2a", "dp4a"),
    *("and", "or", "xor", "not", "cnot", "lop3", "shl", "shr", "shf", "popc", "clz", "bfind", "brev", "bfe", "bfi"),
    *("set", "setp", "selp", "slct", "mov", "prmt", "cvt", "cvta", "isspacep", "ld", "ldu"),
}
_ORDERED = {"volatile", "relaxed", "acquire", "cc"}
_ADDRESSING = {"add", "sub", "mov", "cvta"}
_IDLE = {"bra", "ret", "mov"}
_PARTS = re.compile(r"(?:@!?(\S+)\s+)?(\S+)\s*(.*)")
_NAME = re.compile(r"%?[A-Za-z_$][\w$]*")
_CALL = re.compile(r"(?:\((.*?)\)\s*,\s*)?([\w$%]+)(.*)")
_STACK_POINTERS = ("%SP", "%SPL")
_OFFSET = re.compile(r"%SPL?(?:\+|, )(\d+)")


@dataclass
class _Step:
    operation: str
    defines: list[str]
    uses: list[str]
    has_effect: bool = False
    is_conditional: bool = False
    target: str = ""
    address: str = ""
    offset: int = 0
    returns_value: bool = False


def _step(statement: Statement) -> _Step:
    def names(text: str) -> list[str]:
        return [f"{n}#{statement.scope}" if n.startswith(("param", "retval")) else n for n in _NAME.findall(text)]

    guard, opcode, operands = match.groups("") if (match := _PARTS.match(statement.text)) else ("", "", "")
    operation, *modifiers = opcode.split(".")
    first, _, others = operands.partition("}" if operands.startswith("{") else ",")
    step = _Step(operation, [], names(guard), is_conditional=bool(guard))
    step.offset = int(match[1]) if (match := _OFFSET.search(operands)) else 0
    if operation == "bra":
        step.target = operands.strip()
    elif operation == "call" and (call := _CALL.match(operands)):
        step.defines, step.target = names(call[1] or ""), call[2]
        step.uses += names(call[3])
    elif operation == "st" and "param" in modifiers:
        step.defines, step.returns_value = names(first), "func_retval" in first
        step.uses += names(others)
    elif operation == "st" and not _ORDERED & set(modifiers):
        step.has_effect, step.address = True, next(iter(names(first)), "")
        step.uses += names(others)
    elif operation != "ret":
        step.defines, step.has_effect = names(first), operation not in _PURE or bool(_ORDERED & set(modifiers))
        if operation == "ld" and "param" not in modifiers:
            step.address = next(iter(names(others)), "")
        else:
            step.uses += names(operands if step.has_effect else others)
    return step


@dataclass
class _Body:
    function: Function
    steps: list[_Step] = field(init=False)

    def __post_init__(self) -> None:
        self.steps = list(map(_step, self.function.statements))
        stack = self._stack_addresses()
        # Once a variable's address is passed on, whatever reads memory may read it.
        escaped = {
            stack[name]
            for step in self.steps
            for name in step.uses
            if name in stack and not (step.defines and stack.keys() >= set(step.defines))
        }
        starts = sorted({0, *stack.values()})
        for step in self.steps:
            is_direct = step.address in _STACK_POINTERS
            variable = starts[bisect_right(starts, step.offset) - 1] if is_direct else stack.get(step.address)
            if variable is not None and step.operation == "st":
                step.has_effect, step.defines = False, [f"stack {variable}"]
            elif variable is not None:
                step.uses.append(f"stack {variable}")
            elif step.has_effect or step.address or step.operation == "call":
                step.uses += [f"stack {each}" for each in escaped]
            step.uses.append(step.address)

    def _definitions(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for at, step in enumerate(self.steps):
            for name in step.defines:
                found[name].append(at)
        return found

    def _stack_addresses(self) -> dict[str, int]:
        """The registers that point into a variable on the stack, each with the offset at which that begins."""
        known, definitions = dict[str, int](), self._definitions()
        for step in self.steps:
            if len(step.defines) != 1 or step.defines[0] in _STACK_POINTERS or step.operation not in _ADDRESSING:
                continue
            bases = {step.offset if n in _STACK_POINTERS else known.get(n) for n in step.uses} - {None}
            if len(bases) == 1 and len(definitions[step.defines[0]]) == 1:
                known[step.defines[0]] = bases.pop() or 0
        return known

    def _successors(self, at: int) -> list[int]:
        step, end = self.steps[at], len(self.steps)
        if step.operation == "brx":
            return list(self.function.labels.values())
        jump = {"bra": self.function.labels.get(step.target, end), "ret": end, "exit": end, "trap": end}.get(
            step.operation
        )
        return [at + 1] if jump is None else [jump, at + 1][: 1 + step.is_conditional]

    def _deciders(self) -> dict[int, list[int]]:
        """For each statement, the branches that decide whether it runs. Sets of post-dominators are bits."""
        count = len(self.steps)
        following = [self._successors(at) for at in range(count)]
        after, changed = [(2 << count) - 1] * count + [1 << count], True
        while changed:
            changed = False
            for at in reversed(range(count)):
                common = after[at]
                for other in following[at]:
                    common &= after[other] | 1 << at
                changed, after[at] = changed or common != after[at], common
        deciders = defaultdict(list)
        for at in (at for at in range(count) if len(following[at]) > 1):
            decided = 0
            for other in following[at]:
                decided |= after[other] & ~(after[at] & ~(1 << at))
            for one in re.finditer("1", f"{decided:b}"[::-1]):
                deciders[one.start()].append(at)
        return deciders

    def live(self, pure: set[str]) -> set[int]:
        definitions, deciders = self._definitions(), self._deciders()
        waiting = [
            at
            for at, step in enumerate(self.steps)
            if step.has_effect or step.returns_value or (step.operation == "call" and step.target not in pure)
        ]
        live, needed = set(waiting), set[str]()
        while waiting:
            at = waiting.pop()
            names = set(self.steps[at].uses) - needed
            needed |= names
            waiting += (new := {*deciders[at], *(each for name in names for each in definitions[name])} - live)
            live |= new
        return live


@dataclass(frozen=True)
class Liveness:
    """By symbol: the statements that matter, and all that do work, of the functions that kernels reach.

    A function whose every call is without effect has no live statement.
    """

    live: dict[str, set[int]]
    working: dict[str, set[int]]


def liveness(functions: Mapping[str, Function], kernels: list[str]) -> Liveness:
    bodies: dict[str, _Body] = {}
    waiting = list(kernels)
    while waiting:
        if (symbol := waiting.pop()) in functions and symbol not in bodies:
            bodies[symbol] = _Body(functions[symbol])
            waiting += [step.target for step in bodies[symbol].steps if step.operation == "call"]
    pure = {symbol for symbol, body in bodies.items() if not any(step.has_effect for step in body.steps)}
    while impure := {s for s in pure if any(e.operation == "call" and e.target not in pure for e in bodies[s].steps)}:
        pure -= impure

    live: dict[str, set[int]] = {}
    waiting = list(kernels)
    while waiting:
        if (symbol := waiting.pop()) in bodies and symbol not in live:
            live[symbol], steps = bodies[symbol].live(pure), bodies[symbol].steps
            waiting += [steps[at].target for at in live[symbol] if steps[at].operation == "call"]
    working = {
        symbol: {at for at, step in enumerate(body.steps) if step.is_conditional or step.operation not in _IDLE}
        for symbol, body in bodies.items()
    }
    return Liveness({symbol: live.get(symbol, set()) for symbol in bodies}, working)
