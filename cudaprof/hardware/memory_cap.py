"""How much memory this process may use, which under a container or a scheduler is less than the machine has."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath


def usable_bytes(root: Path = Path("/")) -> int | None:
    """Returns the least of the machine's memory and the caps of our control groups, or None if none is known."""
    limits = list(_control_group_caps(root))
    if hasattr(os, "sysconf"):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    return min(limits, default=None)


def _control_group_caps(root: Path) -> Iterator[int]:
    """Yields the caps of our control group and of the groups above it.

    A group's cap binds all the groups below it. Slurm, for one, caps the job and runs each task further down.
    """
    try:
        memberships = os.fsdecode((root / "proc/self/cgroup").read_bytes()).splitlines()
    except OSError:  # Only Linux has control groups.
        return
    for membership in memberships:
        _, controllers, group = membership.split(":", 2)
        if not controllers:  # Version 2 of control groups names no controllers.
            mount = "sys/fs/cgroup"
            cap_name = "memory.max"
        elif "memory" in controllers.split(","):
            mount = "sys/fs/cgroup/memory"
            cap_name = "memory.limit_in_bytes"
        else:
            continue
        own_group = PurePosixPath(group.lstrip("/"))
        for folder in (own_group, *own_group.parents):
            # A container sees only some of these folders, and a group without a cap holds the word "max".
            with suppress(OSError, ValueError):
                yield int((root / mount / folder / cap_name).read_bytes())
