"""Finds the line that makes a rank late: the one that takes it longer than it takes a rank that waits for it.

A *lead-up* is the time on one rank from the end of one collective to the start of the next in that communicator.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.code.stacks import stacks_of
from cudaprof.analysis.communication.lateness import LateRank
from cudaprof.analysis.communication.parties import Party
from cudaprof.analysis.events.intervals import Intervals
from cudaprof.analysis.findings.culprits import FAIR_SHARE, blamed_lines, summed_suspects
from cudaprof.analysis.findings.finding import Blame, Blamed, Culprit
from cudaprof.analysis.findings.gaps import explain_gaps
from cudaprof.analysis.findings.sample import Sample
from cudaprof.analysis.findings.suspects import Inquiry
from cudaprof.analysis.query.filtering import filtered
from cudaprof.analysis.steps.focus import focus_on
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Times
from cudaprof.trace.filter import Filter, Span
from cudaprof.trace.needs import Need
from cudaprof.trace.trace import Trace

# A long run is judged by this many lead-ups from its middle.
_MOST_LEAD_UPS = 50


@dataclass(frozen=True)
class LateCause:
    """Where the late rank loses its time. If its GPU `idles`, that is on its host, and otherwise in its GPU's work."""

    idles: bool
    culprit: Culprit | None

    @property
    def sentence(self) -> str:
        verb = "idles" if self.idles else "works"
        longer = f"Its GPU {verb} for longer than theirs"
        culprit = self.culprit
        if not culprit:
            return f"{longer}."
        if culprit.is_inferred:
            return f"{longer} {culprit.whereabouts}. That is inferred, since the CPU was not sampled there."
        within = f", mostly in {culprit.within}" if culprit.within else ""
        return f"{longer} because of {culprit.place}{within}."


@dataclass(frozen=True)
class _Spending:
    """How a party spends its mean lead-up. The tables have suspects, and are None without stacks."""

    idle_ns: float
    work_ns: float
    idle: pa.Table | None
    work: pa.Table | None


def late_cause(trace: Trace, late: LateRank, progress: Progress) -> LateCause | None:
    """Returns None if the two ranks' work cannot be compared."""
    progress.report("Looking for the line that makes a rank late")
    ours = _spending(trace, late.party, late.lead_ups, progress)
    theirs = _spending(trace, late.witness, late.witness_lead_ups, progress)
    if not ours or not theirs:
        return None
    idles = ours.idle_ns - theirs.idle_ns > ours.work_ns - theirs.work_ns
    our_suspects = ours.idle if idles else ours.work
    their_suspects = theirs.idle if idles else theirs.work
    if our_suspects is None or their_suspects is None:
        return LateCause(idles, None)
    stacks = stacks_of(trace, progress)
    differences = pa.concat_tables([our_suspects, _scaled(their_suspects, -1)])
    lines = blamed_lines(summed_suspects(differences), stacks)
    if not lines or lines[0].share < FAIR_SHARE:
        return LateCause(idles, None)
    return LateCause(idles, lines[0].culprit(stacks))


def _spending(trace: Trace, party: Party, lead_ups: Intervals, progress: Progress) -> _Spending | None:
    first = max(len(lead_ups) - _MOST_LEAD_UPS, 0) // 2
    lead_ups = lead_ups[first : first + _MOST_LEAD_UPS]
    # One more nanosecond takes in the collective that ends each lead-up, and so the idle time before it.
    stretches = Intervals(lead_ups.starts, lead_ups.ends + 1).merged()
    span = Span(int(stretches.starts[0]) - 1, int(stretches.ends[-1]))
    part = filtered(trace, Filter(span, device=party.device, pid=party.pid), progress)
    focus = focus_on(part, party.process, party.device, progress)
    if not focus:
        return None
    sample = Sample(part, focus, None, progress, stretches)
    if not len(sample):
        return None
    idle_ns = sample.gaps.lengths / len(lead_ups)
    # Time in other collectives is mostly waiting, for which lateness already allows.
    work_ns = np.where(sample.is_communication, 0, _time_beside_collectives_ns(sample)) / len(lead_ups)
    if Need.STACKS not in trace.offers:
        return _Spending(idle_ns.sum(), work_ns.sum(), None, None)
    inquiry = Inquiry(sample, explain_gaps(sample, False), progress)
    idle = inquiry.suspects(Blame(Blamed.IDLE_TIME, idle_ns))
    return _Spending(idle_ns.sum(), work_ns.sum(), idle, inquiry.suspects(Blame(Blamed.WORK, work_ns)))


def _time_beside_collectives_ns(sample: Sample) -> Times:
    """Returns each call's time. Where calls overlap it goes to the first, unless that is a collective."""
    ends = np.where(sample.is_communication, 0, sample.work.ends)
    busy_until = np.maximum.accumulate(np.append(0, ends))[:-1]
    return np.asarray(np.maximum(sample.work.ends - np.maximum(busy_until, sample.work.starts), 0))


def _scaled(suspects: pa.Table, factor: float) -> pa.Table:
    amounts = pc.multiply(suspects["amount"], factor)
    return suspects.set_column(suspects.column_names.index("amount"), "amount", amounts)
