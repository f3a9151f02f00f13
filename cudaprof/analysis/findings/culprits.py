"""Sums up *suspects*, which are stacks with an amount that they are blamed for, by the user's line.

A suspect is *inferred* if the host was not sampled during the time in question. All that is known then is that the time
passed between two CUDA calls, so the suspect has the stacks of both.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from cudaprof.analysis.code.doings import called_operator, library_work
from cudaprof.analysis.code.stacks import Stacks
from cudaprof.analysis.findings.finding import Culprit
from cudaprof.analysis.findings.majority import majority

# A line is named only if it holds at least this share.
FAIR_SHARE = 0.3
# A part of a module's path that is only digits, as the 3 in "layers.3.mlp".
_LAYER_NUMBER = re.compile(r"(?<![^.])\d+(?![^.])")


@dataclass(frozen=True)
class Suspect:
    """A stack that is blamed for an `amount` in all, on `count` occasions."""

    stack_id: int
    # If it is inferred, this is the stack of the CUDA call before the time, and `stack_id` that of the call after it.
    previous_id: int
    is_inferred: bool
    amount: float
    count: int


def summed_suspects(suspects: pa.Table) -> list[Suspect]:
    """Returns each distinct suspect of the table once."""
    keys = ["stack_id", "previous_id", "is_inferred"]
    sums = suspects.group_by(keys, use_threads=False).aggregate([("amount", "sum"), ("amount", "count")])
    named = sums.rename_columns({"amount_sum": "amount", "amount_count": "count"})
    return [Suspect(**row) for row in named.to_pylist()]


@dataclass(frozen=True)
class BlamedLine:
    """The suspects of one line, and their `share` of all blame."""

    # The line, as in "train.py:21".
    place: str
    # For inferred time, the line of the CUDA call before it. None if that is the same line, or not known.
    previous_place: str | None
    suspects: Sequence[Suspect]
    share: float

    def most(self, describe: Callable[[int], str | None]) -> str | None:
        """Returns the description that fits the stacks with more than half of the line's blame, if there is one."""
        return majority((describe(suspect.stack_id), suspect.amount) for suspect in self.suspects)

    @property
    def is_inferred(self) -> bool:
        """Whether more than half of the line's blame is inferred."""
        inferred = (suspect for suspect in self.suspects if suspect.is_inferred)
        return 2 * _total(inferred) > _total(self.suspects)

    def culprit(self, stacks: Stacks) -> Culprit:
        """Describes the line for the user."""
        stack_id = max(self.suspects, key=lambda suspect: suspect.amount).stack_id
        site = stacks.site(stack_id)
        previous_place = self.previous_place
        if self.is_inferred and not previous_place and self._follows_known_call(stacks):
            previous_place = self.place  # The call before was made from this very line.
        return Culprit(
            place=self.place,
            file=site.user_file,
            line=site.user_line,
            text=stacks.stripped_text(site.user_file, site.user_line) or None,
            share=self.share,
            within=self._within(stacks),
            is_inferred=self.is_inferred,
            previous_place=previous_place,
            stack_id=stack_id,
        )

    def _follows_known_call(self, stacks: Stacks) -> bool:
        return any(stacks.site_text(stacks.site(suspect.previous_id)) for suspect in self.suspects)

    def _within(self, stacks: Stacks) -> str | None:
        """Words what the line was mostly in, as closely as holds for more than half of its blame."""
        amounts = [suspect.amount for suspect in self.suspects]
        of_stack = {suspect.stack_id: _descriptions(stacks, suspect.stack_id) for suspect in self.suspects}
        of_suspects = [of_stack[suspect.stack_id] for suspect in self.suspects]
        # Each turn tries one way of describing on all suspects, beginning with the most telling.
        for descriptions in zip(*of_suspects, strict=True):
            if words := majority(zip(descriptions, amounts, strict=True)):
                return words
        return None


def _descriptions(stacks: Stacks, stack_id: int) -> list[str | None]:
    """Lists the ways to say what a stack is in, the most telling first. Each is None where it does not apply.

    They read like "a DataLoader", "layers.3 (aten::linear)", "layers.* (aten::linear)", "aten::linear", "layers.3" and
    "layers.*".
    """
    frames = stacks.frames(stack_id)
    operator = called_operator(frames)
    module = stacks.site(stack_id).module
    any_layer = module and _of_any_layer(module)
    with_operator = [f"{path} ({operator})" if path and operator else None for path in (module, any_layer)]
    return [library_work(frames), *with_operator, operator, module, any_layer]


def _of_any_layer(module: str) -> str | None:
    """Returns the module's path with "*" for its layers' numbers, or None if nothing else would be left."""
    pattern = _LAYER_NUMBER.sub("*", module)
    return pattern if pattern.strip("*.") else None


def _call_place(stacks: Stacks, stack_id: int) -> str | None:
    """Words where a CUDA call was made. The host is no longer at a line when that line's backward pass runs."""
    site = stacks.site(stack_id)
    place = stacks.site_text(site)
    return f"{place} (backward)" if place and site.is_backward else place


def _total(suspects: Iterable[Suspect]) -> float:
    return sum(suspect.amount for suspect in suspects)


def blamed_lines(suspects: Iterable[Suspect], stacks: Stacks) -> list[BlamedLine]:
    """Returns the user's lines, that with most blame first. Blame that has no line counts in the shares too."""
    by_places: dict[tuple[str | None, str | None], list[Suspect]] = defaultdict(list)
    for suspect in suspects:
        if suspect.is_inferred:
            place = _call_place(stacks, suspect.stack_id)
        else:
            place = stacks.site_text(stacks.site(suspect.stack_id))
        previous_place = _call_place(stacks, suspect.previous_id)
        # Time between two lines belongs to neither, and so stays apart from their own.
        by_places[place, None if previous_place == place else previous_place].append(suspect)

    # An amount is negative where a line does less in the steps that are blamed than in the others.
    blamed = {places: members for places, members in by_places.items() if _total(members) > 0}
    whole = sum(map(_total, blamed.values()))
    lines = [
        BlamedLine(place, previous_place, members, _total(members) / whole)
        for (place, previous_place), members in blamed.items()
        if place
    ]
    return sorted(lines, key=lambda line: (-line.share, line.place))
