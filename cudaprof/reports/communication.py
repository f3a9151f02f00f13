"""A run's communication in words and as JSON."""

from dataclasses import asdict, dataclass
from typing import Any, Self

from cudaprof.analysis.communication.lateness import LateRank
from cudaprof.analysis.communication.overview import Totals, communication_overview
from cudaprof.analysis.communication.parties import Party
from cudaprof.analysis.findings.finding import Culprit
from cudaprof.analysis.findings.late_line import LateCause, late_cause
from cudaprof.reports.ranks import listing_sentence
from cudaprof.reports.text import table_text
from cudaprof.results import columns as c
from cudaprof.results.table import Rows, Table
from cudaprof.results.units import counted, duration, one_line
from cudaprof.system.progress import Progress
from cudaprof.trace.trace import Trace

_NOT_IN_TERMINAL = (c.RANK, c.OPERATIONS, c.COMMUNICATOR_SIZE, c.COMMUNICATOR, c.FILE, c.LINE)


@dataclass(frozen=True)
class Verdict:
    """How much of the communication is waiting, for which rank, and why that is late."""

    totals: Totals
    late: LateRank | None
    cause: LateCause | None

    @classmethod
    def of(cls, trace: Trace, progress: Progress) -> Self:
        overview = communication_overview(trace, progress)
        late = overview.late_rank
        return cls(overview.totals, late, late_cause(trace, late, progress) if late else None)

    @property
    def text(self) -> str:
        totals = self.totals
        text = f"NCCL ran for {duration(totals.total_ns)} in {counted(totals.calls, 'call')}"
        if totals.parties > 1:
            text += f" on {totals.parties:,} ranks"
        if totals.waiting_ns is None:
            return f"{text}."
        share = f"{totals.waiting_ns / max(totals.total_ns, 1):.0%}"
        if totals.unmatched_calls or totals.partly_recorded_calls:
            share += " or more"
        return one_line(f"{text}, of which {share} was waiting for other ranks. {self._lateness()}")

    def _lateness(self) -> str:
        late = self.late
        if not late:
            return "No rank steadily begins its collectives later than those that do the same work."
        text = f"The late one is {late.party}: it holds the others up for {duration(late.delay_ns)}"
        text += f" of {duration(late.span_ns)}."
        if self.cause:
            text += f" {self.cause.sentence}"
        return text + listing_sentence("Also late", late.also)

    @property
    def culprit(self) -> Culprit | None:
        """The line that makes the rank late."""
        return self.cause.culprit if self.cause else None

    @property
    def quotation(self) -> str | None:
        """The text of the line that makes the rank late."""
        culprit = self.culprit
        return one_line(culprit.text) if culprit and culprit.text and not culprit.is_inferred else None

    @property
    def notes(self) -> list[str]:
        """Says what the source does not tell, and what that means for the figures."""
        totals = self.totals
        notes = []
        if totals.unsized_calls:
            notes.append(
                f"The message size or the number of ranks is not known for {self._some(totals.unsized_calls)}."
                " `cudaprof record` keeps both, as do recent versions of torch.profiler and .nsys-rep files."
            )
        if totals.unmatched_calls:
            notes.append(
                f"The waiting of {self._some(totals.unmatched_calls)} is not known, for want of the matching call on"
                " another rank. Their transfer includes it, and their true bandwidth may be higher."
            )
        if totals.partly_recorded_calls:
            notes.append(
                f"Some ranks are missing from {self._some(totals.partly_recorded_calls)}, and any waiting for those"
                " counts as transfer."
            )
        if totals.inferred_calls:
            notes.append("The source names no communicators. They are inferred from calls that end at the same time.")
        return notes

    def _some(self, calls: int) -> str:
        return "the calls" if calls == self.totals.calls else counted(calls, "call")

    def late_rank_json(self) -> dict[str, Any] | None:
        late = self.late
        if not late:
            return None
        culprit = self.culprit
        return _party_json(late.party) | {
            "delay_ns": late.delay_ns,
            "span_ns": late.span_ns,
            "cause": self.cause and ("idle" if self.cause.idles else "compute"),
            "file": culprit and culprit.file,
            "line": culprit and culprit.line,
            "text": culprit and culprit.text,
            "inferred": culprit and culprit.is_inferred,
            "also": [_party_json(party) for party in late.also],
        }

    def json(self) -> dict[str, Any]:
        totals = asdict(self.totals)
        totals["ranks"] = totals.pop("parties")
        return totals | {"late_rank": self.late_rank_json()}


def _party_json(party: Party) -> dict[str, Any]:
    return {"rank": party.rank, "host": party.member.host, "pid": party.pid, "device": party.device}


def collectives_text(table: Table, rows: Rows) -> str:
    """Lays out the rows, without the columns that are for scripts or that have no value."""
    columns = [column for column in table.columns if column not in _NOT_IN_TERMINAL]
    shown = tuple(column.key for column in columns if table.data[column.key].null_count < len(table))
    return table_text(table, rows, only=shown)
