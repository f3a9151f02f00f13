"""What a run sent through NCCL, and which rank it waited for."""

from typing import Any

import pyarrow as pa

from cudaprof.analysis.communication.table import collectives_table
from cudaprof.reports.communication import Verdict
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress
from cudaprof.trace.trace import Trace


class Communication:
    """Get one from `Profile.communication`. Its attributes are as in `cudaprof communication --format json`.

    `notes` says what the source does not tell, such as the sizes or the calls of other ranks.
    """

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._verdict = Verdict.of(trace, Progress())
        self.total_ns: int = self._verdict.totals.total_ns
        self.waiting_ns: int | None = self._verdict.totals.waiting_ns
        self.late_rank: dict[str, Any] | None = self._verdict.late_rank_json()
        self.notes: list[str] = self._verdict.notes
        self.collectives: pa.Table = collectives_table(trace, NameStyle.FULL, Progress()).arrow()

    def __repr__(self) -> str:
        return f"<Communication: {self._verdict.text}>"

    def each_call(self) -> pa.Table:
        """Returns a row for each call on each rank, in the order of their starts."""
        return collectives_table(self._trace, NameStyle.FULL, Progress(), each_call=True).arrow()
