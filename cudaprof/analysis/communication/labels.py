"""Words communicators by their ranks, since their ids are hashes that tell a reader nothing."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

import pyarrow as pa

from cudaprof.analysis.communication.calls import Calls
from cudaprof.analysis.communication.parties import Party
from cudaprof.results.units import counted
from cudaprof.system.progress import Progress
from cudaprof.trace.trace import Trace

_MOST_LISTED = 4


def communicator_labels(trace: Trace, calls: Calls, progress: Progress) -> pa.Table:
    """Returns each `communicator` with its `members`, such as "0–7"."""
    sql = """SELECT communicator, list(DISTINCT party) AS parties, bool_or(is_inferred) AS is_inferred FROM calls
             WHERE communicator IS NOT NULL GROUP BY communicator ORDER BY min(start_ns), communicator"""
    communicators = trace.query(sql, progress, {"calls": calls.rows}).to_pylist()
    seen = Counter[str]()
    for communicator in communicators:
        label = _listed([calls.parties[party] for party in communicator["parties"]])
        seen[label] += 1
        if seen[label] > 1:
            label += f" #{seen[label]}"
        if communicator["is_inferred"]:
            label += " (inferred)"
        communicator["members"] = label
    schema = pa.schema({"communicator": pa.int64(), "members": pa.string()})
    return pa.Table.from_pylist(communicators, schema)


def _listed(parties: Sequence[Party]) -> str:
    """Lists the parties' ranks or, if those do not tell them apart, their GPUs."""
    ranks = {party.rank for party in parties if party.rank is not None}
    if len(ranks) == len(parties):
        return _in_runs(sorted(ranks))
    devices = {party.device for party in parties if party.device is not None}
    if len(devices) == len(parties):
        return f"GPU {_in_runs(sorted(devices))}"
    return counted(len(parties), "process", "processes")


def _in_runs(numbers: Sequence[int]) -> str:
    """Returns a text such as "0–3, 8" or "0, 8, …, 56"."""
    texts = []
    # Consecutive numbers are all equally far from their places in the list.
    for _, run in groupby(enumerate(numbers), key=lambda entry: entry[1] - entry[0]):
        first, *others = [number for _, number in run]
        texts.append(f"{first}–{others[-1]}" if others else str(first))
    if len(texts) > _MOST_LISTED:
        texts = [*texts[:2], "…", texts[-1]]
    return ", ".join(texts)
