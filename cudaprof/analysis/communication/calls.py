"""Works out, for each of NCCL's kernels on each party, what it moved and how long it waited for the others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cudaprof.analysis.communication.matching import with_rounds
from cudaprof.analysis.communication.parties import Party, read_parties
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Mask
from cudaprof.trace.collectives import ENDING_TOGETHER, MADE_OF_SENDS, POINT_TO_POINT, CollectiveKind, sql_list
from cudaprof.trace.remembering import remembered_as_bulk
from cudaprof.trace.trace import Trace

_IN_PARTS = sql_list([CollectiveKind.ALL_GATHER, CollectiveKind.REDUCE_SCATTER, *MADE_OF_SENDS])
_IS_RECEIVE = f"kind = '{CollectiveKind.RECEIVE}'"
# The bytes by which nccl-tests works out its two bandwidths. Not every rank need know its communicator's size.
_WITH_BYTES = f"""
    SELECT * EXCLUDE (communicator_size), coalesce(communicator_size, known_size) AS ranks,
           CASE WHEN kind IN {_IN_PARTS} THEN bytes::DOUBLE * ranks ELSE bytes END AS algorithm_bytes,
           CASE WHEN kind IN {_IN_PARTS} THEN bytes::DOUBLE * (ranks - 1)
                WHEN kind = '{CollectiveKind.ALL_REDUCE}' THEN 2 * bytes::DOUBLE * (ranks - 1) / nullif(ranks, 0)
                ELSE bytes END AS bus_bytes
    FROM operations LEFT JOIN (SELECT communicator, max(communicator_size) AS known_size FROM operations GROUP BY 1)
    USING (communicator)"""
# An *arrival* is when a party began a round. Where all end together, it is counted from that end and so needs no
# common clock: the shortest call is the transfer, and the rest of the others is waiting.
_WITH_ARRIVALS = f"""
    SELECT sized.*, tie, kind IN {sql_list(ENDING_TOGETHER)} AS ends_together,
           CASE WHEN ends_together THEN start_ns - end_ns ELSE start_ns END AS arrival_ns
    FROM sized JOIN ties USING (party)"""
_ROUNDS = """
    SELECT round, count(*) AS present, max(arrival_ns) AS last_ns, arg_max(party, (arrival_ns, -party)) AS last_party,
           min(end_ns) AS first_end_ns, max(end_ns) AS last_end_ns,
           quantile_disc(end_ns, 0.5) FILTER (NOT ends_together) AS median_end_ns
    FROM arrived WHERE round IS NOT NULL GROUP BY round HAVING bool_and(ends_together) OR min(tie) = max(tie)"""
# A send ends once its data is buffered, so the transfer lasts until the receive ends. A send that ends before its
# receive begins has not waited, and the two do not show how fast the link is. With more parties, one that ends so early
# may have waited for any of the others. A broadcast or an all-to-all is a *meeting* too, if most ranks were still in it
# when the last began. Otherwise they ran ahead, and wait in a later collective.
_WITH_WAITING = f"""
    SELECT arrived.*, last_party, kind NOT IN {sql_list(POINT_TO_POINT)} AS is_collective,
           ends_together OR (is_collective AND last_ns < end_ns AND last_ns < median_end_ns) AS is_meeting,
           coalesce(is_collective AND present < ranks, false) AS lacks_ranks,
           CASE WHEN ends_together OR last_ns < end_ns THEN last_ns - arrival_ns WHEN present = 2 THEN 0 END
               AS waiting_ns,
           CASE WHEN last_ns IS NULL THEN end_ns - start_ns WHEN ends_together THEN -last_ns
                WHEN last_ns < first_end_ns THEN last_end_ns - last_ns END AS transfer_ns
    FROM arrived LEFT JOIN rounds USING (round)"""


def _sum_of_call(column: str) -> str:
    """Returns SQL that sums up a call's operations. A link carries sends and receives at once, so the more count."""
    sent = f"sum({column}) FILTER (NOT {_IS_RECEIVE})"
    return f"CASE WHEN count({column}) = count(*) THEN greatest({sent}, sum({column}) FILTER ({_IS_RECEIVE})) END"


_OF_KERNEL = "party, start_ns, end_ns, name_id, stack_id, hidden_ns, operations"
# Most calls run one operation. Grouping those too would take several times the memory.
_SINGLE_CALLS = f"""
    SELECT {_OF_KERNEL}, kind, communicator, ranks AS communicator_size, is_inferred, bytes, algorithm_bytes, bus_bytes,
           waiting_ns, CASE WHEN waiting_ns > 0 THEN last_party END AS waited_for, transfer_ns, lacks_ranks,
           CASE WHEN is_meeting THEN round END AS round
    FROM waited WHERE operations = 1"""
