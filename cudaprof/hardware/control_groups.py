"""The control groups by which a container or a scheduler limits this process."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_THROTTLED = re.compile(rb"^nr_throttled (\d+)", re.MULTILINE)


def group_files(controller: str, name: str, name_in_version_1: str, root: Path) -> Iterator[bytes]:
    """Yields the content of a file in our control group, and in each of the groups above it.

    A group's limit binds all the groups below it. Slurm, for one, caps the job and runs each task further down.
    """
    try:
        memberships = os.fsdecode((root / "proc/self/cgroup").read_bytes()).splitlines()
    except OSError:  # Only Linux has control groups.
        return
    for membership in memberships:
        _, controllers, group = membership.split(":", 2)
        mount = root / "sys/fs/cgroup"
        file_name = name
        if controller in controllers.split(","):
            mount /= controller
            file_name = name_in_version_1
        elif controllers:  # Version 2 of control groups names no controllers.
            continue
        own_group = PurePosixPath(group.lstrip("/"))
        for folder in (own_group, *own_group.parents):
            with suppress(OSError):  # A container sees only some of these folders.
                yield (mount / folder / file_name).read_bytes()


def throttled_periods(root: Path = Path("/")) -> int:
    """Returns how often our groups have been paused for using up their quota of CPU time."""
    counts = [count for stat in group_files("cpu", "cpu.stat", "cpu.stat", root) for count in _THROTTLED.findall(stat)]
    return sum(map(int, counts))
