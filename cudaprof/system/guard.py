"""The guard is a process that kills a `Family`, a program with all that it has started, if cudaprof dies first.

Its arguments are the family's `mark`, and then the pid and start time of the family's first member, if known.
"""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple

from cudaprof.system.family import Family, kill_child
from cudaprof.system.processes import RunningProcess


@contextmanager
def guarding(family: Family, descriptors: Sequence[int] = ()) -> Iterator[None]:
    """Keeps the family from outliving cudaprof while the block lasts. The guard keeps `descriptors` open too."""
    command = [sys.executable, "-P", "-m", __name__, family.mark]
    if family.first:
        command += map(str, astuple(family.first))
    with subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=descriptors, start_new_session=True) as guard:
        try:
            yield
        finally:
            kill_child(guard)


def _guard(mark: str, *first: str) -> None:
    family = Family(mark)
    if first:
        family.first = RunningProcess(*map(int, first))
    sys.stdin.buffer.read()  # The kernel closes cudaprof's end of the pipe, however cudaprof dies.
    family.end()


if __name__ == "__main__":
    _guard(*sys.argv[1:])
