"""Sums up *suspects*, which are stacks with an amount that they are blamed for, by the user's line."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from cudaprof.analysis.code.stacks import Stacks
from cudaprof.analysis.findings.doings import called_operator, pastime
from cudaprof.analysis.findings.finding import Culprit

# A line is named only if it holds at least this share.
FAIR_SHARE = 0.3
_LAYER_NUMBER = re.compile(r"(?<![^.])\d+(?![^.])")


@dataclass(frozen=True)
class Suspect:
    """A stack that is blamed for an `amount` in all, on `count` occasions. `suspects.py` tells what is inferred."""

    stack_id: int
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

    place: str
    previous_place: str | None
    suspects: Sequence[Suspect]
    share: float

    def most(self, describe: Callable[[int], str | None]) -> str | None:
        """Returns the description that fits the stacks with more than half of the line's blame, if there is one."""
        amounts: dict[str | None, float] = defaultdict(float)
        for suspect in self.suspects:
            amounts[describe(suspect.stack_id)] += suspect.amount
        commonest = max(amounts, key=amounts.__getitem__)
        return commonest if 2 * amounts[commonest] > _total(self.suspects) else None

    @property
    def is_inferred(self) -> bool:
        inferred = (suspect for suspect in self.suspects if suspect.is_inferred)
        return 2 * _total(inferred) > _total(self.suspects)

    def culprit(self, stacks: Stacks) -> Culprit:
        stack_id = max(self.suspects, key=lambda suspect: suspect.amount).stack_id
        site = stacks.site(stack_id)
        text = stacks.text(site.user_file, site.user_line) or ""
        previous_place = self.previous_place
        if self.is_inferred and not previous_place and self._follows_known_call(stacks):
            previous_place = self.place
        return Culprit(
            place=self.place,
            file=site.user_file,
            line=site.user_line,
            text=text.strip() or None,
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
        descriptions = {suspect.stack_id: _descriptions(stacks, suspect.stack_id) for suspect in self.suspects}
        for closeness in zip(*descriptions.values(), strict=True):
            if words := self.most(dict(zip(descriptions, closeness, strict=True)).__getitem__):
                return words
        return None


def _descriptions(stacks: Stacks, stack_id: int) -> list[str | None]:
    """Lists the ways to say what a stack is in, the most telling first. Each is None where it does not apply."""
    frames = stacks.frames(stack_id)
    operator = called_operator(frames)
    module = stacks.site(stack_id).module
    any_layer = module and _LAYER_NUMBER.sub("*", module)
    with_operator = [f"{path} ({operator})" if path and operator else None for path in (module, any_layer)]
    return [pastime(frames), *with_operator, operator, module, any_layer]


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
        place = stacks.site_text(stacks.site(suspect.stack_id))
        if suspect.is_inferred:
            place = _call_place(stacks, suspect.stack_id)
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
