"""What has changed in a kernel's page against that of a base session."""

from typing import Any, NamedTuple

from cudaprof.analysis.kernel import figures as f
from cudaprof.analysis.kernel.results import KernelPage
from cudaprof.analysis.stalls.changes import kernel_change
from cudaprof.analysis.stalls.results import SourceLine
from cudaprof.results import columns as c
from cudaprof.results.units import Unit, show

# The summary names these if they read differently, after the mean.
_SUMMED_UP = (c.CALLS, c.BOUND, c.REGISTERS, c.SHARED, c.GRID, c.BLOCK, c.OCCUPANCY)


class Change(NamedTuple):
    """A figure in the base and in the new session. A value that is not known is None."""

    column: c.Column
    base: Any
    new: Any

    @property
    def percent(self) -> float | None:
        """The change against the base, or None for what is no number or was zero."""
        if not isinstance(self.base, int | float) or not self.base or self.new is None:
            return None
        return float(100 * (self.new - self.base) / self.base)

    @property
    def texts(self) -> tuple[str, str]:
        return show(self.base, self.column.unit), show(self.new, self.column.unit)

    @property
    def is_visible(self) -> bool:
        """Whether the two values differ once they are rounded for reading."""
        return len(set(self.texts)) > 1

    @property
    def text(self) -> str:
        """The new value, after the base's if that is known and reads differently."""
        if self.base is not None and self.is_visible:
            return " → ".join(self.texts)
        return show(self.new, self.column.unit)


def changes(base: KernelPage, new: KernelPage) -> dict[c.Column, Change]:
    pairs = (Change(column, base.figures.get(column), new.figures.get(column)) for column in f.ALL)
    return {change.column: change for change in pairs if change.base is not None and change.new is not None}


def summary(base: KernelPage, new: KernelPage) -> str:
    """Words the main changes, as in "mean 2.00 ms → 1.00 ms (-50.0%), registers 32 → 40"."""
    changed = changes(base, new)
    words = []
    if mean := changed.get(c.MEAN):
        words.append(f"mean {' → '.join(mean.texts)} ({show(mean.percent, Unit.CHANGE)})")
    for column in _SUMMED_UP:
        if column in changed and changed[column].is_visible:
            words.append(f"{column.title.lower()} {' → '.join(changed[column].texts)}")
    return ", ".join(words) or "no change is known"


def base_shares_of_lines(base: KernelPage, new: KernelPage) -> dict[SourceLine, float]:
    """Returns the share that each of the new lines had in the base. A line that was edited or added is left out."""
    if not base.sampled or not new.sampled:
        return {}
    shares = {}
    for line in kernel_change(base.sampled, new.sampled).lines:
        if line.base and line.new and line.new.place:
            shares[line.new.place] = line.base.cost.share_percent
    return shares
