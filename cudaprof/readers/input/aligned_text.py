"""Tables of plain text, whose columns are marked by a rule of dashes."""

import re
from dataclasses import dataclass
from itertools import pairwise

_RULE = re.compile(r" *-{2,}(?: +-{2,})+ *")


@dataclass(frozen=True)
class Rule:
    """`spans` are where each column starts and ends."""

    spans: tuple[tuple[int, int], ...]

    @classmethod
    def parse(cls, text: str) -> "Rule | None":
        if not _RULE.fullmatch(text):
            return None
        return cls(tuple(dashes.span() for dashes in re.finditer("-+", text)))

    def cells(self, text: str) -> list[str] | None:
        """Returns None if anything stands outside the columns. The last column may be wider than its dashes."""
        margins = [(0, self.spans[0][0]), *((left[1], right[0]) for left, right in pairwise(self.spans))]
        if any(text[start:end].strip() for start, end in margins):
            return None
        return [text[start:end].strip() for start, end in self.spans[:-1]] + [text[self.spans[-1][0] :].strip()]
