"""Estimates how much of the GPU's idle time the recording itself caused, by slowing the host's CUDA calls."""

from dataclasses import dataclass

import numpy as np

from cudaprof.analysis.findings.budget import Account
from cudaprof.analysis.findings.replay import Replay, replay_of
from cudaprof.results.units import duration


@dataclass(frozen=True)
class RecordingCost:
    """The idle time in a step that recording caused, and that as a percentage of all its idle time."""

    idle_ns: int
    idle_percent: float

    def __str__(self) -> str:
        estimate = f"an estimated {self.idle_percent:.0f}% of the GPU's idle time"
        return f"Recording itself causes {estimate} ({duration(self.idle_ns)})."


def recording_cost(account: Account, replay: Replay | None = None) -> RecordingCost | None:
    """Replays the loop with each CUDA call made quicker by what recording added to it.

    That saves time only where the GPU waits for the host. Returns None if the session does not tell what was added.
    """
    sample = account.sample
    sql = f"SELECT recording_ns_per_call FROM processes WHERE process = {sample.focus.process}"
    added_ns = sample.trace.query(sql)[0][0].as_py()
    if added_ns is None or account.gaps.lacks_kernels or not sample.has_launch.any():
        return None
    replay = replay or replay_of(account)

    # For each kernel or copy, these count the CUDA calls that the host had made by some time.
    api_calls = sample.api_call_starts
    made_by_launch = np.searchsorted(api_calls, np.maximum.accumulate(sample.launches.starts), "right")
    made_before_gap = np.searchsorted(api_calls, sample.gaps.starts)
    since_last_launch = np.diff(made_by_launch, prepend=made_by_launch[0])
    during_gap = np.maximum(made_by_launch - made_before_gap, 0)
    saving_ns = replay.saving_ns(
        host_ns=np.maximum(replay.host_ns - added_ns * since_last_launch, 0),
        restart_ns=np.maximum(replay.restart_ns - added_ns * during_gap, 0),
    )
    idle_ns = sample.step_ns - sample.per_step(sample.own_ns)
    saving_ns = min(saving_ns, idle_ns)
    return RecordingCost(round(saving_ns), 100 * saving_ns / max(idle_ns, 1))
