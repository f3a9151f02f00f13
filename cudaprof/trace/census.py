"""Counts the GPU work of a freshly stored run, and reports what went wrong on the GPU."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.trace.manifest import Problem, StoredProcess
from cudaprof.trace.schema import WORK_TABLES
from cudaprof.trace.writer import read_parquet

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
    rows = 0
    for table in WORK_TABLES:
        for path in _paths(folder, processes, table):
            with read_parquet(path) as file:
                rows += file.metadata.num_rows
    return rows


def gpu_problems(folder: Path, processes: Sequence[StoredProcess]) -> list[Problem]:
    results = {
        code for part in _column(folder, processes, "api_calls", "result") for code in pc.unique(part).to_pylist()
    }
    problems = [problem for code, problem in _REFUSALS.items() if code in results]
    fault = next((code for code in _FAULTS if code in results), None)
    if fault:
        message = f"The GPU faulted on {_FAULTS[fault]} (CUDA error {fault}). compute-sanitizer can find the line."
        problems.append(Problem("gpu_fault", message))

    untimed = {table: sum(map(_count_untimed, _paths(folder, processes, table))) for table in WORK_TABLES}
    if counts := ", ".join(f"{table} without times: {count:,}" for table, count in untimed.items() if count):
        cause = (
            "A fault erases the times of recent work."
            if fault
            else "The GPU had not finished them when the program ended, or the profiler lost their times. "
            "Synchronize before exiting."
        )
        problems.append(
            Problem("untimed", f"{counts.capitalize()}. They count as calls and add no time. {cause}", True)
        )
    return problems


def _count_untimed(path: Path) -> int:
    """A kernel that was run for its counters alone never had times, so it has not lost them."""
    untimed = 0
    with read_parquet(path) as file:
        has_counters = "counter_set" in file.schema_arrow.names
        columns = ["end_ns", "counter_set"] if has_counters else ["end_ns"]
        for batch in file.iter_batches(1 << 20, columns=columns):
            is_lost = batch["end_ns"].is_null()
            if has_counters:
                is_lost = pc.and_(is_lost, batch["counter_set"].is_null())
            untimed += is_lost.true_count
    return untimed


def _paths(folder: Path, processes: Sequence[StoredProcess], table: str) -> list[Path]:
    return [process.path(folder, table) for process in processes if table in process.tables]


def _column(folder: Path, processes: Sequence[StoredProcess], table: str, key: str) -> Iterator[pa.Array]:
    for path in _paths(folder, processes, table):
        with read_parquet(path) as file:
            yield from (batch[key] for batch in file.iter_batches(1 << 20, columns=[key]))
