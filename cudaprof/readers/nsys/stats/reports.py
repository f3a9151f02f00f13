"""Declares the reports of `nsys stats` that are read: how each is known, and which counts if several overlap."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

# The kinds of calls that a row may be about.
KERNEL = "kernel"
TRANSFER = "transfer"
API = "api"


@dataclass(frozen=True, eq=False)
class Report:
    """A report, which is known by the keys of its columns. `Total Time (ns)` has the key `totaltime`."""

    # Every row has a number in these columns.
    number_keys: tuple[str, ...]
    # Every row has a text in these.
    text_keys: tuple[str, ...]
    # If a header has the columns of several reports, the report with the highest certainty is chosen.
    certainty: int
    # Several reports may tell of the same calls. Each kind of calls is read from the report with the highest merit.
    merits: Mapping[str, int]
    # The report has these columns too, but a row may leave them empty.
    optional_keys: tuple[str, ...] = ()
    # Whether it has a row for each single call.
    is_trace: bool = False
    # Whether every cell before the last is one word, so that a row can be split even if it has lost its alignment.
    has_simple_cells: bool = False

    @property
    def keys(self) -> tuple[str, ...]:
        return self.number_keys + self.text_keys + self.optional_keys


GPU_TRACE = Report(  # cuda_gpu_trace
    number_keys=("start", "duration"),
    text_keys=("name",),
    certainty=10,
    merits={KERNEL: 6, TRANSFER: 4},
    optional_keys=("strm",),
    is_trace=True,
)
API_TRACE = Report(  # cuda_api_trace
    number_keys=("start", "duration", "result"),
    text_keys=("name",),
    certainty=9,
    merits={API: 4},
    is_trace=True,
)
LAUNCH_TRACE = Report(  # cuda_kern_exec_trace
    number_keys=("apistart", "kernelstart", "kerneldur"),
    text_keys=("name",),
    certainty=8,
    merits={KERNEL: 5, API: 1},
    is_trace=True,
)
LAUNCH_SUMMARY = Report(  # cuda_kern_exec_sum
    number_keys=("count", "kavg"),
    text_keys=("name",),
    certainty=7,
    merits={KERNEL: 1},
)
MIXED_SUMMARY = Report(  # cuda_gpu_sum and cuda_api_gpu_sum
    number_keys=("totaltime", "count"),
    text_keys=("category", "operation"),
    certainty=6,
    merits={KERNEL: 2, TRANSFER: 2, API: 2},
    has_simple_cells=True,
)
TRANSFER_TIMES = Report(  # cuda_gpu_mem_time_sum
    number_keys=("totaltime", "count"),
    text_keys=("operation",),
    certainty=5,
    merits={TRANSFER: 3},
    has_simple_cells=True,
)
TRANSFER_SIZES = Report(  # cuda_gpu_mem_size_sum
    number_keys=("total", "count"),
    text_keys=("operation",),
    certainty=4,
    merits={TRANSFER: 1},
    has_simple_cells=True,
)
API_SUMMARY = Report(  # cuda_api_sum
    number_keys=("totaltime", "numcalls"),
    text_keys=("name",),
    certainty=3,
    merits={API: 3},
    has_simple_cells=True,
)
GRID_SUMMARY = Report(  # cuda_gpu_kern_gb_sum
    number_keys=("totaltime", "count"),
    text_keys=("gridxyz", "name"),
    certainty=2,
    merits={KERNEL: 3},
)
KERNEL_SUMMARY = Report(  # cuda_gpu_kern_sum
    number_keys=("totaltime", "count"),
    text_keys=("name",),
    certainty=1,
    merits={KERNEL: 4},
    has_simple_cells=True,
)

_REPORTS = (
    API_SUMMARY,
    API_TRACE,
    GPU_TRACE,
    GRID_SUMMARY,
    KERNEL_SUMMARY,
    LAUNCH_SUMMARY,
    LAUNCH_TRACE,
    MIXED_SUMMARY,
    TRANSFER_SIZES,
    TRANSFER_TIMES,
)


def report_with(keys: Collection[str]) -> Report | None:
    """Returns the report that a header with these keys belongs to, if any."""
    fitting = [report for report in _REPORTS if all(key in keys for key in report.keys)]
    return max(fitting, key=lambda report: report.certainty, default=None)


def best_report(reports: Collection[Report], kind: str) -> Report | None:
    """Returns the report with the highest merit for a kind of calls, or None if none tells of that kind."""
    telling = [report for report in reports if kind in report.merits]
    return max(telling, key=lambda report: report.merits[kind], default=None)
