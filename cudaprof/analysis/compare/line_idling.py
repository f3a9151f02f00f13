"""Blames the GPU's idle time in each part of a run on stacks, in the way that findings and gaps do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cudaprof.analysis.findings.budget import Account, accounts
from cudaprof.analysis.findings.culprits import Suspect, summed_suspects
from cudaprof.analysis.findings.finding import Blame, Blamed
from cudaprof.analysis.findings.suspects import Inquiry
from cudaprof.analysis.steps.phases import find_steps
from cudaprof.system.progress import Progress
from cudaprof.trace.needs import Need
from cudaprof.trace.remembering import remembered
from cudaprof.trace.trace import Trace

# Stacks whose amounts are the nanoseconds for which they left the GPU idle.
Idling = Sequence[Suspect]


@dataclass(frozen=True)
class RunIdling:
    """The idling in the main loop's mean steady step, in all other loops, and in the whole run. None is for unknown.

    Only a run without steps has a `whole`. In others, that would mostly be time that is spent once, on setting up.
    """

    step: Idling | None = None
    beside_steps: Idling | None = None
    whole: Idling | None = None

    @property
    def stack_ids(self) -> set[int]:
        parts = (self.step, self.beside_steps, self.whole)
        return {suspect.stack_id for part in parts for suspect in part or ()}


@remembered
def idling_of(trace: Trace, range_name: str | None, progress: Progress) -> RunIdling:
    """Returns nothing known unless the trace has stacks, and all its kernels. `range_name` is as for `measure`."""
    if Need.STACKS not in trace.offers:
        return RunIdling()
    all_accounts = accounts(trace, range_name, progress)
    if not all_accounts or any(account.gaps.lacks_kernels for account in all_accounts):
        return RunIdling()

    main_loop = find_steps(trace, range_name, progress)
    step = None
    beside_steps: list[Suspect] = []
    for account in all_accounts:
        sample = account.sample
        if not sample.loop:
            # A long run is judged by the calls in its middle.
            return RunIdling(whole=_idling(account, len(sample.focus.members) / len(sample), progress))
        if sample.loop is main_loop:
            step = _idling(account, 1, progress)
        elif range_name is None:
            beside_steps += _idling(account, account.repeats, progress)
    return RunIdling(step, beside_steps)


def _idling(account: Account, steps: float, progress: Progress) -> Idling:
    """Returns the idling in this many of the account's mean steps. Time in which kernels were loaded is left out."""
    sample = account.sample
    # Each cause gets that share of a call's amount which it has of the gap. So the share of start-up goes to nobody.
    gaps = replace(account.gaps, start_up_ns=np.zeros(len(sample), np.int64))
    amounts = sample.gaps.lengths * (steps / len(sample.steps))
    return summed_suspects(Inquiry(sample, gaps, progress).suspects(Blame(Blamed.IDLE_TIME, amounts)))
