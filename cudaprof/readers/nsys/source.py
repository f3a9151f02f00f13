"""The types that declare how a table of a Nsight Systems export becomes one of our tables."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from cudaprof.readers.input.sqlite_file import ALL_ROWS, Strings, Wanted
from cudaprof.readers.lookup import Columns
from cudaprof.readers.nsys.call_chains import CallChains
from cudaprof.readers.nsys.nccl import ExportedNccl
from cudaprof.readers.scopes.launches import ScopedLaunches
from cudaprof.readers.scopes.nvtx import EmittedOperators
from cudaprof.trace.writer import ProcessWriter

# Maps our columns to the file's, for any event of a thread.
HOST_EVENT = {"start_ns": "start", "end_ns": "end", "global_id": "globalTid"}


@dataclass
class ExportedProcess:
    """One process of the file, with what is needed to name its events."""

    writer: ProcessWriter
    # Looks up the file's texts, which events refer to by ids.
    string: Strings
    # The names of its NVTX domains, by their ids.
    domains: Mapping[int, str | None]
    # The native stacks of the file's calls, if it has any.
    chains: CallChains | None
    # The operators of PyTorch among its ranges. Once all ranges are read, they give `launches` if there are any.
    operators: EmittedOperators = field(default_factory=EmittedOperators)
    launches: ScopedLaunches | None = None
    nccl: ExportedNccl | None = None


# Turns a batch of one process's rows, as `Source.columns` selected them, into the columns of our table.
Convert = Callable[[Columns, ExportedProcess], Columns]


@dataclass(frozen=True)
class Source:
    """A table of events in the file, `stored_as` one of ours. The process is told by `global_id` in `columns`."""

    name: str
    stored_as: str
    columns: Wanted
    convert: Convert
    where: str = ALL_ROWS
