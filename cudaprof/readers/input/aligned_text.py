"""Tables of plain text, whose columns are marked by a rule of dashes."""

import re
from dataclasses import dataclass

_RULE = re.compile(r" *-{2,}(?: +-{2,})+ *")


@dataclass(frozen=True)
class Rule:
    """A line of dashes. `spans` are where each column starts and ends."""

    spans: tuple[tuple[int, int], ...]

    @classmethod
    def parse(cls, text: str) -> "Rule | None":
        if not _RULE.fullmatch(text):
            return None
        return cls(tuple(dashes.span() for dashes in re.finditer("-+", text)))

    @property
    def end(self) -> int:
        """Returns where the last column ends."""
        return self.spans[-1][1]

    def cells(self, text: str) -> list[str] | None:
        """Splits a line into its cells, or returns None if anything stands outside the columns."""
        cells = []
        previous_end = 0
        for start, end in self.spans:
            if text[previous_end:start].strip():
                return None
            cells.append(text[start:end].strip())
            previous_end = end
        # The last column may be wider than its dashes.
        last_start, _ = self.spans[-1]
        cells[-1] = text[last_start:].strip()
        return cells
