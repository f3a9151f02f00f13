"""Takes several files in a known order, though the work on each runs off the UI thread."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

# What is to happen once a command has succeeded.
Then = Callable[[], object]


def nothing() -> None:
    pass


def in_name_order(paths: Iterable[Path]) -> list[Path]:
    """Sorts paths by their files' names as people do, so that run-2 comes before run-10."""

    def key(path: Path) -> list[tuple[str, int]]:
        pieces = re.findall(r"(\D*)(\d*)", path.stem.casefold())
        return [(text, int(digits or -1)) for text, digits in pieces]

    return sorted(sorted(paths), key=key)


def in_turn(steps: Sequence[Callable[[Then], object]], then: Then = nothing) -> None:
    """Starts each step when the one before has called the function that it was given. `then` follows the last."""
    if steps:
        steps[0](partial(in_turn, steps[1:], then))
    else:
        then()
