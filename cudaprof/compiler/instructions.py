"""What each instruction of a PTX function reads and writes, and whether it has an effect."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from cudaprof.compiler.ptx import Function, Statement

# These do nothing but set their first operand.
_PURE_OPERATIONS = {
    *("add", "addc", "sub", "subc", "mul", "mul24", "mad", "madc", "mad24", "fma", "div", "rem"),
    *("abs", "neg", "min", "max", "sad", "copysign", "testp", "dp2a", "dp4a"),
    *("rcp", "sqrt", "rsqrt", "sin", "cos", "lg2", "ex2", "tanh"),
    *("and", "or", "xor", "not", "cnot", "lop3", "shl", "shr", "shf"),
    *("popc", "clz", "bfind", "brev", "bfe", "bfi"),
    *("set", "setp", "selp", "slct", "mov", "prmt", "cvt", "cvta", "isspacep", "ld", "ldu"),
}
# With one of these modifiers, an instruction's order among the other instructions matters.
_ORDERING_MODIFIERS = {"volatile", "relaxed", "acquire", "cc"}
_ADDRESSING_OPERATIONS = {"add", "sub", "mov", "cvta"}
_IDLE_OPERATIONS = {"bra", "ret", "mov"}
_STACK_POINTERS = ("%SP", "%SPL")

_PARTS = re.compile(r"(?:@!?(?P<guard>\S+)\s+)?(?P<opcode>\S+)\s*(?P<operands>.*)")
_CALL = re.compile(r"(?:\((?P<result>.*?)\)\s*,\s*)?(?P<callee>[\w$%]+)(?P<arguments>.*)")
_NAME = re.compile(r"%?[A-Za-z_$][\w$]*")
_STACK_OFFSET = re.compile(r"%SPL?(?:\+|, )(\d+)")


@dataclass
class Instruction:
    """A PTX instruction. `reads` and `writes` name registers, parameters and variables on the stack.

    `target` is the label that a branch leads to, or the symbol of a called function. `address` is
    the register through which memory is loaded or stored. `stack_offset` is the constant added to a stack
    pointer. `has_effect` says that the instruction may matter even if nothing reads its `writes`, as a store does.
    """

    operation: str
    reads: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)
    has_effect: bool = False
    is_conditional: bool = False
    returns_value: bool = False
    target: str = ""
    address: str = ""
    stack_offset: int = 0

    @property
    def is_call(self) -> bool:
        return self.operation == "call"

    @property
    def does_work(self) -> bool:
        """Whether this is more than a copy or a plain jump, which even a declaration or a brace may compile to."""
        return self.is_conditional or self.operation not in _IDLE_OPERATIONS


def read_instructions(function: Function) -> list[Instruction]:
    """Returns an instruction for each statement. Variables on the stack count as registers."""
    instructions = [_parse(statement) for statement in function.statements]
    _name_stack_variables(instructions)
    return instructions


def writers_by_name(instructions: Sequence[Instruction]) -> defaultdict[str, list[int]]:
    """Returns the indices of the instructions that write each name."""
    writers = defaultdict(list)
    for index, instruction in enumerate(instructions):
        for name in instruction.writes:
            writers[name].append(index)
    return writers


def _parse(statement: Statement) -> Instruction:
    parts = _PARTS.match(statement.text)
    if not parts:  # What is not understood must not be taken for removable.
        return Instruction("", has_effect=True)
    operation, *modifiers = parts["opcode"].split(".")
    operands = parts["operands"]
    instruction = Instruction(operation)
    if parts["guard"]:
        instruction.is_conditional = True
        instruction.reads += _names(parts["guard"], statement.scope)
    if offset := _STACK_OFFSET.search(operands):
        instruction.stack_offset = int(offset[1])

    call = _CALL.match(operands) if instruction.is_call else None
    if call:
        instruction.target = call["callee"]
        instruction.writes = _names(call["result"] or "", statement.scope)
        instruction.reads += _names(call["arguments"], statement.scope)
    elif operation == "bra":
        instruction.target = operands.strip()
    elif operation != "ret":
        _add_operands(instruction, modifiers, operands, statement.scope)
    return instruction


def _add_operands(instruction: Instruction, modifiers: list[str], operands: str, scope: int) -> None:
    """Fills in an instruction whose first operand is its destination, which may be a vector."""
    first, _, others = operands.partition("}" if operands.startswith("{") else ",")
    destinations = _names(first, scope)
    sources = _names(others, scope)
    operation = instruction.operation
    is_ordered = not _ORDERING_MODIFIERS.isdisjoint(modifiers)

    if operation == "st" and "param" in modifiers:
        instruction.writes = destinations
        instruction.reads += sources
        instruction.returns_value = "func_retval" in first
    elif operation == "st" and not is_ordered:
        instruction.has_effect = True
        instruction.address = destinations[0] if destinations else ""
        instruction.reads += sources
    elif operation == "ld" and "param" not in modifiers:
        instruction.has_effect = is_ordered
        instruction.writes = destinations
        instruction.address = sources[0] if sources else ""
    elif operation in _PURE_OPERATIONS and not is_ordered:
        instruction.writes = destinations
        instruction.reads += sources
    else:  # Its first operand may be read or written.
        instruction.has_effect = True
        instruction.writes = destinations
        instruction.reads += destinations + sources


def _names(operands: str, scope: int) -> list[str]:
    """Returns the names in the operands. All calls name their parameters alike, so those get `scope` appended."""
    names = []
    for name in _NAME.findall(operands):
        if name.startswith(("param", "retval")):
            name = f"{name}#{scope}"
        names.append(name)
    return names


def _name_stack_variables(instructions: Sequence[Instruction]) -> None:
    """Turns each load and store on the stack into a read or a write of a variable's name.

    A variable is known by the offset at which it begins. A variable has escaped if its address is passed on.
    """
    pointers = _stack_pointers(instructions)
    escaped = [f"stack {offset}" for offset in _escaped_variables(instructions, pointers)]
    starts = sorted({0, *pointers.values()})
    for instruction in instructions:
        variable = pointers.get(instruction.address)
        if instruction.address in _STACK_POINTERS:
            # The offset may lie within a variable, which is then the last to start at or before it.
            variable = starts[bisect_right(starts, instruction.stack_offset) - 1]

        if variable is not None and instruction.operation == "st":
            instruction.has_effect = False
            instruction.writes = [f"stack {variable}"]
        elif variable is not None:
            instruction.reads.append(f"stack {variable}")
        elif instruction.has_effect or instruction.address or instruction.is_call:
            # Once a variable's address is passed on, whatever reads memory may read that variable.
            instruction.reads += escaped
        instruction.reads.append(instruction.address)


def _stack_pointers(instructions: Sequence[Instruction]) -> dict[str, int]:
    """Returns the registers that can only point into one variable on the stack, each with that variable's offset."""
    writers = writers_by_name(instructions)
    pointers: dict[str, int] = {}
    for instruction in instructions:
        if instruction.operation not in _ADDRESSING_OPERATIONS or len(instruction.writes) != 1:
            continue
        (register,) = instruction.writes
        if register in _STACK_POINTERS or len(writers[register]) != 1:
            continue
        variables = set()
        for name in instruction.reads:
            if name in _STACK_POINTERS:
                variables.add(instruction.stack_offset)
            elif name in pointers:
                variables.add(pointers[name])
        if len(variables) == 1:
            pointers[register] = variables.pop()
    return pointers


def _escaped_variables(instructions: Sequence[Instruction], pointers: dict[str, int]) -> set[int]:
    """Returns the offsets of the variables whose address goes anywhere but into another of the `pointers`."""
    escaped: set[int] = set()
    for instruction in instructions:
        makes_pointer = instruction.writes and all(name in pointers for name in instruction.writes)
        if not makes_pointer:
            escaped.update(pointers[name] for name in instruction.reads if name in pointers)
    return escaped
