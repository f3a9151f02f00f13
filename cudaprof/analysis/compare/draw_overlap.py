"""A GPU starts on the next draws while a long one ends, so that one's time holds a part of theirs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from cudaprof.analysis.compare.noise import CHANGED, Verdict
from cudaprof.analysis.steps.annotations import without_numbers

Row = dict[str, Any]
# Each draw's name with the markers above it, in the frame's order.
Draws = Mapping[str, Sequence[str]]


def _overlapped(rows: Sequence[Row], draws: Draws) -> Iterator[tuple[Row, Row]]:
    """Yields each draw that follows a changed one and moved the other way, with that one, if it can account for it."""
    by_name = {row["name"]: row for row in rows}
    cause = None
    unexplained_ns = 0.0
    for row in filter(None, map(by_name.get, draws)):
        change_ns = row["change_ns"]
        is_in_both = row["base_calls"] and row["new_calls"]
        offsets_cause = change_ns * unexplained_ns < 0 and abs(change_ns) < abs(unexplained_ns)
        if cause and is_in_both and offsets_cause:
            unexplained_ns += change_ns
            yield row, cause
        else:
            cause = row if row["verdict"] in CHANGED else None
            unexplained_ns = change_ns


def doubted_draws(rows: Sequence[Row], draws: Draws) -> list[Row]:
    """Returns the rows, without a verdict for the draws whose change may be a neighbour's."""
    causes = {row["name"]: cause["name"].rpartition(" / ")[2] for row, cause in _overlapped(rows, draws)}
    return [
        row | {"verdict": str(Verdict.INCONCLUSIVE), "why": f"the GPU may overlap it with {causes[row['name']]}"}
        if row["name"] in causes and row["verdict"] in CHANGED
        else row
        for row in rows
    ]


def doubted_groups(groups: Sequence[Row], rows: Sequence[Row], draws: Draws) -> list[Row]:
    """Returns the markers or families, without a verdict for those with half their change in overlapped draws."""
    moved = [(_groups_of(row, draws), row["change_ns"]) for row, _ in _overlapped(rows, draws)]

    def is_doubtful(group: Row) -> bool:
        key = without_numbers(group["name"]) if "name" in group else group["family"]
        return bool(sum(ns for keys, ns in moved if key in keys) / group["change_ns"] >= 0.5)

    return [
        group | {"verdict": str(Verdict.INCONCLUSIVE)} if group["verdict"] in CHANGED and is_doubtful(group) else group
        for group in groups
    ]


def _groups_of(row: Row, draws: Draws) -> set[str]:
    markers = draws[row["name"]]
    return {row["family"], *(without_numbers(" › ".join(markers[: n + 1])) for n in range(len(markers)))}
