"""Cuts time into stretches with about equally many rows, going only by the statistics of Parquet's row groups."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from cudaprof.trace.filter import LATEST_NS, Span
from cudaprof.trace.schema import STORED_TABLES
from cudaprof.trace.trace import Trace
from cudaprof.trace.writer import read_parquet

ALL_TIME = Span(-LATEST_NS, LATEST_NS)
# A stretch is best begun where a row group begins. For that, it may fall short of its size by this factor.
_LEAST_SHARE = 0.75
# Where many row groups cover the same time, each stretch must search them all. So that time is cut only this often.
_MOST_PARTS = 16


@dataclass(frozen=True)
class _RowGroup:
    """A part of a file that is read as one, with the earliest and the latest start of its rows."""

    first_ns: int
    last_ns: int
    rows: int


def cut_into_stretches(trace: Trace, tables: Sequence[str], rows_in_each: int) -> list[Span]:
    """Returns consecutive spans that cover all time.

    A filter leaves them as they are, except that the first and the last take in all time beyond the filter's span.
    """
    whole = trace.whole
    key = (_edges_ns, *tables, rows_in_each)
    all_edges_ns = whole.results.recall(key, lambda: _edges_ns(whole, tables, rows_in_each))
    wanted = trace.filter.span or ALL_TIME
    edges_ns = [edge_ns for edge_ns in all_edges_ns if wanted.start_ns < edge_ns < wanted.end_ns]
    return [Span(*ends) for ends in pairwise([ALL_TIME.start_ns, *edges_ns, ALL_TIME.end_ns])]


def _edges_ns(trace: Trace, tables: Sequence[str], rows_in_each: int) -> list[int]:
    """Returns the times at which one stretch ends and the next begins."""
    groups = [group for table in tables for group in _row_groups(trace, table)]
    if not groups:
        return []
    firsts_ns = np.array([group.first_ns for group in groups])
    lengths_ns = np.array([group.last_ns + 1 - group.first_ns for group in groups])
    rows = np.array([group.rows for group in groups])

    def rows_before(time_ns: int) -> float:
        """Estimates the number as if each group's rows were spread evenly over its time."""
        return float(rows @ np.clip((time_ns - firsts_ns) / lengths_ns, 0, 1))

    end_ns = int((firsts_ns + lengths_ns).max())
    edges_ns = [int(firsts_ns.min())]
    for candidate_ns in [*np.unique(firsts_ns).tolist(), end_ns]:
        start_ns = edges_ns[-1]
        share = (rows_before(candidate_ns) - rows_before(start_ns)) / rows_in_each
        if share >= _LEAST_SHARE or candidate_ns == end_ns:
            parts = min(max(math.floor(share), 1), _MOST_PARTS)
            edges_ns += [start_ns + (candidate_ns - start_ns) * part // parts for part in range(1, parts + 1)]
    return sorted(set(edges_ns))[1:-1]


def _row_groups(trace: Trace, table: str) -> Iterator[_RowGroup]:
    """Yields the row groups that hold any times, on the session's clock."""
    for path, offset_ns in trace.files_of(table):
        with read_parquet(path) as file:
            column = file.schema_arrow.get_field_index(STORED_TABLES[table].start_column)
            for number in range(file.metadata.num_row_groups):
                group = file.metadata.row_group(number)
                starts = group.column(column).statistics
                if starts and starts.has_min_max:
                    yield _RowGroup(starts.min + offset_ns, starts.max + offset_ns, group.num_rows)
