"""Finds the *rounds*: which operations of different parties are one collective, or one send with its receive.

A *sequence* is what must happen in the same order on its parties: the collectives of one communicator, or the messages
from one of its ranks to another. A *lane* is one party's side of a sequence.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from cudaprof.analysis.communication.pairing import UNPAIRED, Lane, end_at_once, end_together, partners
from cudaprof.analysis.communication.parties import Party
from cudaprof.system.progress import Progress
from cudaprof.trace.collectives import ENDING_TOGETHER, MADE_OF_SENDS, POINT_TO_POINT, CollectiveKind, sql_list
from cudaprof.trace.ids import hash64
from cudaprof.trace.trace import Trace

_SEND = f"'{CollectiveKind.SEND}'"
_RECEIVE = f"'{CollectiveKind.RECEIVE}'"
_SIGNATURE = f"""CASE WHEN kind IN ({_SEND}, {_RECEIVE}) THEN hash(bytes)
                      WHEN kind IN {sql_list(MADE_OF_SENDS)} THEN hash(kind) ELSE hash(kind, bytes) END"""
_SEQUENCE = f"""CASE WHEN kind NOT IN {sql_list(POINT_TO_POINT)} THEN hash(communicator)
                     WHEN communicator_rank = peer OR communicator_rank IS NULL OR peer IS NULL THEN NULL
                     WHEN kind = {_SEND} THEN hash(communicator, [communicator_rank, peer])
                     WHEN kind = {_RECEIVE} THEN hash(communicator, [peer, communicator_rank]) END"""


def with_rounds(trace: Trace, parties: Sequence[Party], operations: pa.Table, progress: Progress) -> pa.Table:
    """Adds `round`, which is null for an operation that was matched to none, and `is_inferred`.

    Where the source names no communicator, one is inferred for collectives that keep ending at the same moments.
    """
    operations = operations.append_column("row", pa.array(np.arange(len(operations))))
    operations = _with_inferred_communicators(trace, parties, operations, progress)
    sql = f"""SELECT {_SEQUENCE} AS sequence, party AS lane, * FROM operations
              WHERE communicator IS NOT NULL AND sequence IS NOT NULL"""
    rounds = np.full(len(operations), UNPAIRED)
    is_inferred = operations["is_inferred"].to_numpy()
    for lanes in _sequences(trace, parties, operations, sql, progress):
        longest = max(lanes, key=len)
        for lane in lanes:
            progress.check()
            if lane is not longest:
                indices = partners(lane, longest)
                if is_inferred[lane.rows[0]]:  # Its stream may now and then serve another communicator.
                    indices = np.where(end_at_once(lane, longest, indices), indices, UNPAIRED)
                # A round is known by the row of its operation in the longest lane.
                their_rows = longest.rows[indices[indices != UNPAIRED]]
                rounds[lane.rows[indices != UNPAIRED]] = their_rows
                rounds[their_rows] = their_rows
    return operations.drop_columns("row").append_column("round", pa.array(rounds, mask=rounds == UNPAIRED))


def _with_inferred_communicators(
    trace: Trace, parties: Sequence[Party], operations: pa.Table, progress: Progress
) -> pa.Table:
    """A communicator mostly has a stream of its own, so here a lane is a party's calls of a kernel on one stream."""
    sql = f"""SELECT name_id AS sequence, hash(party, stream) AS lane, * FROM operations
              WHERE communicator IS NULL AND kind IN {sql_list(ENDING_TOGETHER)}"""
    communicators = operations["communicator"].fill_null(0).to_numpy().copy()
    is_inferred = np.zeros(len(operations), bool)
    for lanes in _sequences(trace, parties, operations, sql, progress):
        for group in _groups_that_end_together(lanes, progress):
            rows = np.concatenate([lane.rows for lane in group])
            communicators[rows] = hash64(f"inferred {rows.min()}")
            is_inferred[rows] = True
    is_unknown = operations["communicator"].is_null().to_numpy() & ~is_inferred
    operations = operations.drop_columns("communicator").append_column("is_inferred", pa.array(is_inferred))
    return operations.append_column("communicator", pa.array(communicators, mask=is_unknown))


def _groups_that_end_together(lanes: Sequence[Lane], progress: Progress) -> list[list[Lane]]:
    groups: list[list[Lane]] = []
    for lane in sorted(lanes, key=lambda lane: (-len(lane), lane.rows[0])):
        progress.check()
        for group in groups:
            if all(other.party is not lane.party for other in group) and end_together(lane, group[0]):
                group.append(lane)
                break
        else:
            groups.append([lane])
    return [group for group in groups if len(group) > 1]


def _sequences(
    trace: Trace, parties: Sequence[Party], operations: pa.Table, sql: str, progress: Progress
) -> Iterator[list[Lane]]:
    """Yields the lanes of each sequence. `sql` picks operations, and gives each its `sequence` and its `lane`."""
    picked = trace.query(
        f"""SELECT sequence, lane, party, row, start_ns, end_ns, {_SIGNATURE} AS signature FROM ({sql})
            ORDER BY sequence, lane, row""",
        progress,
        {"operations": operations},
    )
    if not len(picked):
        return
    columns = {name: picked[name].to_numpy() for name in picked.column_names}
    del picked
    changes = np.flatnonzero((np.diff(columns["sequence"]) != 0) | (np.diff(columns["lane"]) != 0)) + 1
    lanes_by_sequence = defaultdict(list)
    for first, beyond in zip([0, *changes], [*changes, len(columns["row"])], strict=True):
        arrays = [columns[name][first:beyond] for name in ("row", "start_ns", "end_ns", "signature")]
        lanes_by_sequence[columns["sequence"][first]].append(Lane(parties[columns["party"][first]], *arrays))
    yield from lanes_by_sequence.values()
