"""The tables of NCCL's calls: one row for all that are alike, or a row for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import overload

import pyarrow as pa

from cudaprof.analysis.code.rows import CodeTable
from cudaprof.analysis.code.stacks import stacks_of
from cudaprof.analysis.communication.calls import Calls, all_calls, kept_by_filter, numbered_parties
from cudaprof.analysis.communication.labels import communicator_labels
from cudaprof.results import columns as c
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.table import Order, Table
from cudaprof.system.progress import Progress
from cudaprof.trace.trace import Trace

NO_COLLECTIVES = "No kernel of NCCL's was recorded."
_SPEED = (c.WAITING, c.WAITED_FOR, c.TRANSFER, c.ALGORITHM_BANDWIDTH, c.BUS_BANDWIDTH)
_DETAILS = (c.COLLECTIVE_SITE, c.OPERATIONS, c.COMMUNICATOR_SIZE, c.COMMUNICATOR, c.FILE, c.LINE)
_MESSAGE = (c.COLLECTIVE_KIND, c.MESSAGE_BYTES, c.COMMUNICATOR_RANKS)
_OF_ALIKE = (*_MESSAGE, c.COLLECTIVE_CALLS, c.TOTAL, *_SPEED, *_DETAILS)
_OF_EACH = (c.START, c.CALLER, *_MESSAGE, c.GPU_TIME, *_SPEED, *_DETAILS, c.RANK)
# A rank is named as waited for only if the waiting for it takes at least this share of the calls' time.
_LEAST_WAITING_SHARE = 0.05

_DESCRIBED = "FROM calls LEFT JOIN labels USING (communicator) LEFT JOIN sites USING (stack_id)"
_BANDWIDTHS = """1e9 * algorithm_bytes / nullif(transfer_ns, 0) AS algorithm_bytes_per_s,
                 1e9 * bus_bytes / nullif(transfer_ns, 0) AS bus_bytes_per_s"""
_LIKENESS = """kind, bytes, algorithm_bytes, bus_bytes, operations, communicator, communicator_size, members,
               site, file, line"""
# The calls that waited for no known rank have a `waited_for` of null, and form a part too.
_ALIKE = f"""
    WITH described AS ({_DESCRIBED}),
    parts AS (
        SELECT hash({_LIKENESS}) AS likeness, waited_for, sum(waiting_ns) AS part_ns FROM described
        WHERE waited_for IS NOT NULL GROUP BY ALL),
    blamed AS (
        SELECT likeness, arg_max(waited_for, (part_ns, -waited_for)) AS party, max(part_ns) AS part_ns
        FROM parts GROUP BY likeness),
    alike AS (
        SELECT {_LIKENESS}, hash({_LIKENESS}) AS likeness, count(*) AS calls,
               sum(end_ns - start_ns)::BIGINT AS total_ns, sum(waiting_ns)::BIGINT AS waiting_ns,
               coalesce(median(transfer_ns) FILTER (waiting_ns IS NOT NULL AND NOT lacks_ranks),
                        median(transfer_ns))::BIGINT AS transfer_ns,
               arg_max([start_ns, end_ns], (end_ns - start_ns, start_ns)) AS longest, min(stack_id) AS stack_id
        FROM described GROUP BY {_LIKENESS})
    SELECT alike.*, {_BANDWIDTHS}, longest[1] AS start_ns, longest[2] AS end_ns,
           CASE WHEN 2 * part_ns > waiting_ns AND part_ns >= {_LEAST_WAITING_SHARE} * total_ns
                THEN title END AS waited_for
    FROM alike LEFT JOIN blamed USING (likeness) LEFT JOIN titles USING (party)
    ORDER BY total_ns DESC, start_ns, likeness"""
_EACH = f"""
    SELECT described.* EXCLUDE (waited_for), {_BANDWIDTHS}, end_ns - start_ns AS gpu_ns,
           callers.title AS caller, callers.rank, late.title AS waited_for
    FROM ({_DESCRIBED}) described JOIN titles callers USING (party) LEFT JOIN titles late ON late.party = waited_for
    ORDER BY start_ns, described.party"""


class _StackOfEachRow(Sequence[frozenset[int | None]]):
    """Makes a row's set of one stack when it is asked for, since there may be millions of rows."""

    def __init__(self, stack_ids: pa.Array) -> None:
        self._stack_ids = stack_ids

    def __len__(self) -> int:
        return len(self._stack_ids)

    @overload
    def __getitem__(self, row: int) -> frozenset[int | None]: ...

    @overload
    def __getitem__(self, row: slice) -> "_StackOfEachRow": ...

    def __getitem__(self, row: int | slice) -> "frozenset[int | None] | _StackOfEachRow":
        if isinstance(row, slice):
            return _StackOfEachRow(self._stack_ids[row])
        return frozenset(self._stack_ids.slice(row, 1).drop_null().to_pylist())


@dataclass(frozen=True, eq=False)
class CollectivesTable(CodeTable):
    """`examples` has the `start_ns` and `end_ns` of each row's longest call."""

    examples: pa.Table


def collectives_table(trace: Trace, style: NameStyle, progress: Progress, each_call: bool = False) -> CollectivesTable:
    """Returns a row for the calls with one kind, size, communicator and line, or else for `each_call`.

    The filter picks the calls, but they are matched in the whole trace, so a call still waits for a hidden rank.
    """
    calls = all_calls(trace, progress)
    kept = calls.rows.filter(pa.array(kept_by_filter(trace, calls, progress)))
    given = {
        "calls": kept,
        "labels": communicator_labels(trace, calls, progress),
        "sites": _sites(trace, kept, progress),
        "titles": _titles(calls),
    }
    if each_call:
        rows = trace.query(_EACH, progress, given)
        table = Table.of(_OF_EACH, rows, Order(c.START.key))
    else:
        rows = trace.query(_ALIKE, progress, given)
        table = Table.of(_OF_ALIKE, rows, Order(c.TOTAL.key, descending=True))
    stack_ids = _StackOfEachRow(rows["stack_id"].combine_chunks())
    return CollectivesTable(table.columns, table.data, table.order, stack_ids, rows.select(["start_ns", "end_ns"]))


def _titles(calls: Calls) -> pa.Table:
    ranks = numbered_parties(rank=[party.rank for party in calls.parties])
    return ranks.append_column("title", pa.array(map(str, calls.parties), pa.string()))


def _sites(trace: Trace, calls: pa.Table, progress: Progress) -> pa.Table:
    stacks = stacks_of(trace, progress)
    records = []
    for stack_id in calls["stack_id"].drop_null().unique().to_pylist():
        site = stacks.site(stack_id)
        text = stacks.site_text(site)
        if text and site.is_backward:
            text += " (backward)"
        records.append({"stack_id": stack_id, "site": text, "file": site.user_file, "line": site.user_line})
    schema = pa.schema({"stack_id": pa.int64(), "site": pa.string(), "file": pa.string(), "line": pa.int64()})
    return pa.Table.from_pylist(records, schema)
