"""Tells which rows of the lanes hold an event in view, since the others take no height."""

from collections.abc import Iterable, Mapping

from cudaprof.analysis.timeline.lanes import Lane
from cudaprof.trace.filter import Span

# Looking into a row takes time from a frame. Beyond this many rows, lanes are shown whole.
_MOST_ROWS_EXAMINED = 400


class FilledRows:
    """`rows` has the numbers of each lane's filled rows. `shifts_ns` has the time by which a lane is moved left."""

    def __init__(self, shifts_ns: Mapping[Lane, int]) -> None:
        self.rows: dict[Lane, tuple[int, ...]] = {}
        self._shifts_ns = shifts_ns

    def update(self, lanes: Iterable[Lane], span: Span, may_shrink: bool) -> bool:
        """Looks at the lanes in this span, and returns whether any has changed.

        Unless `may_shrink`, a row that was filled stays so. That keeps the lanes calm while the user moves about.
        """
        rows = {}
        examined = 0
        for lane in lanes:
            examined += len(lane.rows)
            if examined > _MOST_ROWS_EXAMINED:
                break
            kept = () if may_shrink else self.rows.get(lane, ())
            numbers = range(len(lane.rows))
            rows[lane] = tuple(number for number in numbers if number in kept or self._is_filled(lane, number, span))
        has_changed = rows != self.rows
        self.rows = rows
        return has_changed

    def _is_filled(self, lane: Lane, row_number: int, span: Span) -> bool:
        shift_ns = self._shifts_ns.get(lane, 0)
        return lane.rows[row_number].has_events_within(span.start_ns + shift_ns, span.end_ns + shift_ns)
