"""Named values in a tree: a pipeline's state, or a shader's variables."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cudaprof.debugger.radix import Radix
from cudaprof.frames.helper.protocol import Role, SentNode

# The names that lead to a node, such as ("Rasteriser", "Cull").
NodePath = tuple[str, ...]

# A number below this surely fits a float of 32 bits.
_FLOAT32_LIMIT = 3e38


@dataclass(frozen=True)
class Node:
    """A text or some numbers, under a name that none of its siblings has."""

    name: str
    value: str | tuple[float, ...]
    type: str = ""
    members: tuple["Node", ...] = ()
    role: Role = Role.OTHER

    def text(self, radix: Radix = Radix.DECIMAL) -> str:
        if isinstance(self.value, str):
            return self.value
        return numbers_text(self.value, radix)


def read_nodes(sent_nodes: Sequence[Any]) -> tuple[Node, ...]:
    """Returns the nodes that RenderDoc's helper process has sent.

    If siblings share a name, as shadowed variables do, the later siblings are numbered: `x`, `x (2)`.
    """
    nodes: dict[str, Node] = {}
    for fields in sent_nodes:
        sent = SentNode(*fields)
        name = _unused_name(sent.name, nodes)
        value = sent.value if isinstance(sent.value, str) else tuple(sent.value)
        nodes[name] = Node(name, value, type=sent.type, members=read_nodes(sent.members), role=Role(sent.role))
    return tuple(nodes.values())


def flat(nodes: Sequence[Node], parent_path: NodePath = ()) -> Iterator[tuple[NodePath, Node]]:
    """Yields the nodes at any depth with their paths, each before its members."""
    for node in nodes:
        path = (*parent_path, node.name)
        yield path, node
        yield from flat(node.members, path)


def changed(before: Sequence[Node], now: Sequence[Node]) -> frozenset[NodePath]:
    """Returns the paths of the values that differ, or that are in only one of the two trees."""
    old_texts = {path: node.text() for path, node in flat(before)}
    new_texts = {path: node.text() for path, node in flat(now)}
    paths = old_texts.keys() | new_texts.keys()
    return frozenset(path for path in paths if old_texts.get(path) != new_texts.get(path))


def numbers_text(numbers: Sequence[float], radix: Radix) -> str:
    """Returns numbers with commas between them. A float gets the fewest digits that identify it exactly."""
    return ", ".join(_number_text(number, radix) for number in numbers)


def _number_text(number: float, radix: Radix) -> str:
    if isinstance(number, int):
        return radix.show(number)
    is_float32 = abs(number) < _FLOAT32_LIMIT and float(np.float32(number)) == number
    text = str(np.float32(number)) if is_float32 else str(number)
    return text.removesuffix(".0")


def _unused_name(name: str, used_names: Container[str]) -> str:
    candidate = name
    number = 1
    while candidate in used_names:
        number += 1
        candidate = f"{name} ({number})"
    return candidate
