"""Lays out how the peak of memory changed in a comparison, for a terminal and for a report."""

from collections.abc import Iterator

from cudaprof.analysis.compare.peaks import PeakChange
from cudaprof.reports.document import Cell, Grid, Paragraph
from cudaprof.results import columns as c
from cudaprof.results.table import Record
from cudaprof.results.units import Unit, show, size

# A line is listed if it changed by at least this share of the higher peak.
_NOTABLE_SHARE = 0.005


def peak_title(change: PeakChange) -> str:
    if change.base.bytes == change.new.bytes:
        return f"Peak memory: {size(change.new.bytes)} in both"
    percent = "" if change.percent is None else f" ({show(change.percent, Unit.CHANGE)})"
    return f"Peak memory: from {size(change.base.bytes)} to {size(change.new.bytes)}{percent}"


def peak_blocks(change: PeakChange, most_rows: int | None) -> Iterator[Grid | Paragraph]:
    """Yields the first lines with a notable change or, without `most_rows`, all lines."""
    if change.doubt:
        yield Paragraph(change.doubt)
    least_bytes = _NOTABLE_SHARE * max(change.base.bytes, change.new.bytes)
    records = change.lines.records()
    notable = [record for record in records if abs(record[c.BYTES_DIFFERENCE.key]) >= least_bytes]
    shown = records if most_rows is None else notable[:most_rows]
    if shown:
        yield Grid(("Line", "Base", "New", "Difference", "Source"), list(map(_cells, shown)), numbers=(1, 2, 3))
    if len(shown) < len(notable):
        yield Paragraph(f"… and {len(notable) - len(shown):,} more, with smaller differences.")


def _cells(record: Record) -> list[Cell]:
    change_bytes = record[c.BYTES_DIFFERENCE.key]
    sign = "+" if change_bytes > 0 else ""
    sizes = (size(record[c.BASE_BYTES.key]), size(record[c.NEW_BYTES.key]), sign + size(change_bytes))
    text = record[c.SOURCE_TEXT.key] or ""
    return [Cell(record[c.HOLDER.key]), *map(Cell, sizes), Cell(text, is_code=bool(text))]
