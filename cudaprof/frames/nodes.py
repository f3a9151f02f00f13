"""Named values in a tree: a pipeline's state, or a shader's variables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cudaprof.debugger.radix import Radix

Path = tuple[str, ...]


def numbers_text(numbers: Sequence[float], radix: Radix) -> str:
    """A float gets the fewest digits that tell it from its neighbours."""

    def text(number: float) -> str:
        if isinstance(number, int):
            return radix.show(number)
        is_single = abs(number) < 3e38 and float(np.float32(number)) == number
        return str(np.float32(number) if is_single else number).removesuffix(".0")

    return ", ".join(map(text, numbers))


@dataclass(frozen=True)
class Node:
    name: str
    value: str | tuple[float, ...]
    type: str = ""
    members: tuple["Node", ...] = ()

    @classmethod
    def read(cls, rows: Sequence[Any]) -> tuple["Node", ...]:
        """Of those that share a name, as shadowed variables do, the later ones are numbered."""
        found: dict[str, Node] = {}
        for name, value, type, members in rows:
            own = next(
                each for each in (name + f" ({n})" * (n > 1) for n in range(1, len(rows) + 2)) if each not in found
            )
            found[own] = cls(own, value if isinstance(value, str) else tuple(value), type, cls.read(members))
        return tuple(found.values())

    def text(self, radix: Radix = Radix.DECIMAL) -> str:
        return self.value if isinstance(self.value, str) else numbers_text(self.value, radix)


def flat(nodes: Sequence[Node], above: Path = ()) -> Iterator[tuple[Path, Node]]:
    for node in nodes:
        yield (path := (*above, node.name)), node
        yield from flat(node.members, path)


def changed(before: Sequence[Node], now: Sequence[Node]) -> frozenset[Path]:
    """The values that differ, came or went."""
    old, new = ({path: node.text() for path, node in flat(nodes)} for nodes in (before, now))
    return frozenset(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))
