"""The variables of a shader's source, at one step of a run.

RenderDoc keeps values in inputs, constants and registers, which are called holders here. A variable of the source has
no value of its own. Its `variables` are references, each to one component of a holder: a float3 has three.
`trace` is RenderDoc's `ShaderDebugTrace` of the run.
"""

from collections.abc import Iterator
from typing import Any

import renderdoc as rd

from .describing import numbers, type_name, variable_node
from .protocol import CONSTANTS, GLOBALS, INPUTS, LOCALS, OUTPUTS, REGISTERS, SentNode

# The holders, by their kind (input, constant or register) and their path.
Holders = dict[tuple[Any, str], Any]

_NOT_SET = "not set"
# RenderDoc fills a variable with the byte 0xCC until it is written. These are a float, an int and a uint of such bytes.
_UNWRITTEN_VALUES = {-107374176.0, -858993460, 0xCCCCCCCC}


def variable_groups(trace: Any, local_variables: Any, registers: list[Any]) -> list[SentNode]:
    """Returns a node for each group of variables that is not empty."""
    holders_by_kind = {
        rd.DebugVariableType.Input: trace.inputs,
        rd.DebugVariableType.Constant: trace.constantBlocks,
        rd.DebugVariableType.Variable: registers,
    }
    holders: Holders = {}
    for kind, variables in holders_by_kind.items():
        for path, holder in _with_paths(variables):
            holders[kind, path] = holder

    groups: dict[str, list[SentNode]] = {
        LOCALS: [_resolved(variable, holders) for variable in local_variables],
        OUTPUTS: [],
        INPUTS: [],
        CONSTANTS: [],
        GLOBALS: [],
        REGISTERS: [variable_node(register) for register in registers],
    }
    for variable in trace.sourceVars:
        if title := _group_of(variable):
            groups[title].append(_resolved(variable, holders))
    return [_with_unwritten_marked(SentNode(title, members=members)) for title, members in groups.items() if members]


def _group_of(variable: Any) -> str:
    """Returns the group of a variable that is not local, or "" if it is not shown."""
    if not variable.variables:
        return ""
    kind = variable.variables[0].type
    if kind == rd.DebugVariableType.Input:
        return INPUTS
    if kind == rd.DebugVariableType.Constant:
        return CONSTANTS
    if kind != rd.DebugVariableType.Variable:  # Such as a texture.
        return ""
    if variable.signatureIndex >= 0:  # The signature lists the shader's inputs and outputs.
        return OUTPUTS
    if variable.name.startswith("gl_PerVertex"):  # This block's used members are already among the outputs.
        return ""
    return GLOBALS


def _with_paths(variables: Any, parent_path: str = "") -> Iterator[tuple[str, Any]]:
    """Yields variables and their members at any depth, with paths such as `lights[2].colour`."""
    for variable in variables:
        if parent_path and not variable.name.startswith("["):
            path = f"{parent_path}.{variable.name}"
        else:
            path = parent_path + variable.name
        yield path, variable
        yield from _with_paths(variable.members, path)


def _resolved(variable: Any, holders: Holders) -> SentNode:
    """Returns a variable of the source with the values that its holders have."""
    name = variable.name.removeprefix("gl_PerVertex_var.")
    references = list(variable.variables)
    if not references or any((reference.type, reference.name) not in holders for reference in references):
        return SentNode(name, _NOT_SET)
    first_holder = holders[references[0].type, references[0].name]
    is_scalar = variable.rows == 1 and variable.columns == 1
    # Only a scalar fits in one component. For anything else, a lone reference is taken to mean its whole holder.
    means_whole_holder = len(references) == 1 and not is_scalar
    if first_holder.members or means_whole_holder:  # A holder with members is a structure or an array.
        return variable_node(first_holder, name)
    values = []
    for reference in references:
        components = numbers(holders[reference.type, reference.name])
        if reference.component < len(components):
            values.append(components[reference.component])
    return SentNode(name, values, type_name(variable))


def _with_unwritten_marked(node: SentNode) -> SentNode:
    """Returns the tree with "not set" for each value whose components all still hold RenderDoc's filler."""
    is_unwritten = bool(node.value) and set(node.value) <= _UNWRITTEN_VALUES
    return node._replace(
        value=_NOT_SET if is_unwritten else node.value,
        members=[_with_unwritten_marked(member) for member in node.members],
    )
