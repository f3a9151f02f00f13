"""Predicts what a remedy saves, by replaying the calls with one of their times changed.

The host and the GPU work side by side. A call starts once the host has launched it and the GPU is free, and a wait
holds the host until the GPU is done. So time saved on one side counts only where the other side does not hide it.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from cudaprof.analysis.events.intervals import Intervals
from cudaprof.analysis.findings.budget import Account
from cudaprof.trace.arrays import Mask

Floats = NDArray[np.float64]
# A launch call that takes this many times as long as usual, while the GPU is busy, waited for room in its queue.
_BLOCKED_LAUNCH = 4


@dataclass(frozen=True, eq=False)
class Replay:
    """The times that decide how long a loop takes, with an entry in each array for each call.

    `gpu_ns` is the call's time on the GPU, and `host_ns` the host's own time since the previous launch. `between_ns` is
    the GPU's pause before the call, if the call was already queued. If a call `follows_wait`, the GPU idles for
    `restart_ns` before it, in place of those two.
    """

    gpu_ns: Floats
    between_ns: Floats
    host_ns: Floats
    restart_ns: Floats
    follows_wait: Mask
    steps: int

    @property
    def step_ns(self) -> float:
        """The mean time of a step.

        A call's *lag* is how far its launch comes after the end of all earlier work, had the GPU never starved.
        Between two waits, the GPU starves for as long as the largest lag exceeds the first call's.
        """
        firsts = np.flatnonzero(np.append(True, self.follows_wait[1:]))
        launched_ns = np.cumsum(np.where(self.follows_wait, 0, self.host_ns))
        work_ns = self.gpu_ns + np.where(self.follows_wait, 0, self.between_ns)
        lag_ns = launched_ns - (np.cumsum(work_ns) - work_ns)
        starved_ns = np.maximum.reduceat(lag_ns, firsts) - lag_ns[firsts]
        return float(work_ns.sum() + starved_ns.sum() + self.restart_ns[firsts].sum()) / self.steps

    def saving_ns(self, **changes: Floats | Mask) -> float:
        """Returns the time that a step saves if the arrays named in `changes` are replaced."""
        return max(self.step_ns - replace(self, **changes).step_ns, 0)  # type: ignore[arg-type]

    def saving_if_quicker(self, saved_share: Floats) -> float:
        """Returns the time saved if each call lost its `saved_share` of GPU time."""
        return self.saving_ns(gpu_ns=self.gpu_ns * (1 - saved_share))


def replay_of(account: Account) -> Replay:
    sample = account.sample
    gaps = account.gaps
    launches = sample.launches
    follows_wait = gaps.follows_wait | sample.begins_stretch

    launched = np.maximum.accumulate(launches.starts)
    since_last = Intervals(np.append(launched[:1], launched[:-1]), launched)
    usual_call_ns = np.median(launches.lengths)
    was_queued = launches.ends <= sample.gaps.starts
    waited_for_room = was_queued & (launches.lengths > _BLOCKED_LAUNCH * usual_call_ns)
    held_up = gaps.blocked + launches[waited_for_room | gaps.is_staged]
    host_ns = since_last.lengths - held_up.overlap(since_last)

    # What the host cannot be blamed for stays as it was.
    unexplained_ns = gaps.queued_ns + gaps.unknown_ns
    return Replay(
        gpu_ns=(sample.own_ns + unexplained_ns).astype(float),
        between_ns=np.where(was_queued, gaps.launching_ns, 0).astype(float),
        host_ns=np.maximum(host_ns - gaps.start_up_ns, 0).astype(float),
        restart_ns=(sample.gaps.lengths - unexplained_ns - gaps.start_up_ns).astype(float),
        follows_wait=follows_wait,
        steps=len(sample.steps),
    )
