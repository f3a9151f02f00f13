"""Looks up the frames and the site of a `stack_id`, and the text of a line."""

import numpy as np
import pyarrow as pa

from cudaprof.system.progress import Progress
from cudaprof.trace.ownership import Owner
from cudaprof.trace.remembering import remembered
from cudaprof.trace.stacks import Frame, FrameKind, Site
from cudaprof.trace.trace import Trace

_FRAME_COLUMNS = ("kind", "name", "file", "line", "owner", "detail")
_SITE_COLUMNS = ("user_function", "user_file", "user_line", "module", "operator", "is_backward")


class Stacks:
    """The stacks of a session. It is meant for single look-ups: to sum up, join the table `stacks` in SQL."""

    def __init__(self, stacks: pa.Table, source_lines: pa.Table) -> None:
        self._stacks = stacks.sort_by("stack_id").combine_chunks()
        self._ids = self._stacks["stack_id"].to_numpy()
        self._texts = {(row["file"], row["line"]): row["text"] for row in source_lines.to_pylist()}

    def site(self, stack_id: int | None) -> Site:
        """Returns what the stack comes down to. An unknown stack has a site of which nothing is known."""
        row = self._row(stack_id)
        if row is None:
            return Site()
        return Site(*(self._stacks[column][row].as_py() for column in _SITE_COLUMNS))

    def frames(self, stack_id: int | None) -> list[Frame]:
        """Returns the stack's frames, the outermost first."""
        frames = []
        while (row := self._row(stack_id)) is not None:
            kind, name, file, line, owner, detail = (self._stacks[column][row].as_py() for column in _FRAME_COLUMNS)
            frames.append(Frame(FrameKind(kind), name, file, line, Owner(owner), detail))
            stack_id = self._stacks["parent_id"][row].as_py()
        return frames[::-1]

    def text(self, file: str | None, line: int | None) -> str | None:
        """Returns the line as it read when the program ran, if it was kept."""
        return self._texts.get((file, line))

    def _row(self, stack_id: int | None) -> int | None:
        if stack_id is None:
            return None
        row = int(np.searchsorted(self._ids, stack_id))
        if row == len(self._ids) or self._ids[row] != stack_id:
            return None
        return row


def stacks_of(trace: Trace, progress: Progress) -> Stacks:
    """Returns the stacks of the whole session, which no filter changes. A session without any has empty ones."""
    return _load(trace.whole, progress)


@remembered
def _load(trace: Trace, progress: Progress) -> Stacks:
    return Stacks(trace.query("FROM stacks", progress), trace.query("FROM source_lines", progress))
