"""Turns a graphics frame's `Node`s, such as a shader's variables, into the `Value`s that the debugger's tree shows."""

from collections.abc import Sequence

from cudaprof.debugger.radix import Radix
from cudaprof.debugger.values import Value
from cudaprof.frames.nodes import Node


def values_of(nodes: Sequence[Node], radix: Radix) -> list[Value]:
    values = []
    for node in nodes:
        children = tuple(values_of(node.members, radix))
        values.append(Value(node.name, node.text(radix), node.type, expandable=bool(children), children=children))
    return values
