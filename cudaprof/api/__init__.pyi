# Written by `python tests/api_stub.py`, from __init__.py and the declared recording options. Do not edit.

import os
from collections.abc import Mapping, Sequence

from cudaprof.api.communication import Communication
from cudaprof.api.comparing import Comparison, compare, compare_commands, trend
from cudaprof.api.kernel import Kernel
from cudaprof.api.memory import Memory
from cudaprof.api.profile import Profile, Steps, open, pack
from cudaprof.api.recording import rerun
from cudaprof.api.snapshots import snapshot

__all__ = [
    "Communication",
    "Comparison",
    "Kernel",
    "Memory",
    "Profile",
    "Steps",
    "compare",
    "compare_commands",
    "open",
    "pack",
    "record",
    "rerun",
    "snapshot",
    "trend",
]

def record(
    command: Sequence[str | os.PathLike[str]],
    *,
    project: str | os.PathLike[str] = "cudaprof.cpj",
    session: str | None = None,
    cwd: str | os.PathLike[str] | None = None,
    env: Mapping[str, str] | None = None,
    host: str | None = None,
    collector: str = "cupti",
    trace: Sequence[str] = (),
    time_limit: float | None = None,
    delay: float = 0,
    duration: float | None = None,
    skip: int = 0,
    take: int | None = None,
    nvtx_range: str | None = None,
    profiler_api: bool = False,
    all_api_calls: bool = False,
    stacks: bool = True,
    memory: bool = True,
    gpu_metrics: bool = False,
    standby: bool = False,
    flight_recorder: float | None = None,
    flight_mib: int | None = None,
    hang_after: float | None = None,
    counters: str | Sequence[str] = (),
    counters_for: str | None = None,
    counters_skip: int = 0,
    counters_take: int = 3,
    repeats: int = 1,
) -> Profile:
    """Records `command` as `cudaprof record` does, and returns its first run. A program that fails raises nothing.

    The other keywords are the options of `cudaprof record`, such as `time_limit` for --time-limit.
    """