_GROUPED_CALLS = f"""
    SELECT {_OF_KERNEL},
           CASE WHEN min(kind) = max(kind) THEN min(kind)
                WHEN bool_and(kind IN {sql_list(POINT_TO_POINT)}) THEN '{CollectiveKind.SEND_RECEIVE}'
                WHEN count(kind) > 0 THEN '{CollectiveKind.MIXED}' END AS kind,
           CASE WHEN min(communicator) = max(communicator) THEN min(communicator) END AS communicator,
           CASE WHEN min(communicator) = max(communicator) THEN min(ranks) END AS communicator_size,
           bool_or(is_inferred) AS is_inferred,
           try_cast({_sum_of_call("bytes")} AS BIGINT) AS bytes,
           {_sum_of_call("algorithm_bytes")} AS algorithm_bytes,
           {_sum_of_call("bus_bytes")} AS bus_bytes,
           max(waiting_ns) AS waiting_ns,
           arg_max(last_party, waiting_ns) FILTER (waiting_ns > 0) AS waited_for,
           CASE WHEN count(transfer_ns) = count(*)
                THEN arg_max(transfer_ns, (coalesce(waiting_ns, -1), transfer_ns)) END AS transfer_ns,
           bool_or(lacks_ranks) AS lacks_ranks, min(round) FILTER (is_meeting) AS round
    FROM waited WHERE operations > 1 GROUP BY call, {_OF_KERNEL}"""
_CALLS = f"""
    WITH sized AS NOT MATERIALIZED ({_WITH_BYTES}), arrived AS NOT MATERIALIZED ({_WITH_ARRIVALS}),
         rounds AS MATERIALIZED ({_ROUNDS}), waited AS NOT MATERIALIZED ({_WITH_WAITING})
    {_SINGLE_CALLS} UNION ALL BY NAME {_GROUPED_CALLS}"""


@dataclass(frozen=True, eq=False)
class Calls:
    """A row for each call, in no order. `party` and `waited_for` index `parties`.

    `waiting_ns` is null if the call was matched to no other party's, and `transfer_ns` then includes any waiting.
    `hidden_ns` is the part of its time in which another kernel computed. `round` is set only for meetings.
    `is_inferred` says that the source did not name the communicator, and `lacks_ranks` that the call was matched
    on some of that communicator's ranks only.
    """

    parties: Sequence[Party]
    rows: pa.Table


@remembered_as_bulk
def _all_calls(trace: Trace, progress: Progress) -> Calls:
    parties, operations = read_parties(trace, progress)
    progress.report("Matching the collectives")
    operations = with_rounds(trace, parties, operations, progress)
    ties = numbered_parties(tie=[party.tie for party in parties])
    return Calls(parties, trace.query(_CALLS, progress, {"operations": operations, "ties": ties}))


def all_calls(trace: Trace, progress: Progress) -> Calls:
    """Returns the calls of the whole trace, whatever its filter."""
    return _all_calls(trace.whole, progress)


def kept_by_filter(trace: Trace, calls: Calls, progress: Progress) -> Mask:
    """Marks the calls that the trace's filter keeps."""
    if not trace.filter:
        return np.ones(len(calls.rows), bool)
    owners = numbered_parties(
        process=[party.process for party in calls.parties], device=[party.device for party in calls.parties]
    )
    numbered = calls.rows.append_column("row", pa.array(np.arange(len(calls.rows))))
    sql = """SELECT row FROM calls JOIN owners USING (party) SEMI JOIN kernels
             ON kernels.process = owners.process AND kernels.device IS NOT DISTINCT FROM owners.device
             AND kernels.start_ns = calls.start_ns AND kernels.name_id = calls.name_id"""
    is_kept = np.zeros(len(calls.rows), bool)
    is_kept[trace.query(sql, progress, {"calls": numbered, "owners": owners})["row"].to_numpy()] = True
    return is_kept


def numbered_parties(**numbers: Sequence[int | None]) -> pa.Table:
    """Returns a table for SQL with a row for each party: its index as `party`, and these numbers."""
    columns = {name: pa.array(values, pa.int64()) for name, values in numbers.items()}
    table = pa.table(columns)
    return table.append_column("party", pa.array(range(len(table)), pa.int32()))
