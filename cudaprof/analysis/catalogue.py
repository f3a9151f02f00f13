"""The tables that a session offers, for the window, the terminal and the Python API alike."""

from collections.abc import Callable
from dataclasses import dataclass

from cudaprof.analysis.calls import calls_table
from cudaprof.analysis.summary import api_table, kernel_table, memcopy_table, summary_table
from cudaprof.errors import CudaprofError
from cudaprof.progress import Progress
from cudaprof.trace.names import NameStyle
from cudaprof.trace.table import Table
from cudaprof.trace.trace import Trace


@dataclass(frozen=True)
class TableKind:
    key: str
    title: str
    build: Callable[[Trace, NameStyle, Progress], Table]
    when_empty: str


_NO_WORK = "No kernel, copy or memset was recorded."
TABLES = (
    TableKind("summary", "Summary", summary_table, _NO_WORK),
    TableKind("kernels", "Kernels", kernel_table, "No kernel was recorded."),
    TableKind("memcopies", "Memcopies", memcopy_table, "No memory copy was recorded."),
    TableKind("api", "API Calls", api_table, "No CUDA API call was recorded."),
    TableKind("calls", "Profiler Output", calls_table, _NO_WORK),
)


def table_kind(key: str) -> TableKind:
    for kind in TABLES:
        if kind.key == key:
            return kind
    raise CudaprofError(f'There is no table "{key}". There are: {", ".join(kind.key for kind in TABLES)}.')
