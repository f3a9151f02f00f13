"""Withholds the verdicts of draws whose change may belong to a neighbour.

A GPU starts on the next draws while a long draw ends, so the long draw's time includes a part of their time.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from cudaprof.analysis.compare.noise import CHANGED, Verdict
from cudaprof.analysis.ranges.numbering import without_numbers
from cudaprof.results.table import Record

# Each draw's name with the markers above it, in the frame's order.
Draws = Mapping[str, Sequence[str]]


def _overlapped(rows: Sequence[Record], draws: Draws) -> Iterator[tuple[Record, Record]]:
    """Yields (draw, cause) for each draw whose change is opposite to, and smaller than, that of a draw before it.

    That earlier draw is the *cause*. Several draws in a row may offset the cause's change, until none is left.
    """
    by_name = {row["name"]: row for row in rows}
    cause = None
    unexplained_ns = 0.0
    rows_in_frame_order = [by_name[name] for name in draws if name in by_name]
    for row in rows_in_frame_order:
        change_ns = row["change_ns"]
        is_in_both = row["base_calls"] and row["new_calls"]
        offsets_cause = change_ns * unexplained_ns < 0 and abs(change_ns) < abs(unexplained_ns)
        if cause and is_in_both and offsets_cause:
            unexplained_ns += change_ns
            yield row, cause
        else:
            cause = row if row["verdict"] in CHANGED else None
            unexplained_ns = change_ns


def doubted_draws(rows: Sequence[Record], draws: Draws) -> list[Record]:
    """Returns the rows, without a verdict for the draws whose change may be a neighbour's."""
    causes = {row["name"]: cause for row, cause in _overlapped(rows, draws)}

    def doubted(row: Record) -> Record:
        if row["name"] not in causes or row["verdict"] not in CHANGED:
            return row
        _, _, name_without_markers = causes[row["name"]]["name"].rpartition(" / ")
        return row | {
            "verdict": str(Verdict.INCONCLUSIVE),
            "why": f"the GPU may overlap it with {name_without_markers}",
        }

    return [doubted(row) for row in rows]


def doubted_groups(groups: Sequence[Record], rows: Sequence[Record], draws: Draws) -> list[Record]:
    """Returns the markers or families, without a verdict where overlapped draws make up at least half the change."""
    overlapped_ns: dict[str, float] = defaultdict(float)
    for row, _ in _overlapped(rows, draws):
        for key in _groups_of(row, draws):
            overlapped_ns[key] += row["change_ns"]

    def doubted(group: Record) -> Record:
        is_marker = "name" in group
        key = without_numbers(group["name"]) if is_marker else group["family"]
        if group["verdict"] in CHANGED and overlapped_ns[key] / group["change_ns"] >= 0.5:
            return group | {"verdict": str(Verdict.INCONCLUSIVE)}
        return group

    return [doubted(group) for group in groups]


def _groups_of(row: Record, draws: Draws) -> set[str]:
    """Returns a draw's family, and the path of each marker above it."""
    markers = draws[row["name"]]
    paths = [" › ".join(markers[:depth]) for depth in range(1, len(markers) + 1)]
    return {row["family"], *map(without_numbers, paths)}
