"""How much memory this process may use, which under a container or a scheduler is less than the machine has."""

import os
from pathlib import Path

from cudaprof.hardware.control_groups import group_files


def usable_bytes(root: Path = Path("/")) -> int | None:
    """Returns the least of the machine's memory and the caps of our control groups, or None if none is known."""
    caps = group_files("memory", "memory.max", "memory.limit_in_bytes", root)
    limits = [int(cap) for cap in caps if cap.strip().isdigit()]  # A group without a cap holds the word "max".
    if hasattr(os, "sysconf"):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    return min(limits, default=None)
