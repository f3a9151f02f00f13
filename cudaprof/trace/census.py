"""Counts the GPU work of a freshly stored run, and reports what went wrong on the GPU."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from cudaprof.trace.manifest import Problem, StoredProcess
from cudaprof.trace.schema import WORK_TABLES

# The runtime and the driver share these numbers.
_FAULTS = {
    700: "an illegal memory access",
    702: "a kernel that ran past the watchdog's limit",
    710: "a failed assertion in a kernel",
    714: "a hardware stack error",
    715: "an illegal instruction",
    716: "a misaligned address",
    717: "an access to the wrong address space",
    718: "an invalid program counter",
    719: "a failed launch",
}
_REFUSALS = {
    209: Problem(
        "no_kernel_image", "The program has no code for this GPU (CUDA error 209). Build it with -arch=native."
    ),
    222: Problem(
        "driver_too_old",
        "The driver is too old for the program's PTX (CUDA error 222). Update it, or build with -arch=native.",
    ),
}


def count_work(folder: Path, processes: Sequence[StoredProcess]) -> int:
    return sum(pq.read_metadata(path).num_rows for table in WORK_TABLES for path in _paths(folder, processes, table))


def gpu_problems(folder: Path, processes: Sequence[StoredProcess]) -> list[Problem]:
    results = {
        code for part in _column(folder, processes, "api_calls", "result") for code in pc.unique(part).to_pylist()
    }
    problems = [problem for code, problem in _REFUSALS.items() if code in results]
    fault = next((code for code in _FAULTS if code in results), None)
    if fault:
        message = f"The GPU faulted on {_FAULTS[fault]} (CUDA error {fault}). compute-sanitizer can find the line."
        problems.append(Problem("gpu_fault", message))

    untimed = {t: sum(part.null_count for part in _column(folder, processes, t, "end_ns")) for t in WORK_TABLES}
    if counts := ", ".join(f"{table} without times: {count:,}" for table, count in untimed.items() if count):
        cause = (
            "A fault erases the times of recent work."
            if fault
            else "The GPU had not finished them when the program ended, or it faulted. Synchronize before exiting."
        )
        problems.append(
            Problem("untimed", f"{counts.capitalize()}. They count as calls and add no time. {cause}", True)
        )
    return problems


def _paths(folder: Path, processes: Sequence[StoredProcess], table: str) -> list[Path]:
    return [process.path(folder, table) for process in processes if table in process.tables]


def _column(folder: Path, processes: Sequence[StoredProcess], table: str, key: str) -> Iterator[pa.Array]:
    for path in _paths(folder, processes, table):
        with pq.ParquetFile(path) as file:
            yield from (batch[key] for batch in file.iter_batches(1 << 20, columns=[key]))
