"""The margin of the source below the views of memory, which has the bytes that each line holds."""

from collections import Counter
from dataclasses import replace

from cudaprof.analysis.memory.holdings import Holdings
from cudaprof.analysis.memory.tables import exact_table
from cudaprof.gui.views.code.annotated import AnnotatedFile, Measure, remembered_file
from cudaprof.results import columns as c
from cudaprof.results.table import UNSORTED, Record, Table
from cudaprof.results.units import counted
from cudaprof.system.progress import Progress
from cudaprof.trace.trace import Trace

_OWN_BYTES = replace(c.LIVE_BYTES, key="own_bytes", title="Allocated by the line itself")
_COLUMNS = (c.LINE, c.LIVE_BYTES, _OWN_BYTES, c.LIVE_BLOCKS)
LIVE_MEMORY = Measure(
    whole=c.LIVE_BYTES,
    own=_OWN_BYTES,
    note=lambda costs: counted(costs[c.LIVE_BLOCKS.key], "block"),
    hint="The margin has the live memory of each line, with all that it calls.",
)


class MemoryMargins:
    """Annotates files with what is live at one moment. Each file is worked out once."""

    def __init__(self, holdings: Holdings) -> None:
        self._holdings = holdings
        self._files: dict[str, AnnotatedFile] = {}

    def annotate(self, trace: Trace, path: str, progress: Progress) -> AnnotatedFile:
        if path not in self._files:
            margin = Table.of(_COLUMNS, exact_table(_COLUMNS, self._records(path)), UNSORTED)
            self._files[path] = replace(remembered_file(trace, path, progress), margin=margin, measure=LIVE_MEMORY)
        return self._files[path]

    def _records(self, path: str) -> list[Record]:
        stacks = self._holdings.heap.stacks
        held: Counter[int | None] = Counter()
        own: Counter[int | None] = Counter()
        blocks: Counter[int | None] = Counter()
        for part in self._holdings.parts:
            # A recursive function has its line in the stack several times, which counts once.
            for line in {frame.line for frame in stacks.frames(part.stack_id) if frame.file == path}:
                held[line] += part.bytes
                blocks[line] += part.blocks
            site = stacks.site(part.stack_id)
            if site.user_file == path:
                own[site.user_line] += part.bytes
        keys = [column.key for column in _COLUMNS]
        rows = [(line, held[line], own[line], blocks[line]) for line in held if line is not None]
        return [dict(zip(keys, row, strict=True)) for row in rows]
