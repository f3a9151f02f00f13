"""What is said about a run's communication as a whole: its time, its late rank, and what the source does not tell."""

from dataclasses import dataclass

import pyarrow as pa

from cudaprof.analysis.communication.calls import all_calls, kept_by_filter
from cudaprof.analysis.communication.lateness import LateRank, find_late_rank
from cudaprof.system.progress import Progress
from cudaprof.trace.needs import Need, needs
from cudaprof.trace.remembering import remembered
from cudaprof.trace.trace import Trace

_TOTALS = """
    SELECT count(*) AS calls, count(DISTINCT party) AS parties, coalesce(sum(end_ns - start_ns), 0)::BIGINT AS total_ns,
           sum(waiting_ns)::BIGINT AS waiting_ns,
           count(*) FILTER (waiting_ns IS NULL AND transfer_ns IS NOT NULL) AS unmatched_calls,
           count(*) FILTER (bus_bytes IS NULL) AS unsized_calls, count(*) FILTER (is_inferred) AS inferred_calls,
           count(*) FILTER (lacks_ranks) AS partly_recorded_calls
    FROM calls"""


@dataclass(frozen=True)
class Totals:
    """Sums over the calls of all parties. `waiting_ns` is None if no call's waiting is known."""

    calls: int
    parties: int
    total_ns: int
    waiting_ns: int | None
    # The calls that were matched to none, so that their transfer includes their waiting.
    unmatched_calls: int
    # Those whose size, or whose communicator's size, is not known.
    unsized_calls: int
    # Those whose communicator is inferred.
    inferred_calls: int
    # Those that were matched, but not on all ranks of their communicator.
    partly_recorded_calls: int


@dataclass(frozen=True)
class Overview:
    totals: Totals
    late_rank: LateRank | None


@needs(Need.TIMESTAMPS)
@remembered
def communication_overview(trace: Trace, progress: Progress) -> Overview:
    calls = all_calls(trace, progress)
    is_kept = kept_by_filter(trace, calls, progress)
    given = {"calls": calls.rows.filter(pa.array(is_kept))}
    (totals,) = trace.query(_TOTALS, progress, given).to_pylist()
    return Overview(Totals(**totals), find_late_rank(trace, calls, is_kept, progress))
