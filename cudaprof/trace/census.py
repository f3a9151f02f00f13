"""Counts the GPU work of a freshly stored run, and reports what went wrong on the GPU."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow.compute as pc

from cudaprof.trace.arrays import PIECE
from cudaprof.trace.manifest import Problem, StoredProcess
from cudaprof.trace.schema import API_CALLS, KERNELS, WORK_TABLES
from cudaprof.trace.writer import read_parquet

# Both dictionaries are keyed by CUDA's error code, which the runtime and the driver share.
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
_CODE_LOADING_PROBLEMS = {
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


def count_untimed_kernels(folder: Path, process: StoredProcess) -> int:
    return sum(_count_untimed(path) for path in _paths(folder, [process], KERNELS.name))


def gpu_problems(folder: Path, processes: Sequence[StoredProcess], *, is_snapshot: bool = False) -> list[Problem]:
    """Returns the problems that show in the error codes of CUDA calls, or in GPU work that has lost its times."""
    codes = _result_codes(folder, processes)
    problems = [problem for code, problem in _CODE_LOADING_PROBLEMS.items() if code in codes]
    fault = next((code for code in _FAULTS if code in codes), None)
    if fault:
        message = f"The GPU faulted on {_FAULTS[fault]} (CUDA error {fault}). compute-sanitizer can find the line."
        problems.append(Problem("gpu_fault", message))

    untimed = []
    for table in WORK_TABLES:
        count = sum(_count_untimed(path) for path in _paths(folder, processes, table))
        if count:
            untimed.append(f"{table} without times: {count:,}")
    if untimed:
        problems.append(_untimed_problem(", ".join(untimed), has_faulted=fault is not None, is_snapshot=is_snapshot))
    return problems


def _untimed_problem(counts: str, *, has_faulted: bool, is_snapshot: bool) -> Problem:
    if has_faulted:
        cause = "A fault erases the times of recent work."
    elif is_snapshot:
        cause = "The GPU had not finished them when the snapshot was taken."
    else:
        cause = (
            "The GPU had not finished them when the recording ended, or the profiler lost their times. "
            "A program should synchronize before it exits."
        )
    return Problem("untimed", f"{counts.capitalize()}. They count as calls and add no time. {cause}", incomplete=True)


def _result_codes(folder: Path, processes: Sequence[StoredProcess]) -> set[int | None]:
    codes = set()
    for path in _paths(folder, processes, API_CALLS.name):
        with read_parquet(path) as file:
            for batch in file.iter_batches(PIECE, columns=["result"]):
                codes.update(batch["result"].unique().to_pylist())
    return codes


def _count_untimed(path: Path) -> int:
    """Counts the rows that lost their times. A kernel that was run for its counters alone never had any."""
    untimed = 0
    with read_parquet(path) as file:
        has_counters = "counter_set" in file.schema_arrow.names
        columns = ["end_ns", "counter_set"] if has_counters else ["end_ns"]
        place = file.schema_arrow.get_field_index("end_ns")
        groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
        with_nulls = [number for number, group in enumerate(groups) if group.column(place).statistics.null_count]
        if not with_nulls:
            return 0
        for batch in file.iter_batches(PIECE, with_nulls, columns):
            is_lost = batch["end_ns"].is_null()
            if has_counters:
                is_lost = pc.and_(is_lost, batch["counter_set"].is_null())
            untimed += is_lost.true_count
    return untimed


def _paths(folder: Path, processes: Sequence[StoredProcess], table: str) -> list[Path]:
    return [process.path(folder, table) for process in processes if table in process.tables]
