"""Finds the stacks behind what a finding is about.

A *call* is a kernel, copy or memset, and its *gap* is the idle time just before it. A *suspect* is a stack with an
amount that it is blamed for. The functions here take an amount for each call of a sample, and return a table of
suspects with the columns of `_suspects`.
"""

import numpy as np
import pyarrow as pa

from cudaprof.analysis.code.stacks import Stacks, stacks_of
from cudaprof.analysis.events.intervals import Intervals
from cudaprof.analysis.findings.finding import Amounts, Blame, Blamed
from cudaprof.analysis.findings.gaps import Gaps
from cudaprof.analysis.findings.host_samples import NO_STACK, sampled_stacks
from cudaprof.analysis.findings.sample import Sample
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers, Times
from cudaprof.trace.database import quoted
from cudaprof.trace.trace import Trace

# Samples speak for a whole gap if they cover at least this share of it.
_LEAST_SAMPLED_SHARE = 0.25


def _suspects(calls: Integers, stack_ids: Integers, amounts: Amounts, previous_ids: Integers | None = None) -> pa.Table:
    """Makes a table of suspects. Each row blames a stack for an amount, which is all or part of one call's.

    With `previous_ids`, the suspects are inferred: all that is known is that the time passed after the CUDA call with
    that stack, and before the one with the stack in `stack_ids`.
    """
    is_inferred = previous_ids is not None
    if previous_ids is None:
        previous_ids = np.full(len(calls), NO_STACK)
    return pa.table(
        {
            "call": np.asarray(calls, np.int64),
            "stack_id": np.asarray(stack_ids, np.int64),
            "previous_id": np.asarray(previous_ids, np.int64),
            "is_inferred": np.full(len(calls), is_inferred),
            "amount": np.asarray(amounts, np.float64),
        }
    )


def _shares_of_gaps(gap_of_part: Integers, parts_ns: Times) -> Amounts:
    """Takes stretches of time that each lie in a gap. Returns each one's share of all those in the same gap."""
    gap_totals_ns = np.bincount(gap_of_part, parts_ns)
    return np.asarray(parts_ns / np.maximum(gap_totals_ns[gap_of_part], 1))


def suspects_of_kernel(trace: Trace, name: str, progress: Progress) -> pa.Table:
    """Returns the stacks that launched this kernel anywhere in the trace, each with its time."""
    sql = f"""SELECT coalesce(stack_id, {NO_STACK}) AS stack_id, coalesce(sum(gpu_ns), 0)::DOUBLE AS amount
              FROM kernels JOIN names USING (name_id) WHERE name = {quoted(name)} GROUP BY 1"""
    sums = trace.query(sql, progress)
    return _suspects(np.zeros(len(sums), np.int64), sums["stack_id"].to_numpy(), sums["amount"].to_numpy())


