"""The arguments of one call of an operator, in the form that the table `operator_calls` has."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class OperatorArguments:
    """Each list has an entry for each argument, and is None if the file does not tell."""

    shapes: Sequence[Any]
    types: Sequence[str | None] | None = None
    settings: Sequence[Any] | None = None

    def stored(self) -> dict[str, str | None]:
        shapes: list[Any] = [shape if is_list_of_integers(shape) else [] for shape in self.shapes]
        return {"shapes": _as_json(shapes), "types": _as_json(self.types), "settings": _as_json(self.settings)}


def is_list_of_integers(value: Any) -> bool:
    """Says whether a value is a list of integers or flags. A list of tensors has a list of such lists as its shape."""
    return isinstance(value, list) and all(isinstance(item, int) for item in value)


def _as_json(values: Sequence[Any] | None) -> str | None:
    return None if values is None else json.dumps(values, separators=(",", ":"))
