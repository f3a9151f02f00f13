"""Measures *stranded* memory: the free parts of segments that PyTorch cannot give back, since tensors lie in them."""

from collections.abc import Sequence
from dataclasses import dataclass

from cudaprof.analysis.memory.heaps import Heap
from cudaprof.analysis.memory.holdings import HeldByLine, Holding, lines_of
from cudaprof.system.progress import Progress
from cudaprof.trace.memory import HEAP_KEY_SQL, Allocator, BlockKind
from cudaprof.trace.remembering import remembered
from cudaprof.trace.trace import Trace

REMEDY = "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, or pad the batches to a few fixed sizes."


@dataclass(frozen=True, eq=False)
class Fragmentation:
    """The stranded memory at one moment. Each of the `lines` has that of the segments which its tensors hold on to."""

    time_ns: int
    reserved_bytes: int
    lines: Sequence[HeldByLine]

    @property
    def stranded_bytes(self) -> int:
        return sum(line.bytes for line in self.lines)


@remembered
def fragmentation_at(trace: Trace, heap: Heap, time_ns: int, progress: Progress) -> Fragmentation | None:
    """Returns what is stranded at this time, or None if the heap has no tensors in segments.

    Expandable segments are mapped page by page, and are given back so too. They strand nothing.
    """
    if not heap.counts_tensors or heap.reserved is None:
        return None
    sql = f"""
        WITH live AS MATERIALIZED (
            SELECT kind, address, bytes, stack_id FROM allocations
            WHERE coalesce(start_ns <= {time_ns}, true) AND coalesce(end_ns > {time_ns}, true)
                  AND (allocator = '{Allocator.PYTORCH}' OR kind = '{BlockKind.TENSOR}')
                  AND address IS NOT NULL AND {HEAP_KEY_SQL} = {heap.key}),
        segments AS (
            SELECT segment.bytes - sum(tensor.bytes) AS stranded, arg_max(tensor.stack_id, tensor.bytes) AS stack_id
            FROM (FROM live WHERE kind = '{BlockKind.TENSOR}') tensor
                 ASOF JOIN (FROM live WHERE kind = '{BlockKind.DEVICE}') segment ON tensor.address >= segment.address
            WHERE tensor.address < segment.address + segment.bytes GROUP BY segment.address, segment.bytes)
        SELECT stack_id, sum(stranded)::BIGINT AS bytes FROM segments WHERE stranded > 0 GROUP BY ALL ORDER BY ALL"""
    parts = [Holding(category=None, **row) for row in trace.whole.query(sql, progress).to_pylist()]
    return Fragmentation(time_ns, heap.reserved.curve.level(time_ns), lines_of(heap, parts))
