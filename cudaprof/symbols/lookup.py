"""Looks up addresses in a binary, once it is sure that the file is still the binary that ran."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from cudaprof.symbols.binutils import BinaryState, Place, binary_state, has_binutils, places_in
from cudaprof.symbols.owners import native_owner
from cudaprof.symbols.shell import Shell
from cudaprof.symbols.source_text import LineTexts, line_texts
from cudaprof.trace.manifest import Problem
from cudaprof.trace.ownership import Owner


@dataclass(frozen=True)
class Binary:
    """A program or a library, as a process had loaded it."""

    path: str
    build_id: str
    # Without a build id, it is known only by its being on that host, and unchanged since the process started.
    host: str | None = None
    started_ns: int = 0

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    def matches(self, state: BinaryState | None) -> bool:
        """Says whether the file that has this state is this binary."""
        if state is None or state.build_id != self.build_id:
            return False
        if self.build_id:
            return True
        return state.host == self.host and state.changed_ns <= self.started_ns


@dataclass(frozen=True)
class BinarySymbols:
    """What was learnt of a binary. Each address that was asked for is in `places`, even if nothing is known of it."""

    binary: Binary
    places: dict[int, list[Place]]
    texts: LineTexts = field(default_factory=dict)
    # Why it could not be read.
    problem: Problem | None = None


def look_up(binary: Binary, addresses: Collection[int], shell: Shell, copies: Path | None = None) -> BinarySymbols:
    """Names the addresses. If the binary is not at its path, a copy of it may be in the folder `copies`."""

    def failed(code: str, reason: str) -> BinarySymbols:
        problem = Problem(code, f"No function or line of {binary.path} is named, since {reason}")
        return BinarySymbols(binary, {address: [] for address in addresses}, problem=problem)

    if not has_binutils(shell):
        return failed("no_binutils", f"{shell} lacks addr2line, nm or readelf. Install the package binutils.")

    state = binary_state(shell, binary.path)
    if binary.matches(state):
        places = places_in(shell, binary.path, addresses)
        texts = line_texts(shell, binary.path, _lines_of_user(places))
        if binary_state(shell, binary.path) == state:  # A build may have replaced it meanwhile.
            return BinarySymbols(binary, places, texts)
    elif copies and binary.matches(binary_state(shell, str(copies / binary.name))):
        # The date of a copy does not tell which sources it was built from, so none are read.
        return BinarySymbols(binary, places_in(shell, str(copies / binary.name), addresses))

    if state is None:
        remedy = "To import spools elsewhere, put a copy of it beside them."
        return failed("binary_missing", f"it cannot be read on {shell}. {remedy}")
    return failed("binary_changed", f"the file on {shell} is no longer the one that ran.")


def _lines_of_user(places: Mapping[int, list[Place]]) -> dict[str, set[int]]:
    """Returns the numbers of the user's lines among the places, by file."""
    lines = defaultdict(set)
    for inlined in places.values():
        for place in inlined:
            if place.file and place.line and native_owner(place) is Owner.USER:
                lines[place.file].add(place.line)
    return lines