class Inquiry:
    """Finds the suspects among the calls of one sample."""

    def __init__(self, sample: Sample, gaps: Gaps, progress: Progress) -> None:
        self._sample = sample
        self._gaps = gaps
        self._progress = progress
        self._stacks: Stacks = stacks_of(sample.trace, progress)
        self._work_stacks = sample.focus.values("stack_id")[sample.shapes]

    def suspects(self, blame: Blame) -> pa.Table:
        """Returns the stacks that share the blame's amounts, by the way that suits its kind."""
        ways = {
            Blamed.WORK: self._work,
            Blamed.WAITS: self._waits,
            Blamed.ALLOCATIONS: self._allocations,
            Blamed.HOST_TIME: self._host_time,
            Blamed.IDLE_TIME: self._idle_time,
        }
        return ways[blame.kind](blame.amounts)

    def _work(self, amounts: Amounts) -> pa.Table:
        """Blames the stack of each call itself."""
        calls = np.flatnonzero(amounts)
        return _suspects(calls, self._work_stacks[calls], amounts[calls])

    def _launches(self, amounts: Amounts) -> pa.Table:
        """Blames the stack of each call's launch."""
        calls = np.flatnonzero(amounts)
        return _suspects(calls, self._launch_stacks(calls), amounts[calls])

    def _nobody(self, amounts: Amounts) -> pa.Table:
        """Lists the amounts without a stack, so that they still count in the whole of which lines have shares."""
        calls = np.flatnonzero(amounts)
        return _suspects(calls, np.full(len(calls), NO_STACK), amounts[calls])

    def _waits(self, amounts: Amounts) -> pa.Table:
        """Blames the wait before each call. Waits that are blamed for nothing are listed too, so that all are counted.

        Of the waits between two launches only the first counts: `.item()` both copies and synchronises.
        """
        sample = self._sample
        waits = self._gaps.blocked[np.argsort(self._gaps.blocked.starts, kind="stable")]
        # One more nanosecond lets a wait of no length overlap its step.
        is_in_steps = sample.steps.overlap(Intervals(waits.starts, waits.ends + 1)) > 0
        waits = waits[is_in_steps]
        # Calls are in the order in which they ran. The running maximum makes their launch times rise, for the search.
        next_call_of_wait = np.searchsorted(np.maximum.accumulate(sample.launches.starts), waits.ends)
        calls, first_waits = np.unique(next_call_of_wait, return_index=True)
        # The last wait may have no call after it, and then gets the extra 0.
        its_amounts = np.append(amounts, 0)[calls]
        return _suspects(calls, self._api_stacks(waits.starts[first_waits]), its_amounts)

    def _allocations(self, amounts: Amounts) -> pa.Table:
        return self._during_gaps(self._sample.allocations.times, amounts)

    def _during_gaps(self, api_calls: Intervals, amounts: Amounts) -> pa.Table:
        """Shares each amount out among those of these API calls that ran during the call's gap."""
        calls = np.flatnonzero(amounts)
        outermost = api_calls.merged()
        overlaps = outermost.pairs(self._sample.gaps[calls])
        stack_ids = self._api_stacks(outermost.starts[overlaps.own])
        calls_of_overlaps = calls[overlaps.other]
        shares = _shares_of_gaps(overlaps.other, overlaps.ns)
        return _suspects(calls_of_overlaps, stack_ids, amounts[calls_of_overlaps] * shares)

    def _host_time(self, amounts: Amounts) -> pa.Table:
        """Blames the stacks that were sampled in each gap or, without samples, the CUDA calls around the gap."""
        calls = np.flatnonzero(amounts)
        launch_stacks = self._launch_stacks(calls)
        seen = sampled_stacks(self._sample, calls, launch_stacks, self._stacks, self._progress)
        sampled_ns = np.bincount(seen.gaps, seen.ns, len(calls))
        is_sampled = sampled_ns > _LEAST_SAMPLED_SHARE * self._gaps.host_ns[calls]

        seen_calls = calls[seen.gaps]
        seen_suspects = _suspects(seen_calls, seen.stack_ids, amounts[seen_calls] * _shares_of_gaps(seen.gaps, seen.ns))
        sampled = seen_suspects.filter(pa.array(is_sampled[seen.gaps]))

        others = calls[~is_sampled]
        inferred = _suspects(others, launch_stacks[~is_sampled], amounts[others], self._previous_stacks(others))
        return pa.concat_tables([sampled, inferred])

    def _idle_time(self, amounts: Amounts) -> pa.Table:
        """Shares each amount out among the causes of the call's gap, and blames what belongs to each cause."""
        gaps = self._gaps
        per_ns = amounts / np.maximum(self._sample.gaps.lengths, 1)
        parts = [
            self._host_time(per_ns * (gaps.host_ns + gaps.start_up_ns)),
            self._waits(per_ns * gaps.waiting_ns),
            self._allocations(per_ns * gaps.allocating_ns),
            self._launches(per_ns * (gaps.launching_ns + gaps.queued_ns)),
            self._during_gaps(self._sample.launches[gaps.is_staged], per_ns * gaps.staging_ns),
            self._nobody(per_ns * gaps.unknown_ns),
        ]
        return pa.concat_tables(parts)

    def _launch_stacks(self, calls: Integers) -> Integers:
        """Returns the stack of each call's launch. A graph's kernel itself has the stack in which it was captured."""
        stack_ids = self._api_stacks(self._sample.launches.starts[calls])
        return np.where(stack_ids == NO_STACK, self._work_stacks[calls], stack_ids)

    def _previous_stacks(self, calls: Integers) -> Integers:
        """Returns the stack of the last launch, wait or allocation before each call's launch."""
        sample = self._sample
        api_calls = sample.launches + sample.waits.times.merged() + sample.allocations.times.merged()
        starts = np.sort(api_calls.starts)
        previous = np.searchsorted(starts, sample.launches.starts[calls]) - 1
        return np.where(previous >= 0, self._api_stacks(starts[previous]), NO_STACK)

    def _api_stacks(self, starts: Times) -> Integers:
        """Returns the stacks of the API calls that start at these times."""
        stack_ids = np.full(len(starts), NO_STACK, np.int64)
        if not len(starts):
            return stack_ids
        known = self._sample.trace.whole.query(
            f"""SELECT place, min(stack_id) AS stack_id FROM api_calls JOIN wanted USING (start_ns)
                WHERE process = {self._sample.focus.process} AND stack_id IS NOT NULL
                AND start_ns BETWEEN {starts.min()} AND {starts.max()} GROUP BY place""",
            self._progress,
            {"wanted": pa.table({"place": np.arange(len(starts)), "start_ns": starts})},
        )
        stack_ids[known["place"].to_numpy()] = known["stack_id"].to_numpy()
        return stack_ids
