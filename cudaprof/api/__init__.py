"""The public Python API. `cudaprof` exports these names; docs/python.md describes them."""

from cudaprof.api.communication import Communication
from cudaprof.api.comparing import Comparison, compare, compare_commands, trend
from cudaprof.api.kernel import Kernel
from cudaprof.api.memory import Memory
from cudaprof.api.profile import Profile, Steps, open, pack
from cudaprof.api.recording import record, rerun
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
