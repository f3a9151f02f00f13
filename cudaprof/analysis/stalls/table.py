"""The table of source lines with their stalls, for all sampled kernels together."""

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa

from cudaprof.analysis.events.labels import shown_names
from cudaprof.analysis.stalls.profile import kernel_stalls
from cudaprof.analysis.stalls.results import Cost, KernelStalls
from cudaprof.analysis.stalls.sampled import sampled_kernels
from cudaprof.results import columns as c
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.table import Order, Record, Table
from cudaprof.system.progress import Progress
from cudaprof.trace.trace import Trace

NO_STALLS = "No sampled kernel ran in the timed run."
# The samples of a line are scaled to its kernel's time, at about the rate at which a large GPU is sampled.
NS_PER_SAMPLE = 10
_COLUMNS = {
    c.STALLED_KERNEL: pa.string(),
    c.VARIANT: pa.string(),
    c.STALL_SITE: pa.string(),
    c.SCALED_SAMPLES: pa.int64(),
    c.STALL_SHARE: pa.float64(),
    c.WAITING_SHARE: pa.float64(),
    c.STALL_WORDS: pa.string(),
    c.WASTED_SECTORS: pa.int64(),
    c.LINE_CONFLICTS: pa.int64(),
    c.SOURCE_TEXT: pa.string(),
    c.STALL_REASON: pa.string(),
    c.RAW_SAMPLES: pa.int64(),
    c.FILE: pa.string(),
    c.LINE: pa.int64(),
}


@dataclass(frozen=True, eq=False)
class WeighedKernel:
    """A kernel with the name to show for it, and the calls and the time of the timed run that it is weighed by."""

    stalls: KernelStalls
    shown_name: str
    calls: int
    time_ns: int


@dataclass(frozen=True, eq=False)
class Stalls:
    """The kernels with most time first, and how many more there are.

    `left_out` counts those that ran only in start-up, or not in the timed run.
    """

    kernels: list[WeighedKernel]
    beyond_most: int
    left_out: int

    def table(self) -> Table:
        schema = pa.schema({column.key: kind for column, kind in _COLUMNS.items()})
        records = [record for kernel in self.kernels for record in _records(kernel)]
        records.sort(key=lambda record: -record[c.SCALED_SAMPLES.key])
        order = Order(c.SCALED_SAMPLES.key, descending=True)
        return Table.of(tuple(_COLUMNS), pa.Table.from_pylist(records, schema), order)


def stalls_table(trace: Trace, style: NameStyle, progress: Progress) -> Table:
    return weighed_stalls(trace, style, progress).table()


def weighed_stalls(
    trace: Trace, style: NameStyle, progress: Progress, with_start_up: bool = False, most: int | None = None
) -> Stalls:
    """Returns the sampled kernels that ran outside start-up or, if there are none or `with_start_up`, all.

    With `most`, only that many are worked out.
    """
    sampled = sampled_kernels(trace, progress)
    steady = [] if with_start_up else [kernel for kernel in sampled if kernel.steady_ns]
    ranked = steady or sorted(sampled, key=lambda kernel: -kernel.total_ns)
    names = shown_names(trace, style)
    kernels = []
    for kernel in ranked[:most]:
        progress.report("Charging stalls to lines")
        calls = kernel.steady_calls if steady else kernel.calls
        time_ns = kernel.steady_ns if steady else kernel.total_ns
        shown_name = names.get(kernel.name, kernel.name)
        kernels.append(WeighedKernel(kernel_stalls(trace, kernel, progress), shown_name, calls, time_ns))
    return Stalls(kernels, beyond_most=len(ranked) - len(kernels), left_out=len(sampled) - len(ranked))


def cost_record(cost: Cost) -> Record:
    """Returns the figures that lines and instructions share, by their columns' keys."""
    return {
        c.STALL_SHARE.key: cost.share_percent,
        c.WAITING_SHARE.key: cost.waiting_percent,
        c.STALL_REASON.key: cost.reason,
        c.STALL_WORDS.key: cost.reason_words,
        c.WASTED_SECTORS.key: cost.counts.wasted_sectors if cost.counts else None,
        c.LINE_CONFLICTS.key: cost.counts.bank_conflicts if cost.counts else None,
    }


def _records(weighed: WeighedKernel) -> Iterator[Record]:
    kernel = weighed.stalls.kernel
    for line in weighed.stalls.lines:
        if not line.cost.reason:
            continue
        share = line.cost.share_percent / 100
        record = cost_record(line.cost) | {
            c.STALLED_KERNEL.key: weighed.shown_name,
            c.VARIANT.key: kernel.variant or None,
            c.SCALED_SAMPLES.key: round(share * weighed.time_ns / NS_PER_SAMPLE),
            c.RAW_SAMPLES.key: round(share * kernel.samples),
            c.SOURCE_TEXT.key: line.text and line.text.strip(),
        }
        if line.place:
            record |= {c.STALL_SITE.key: str(line.place), c.FILE.key: line.place.file, c.LINE.key: line.place.line}
        yield record
