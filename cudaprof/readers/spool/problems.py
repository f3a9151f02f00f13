"""Words, for the user, what went wrong in a recording or could not be recorded.

The collector reports such things in its spool file as notes, which are lists of texts by key.
"""

import errno
import os
from collections.abc import Iterator, Sequence

from cudaprof.readers.spool.header import SpoolHeader
from cudaprof.readers.spool.records import Notes, SpoolFile
from cudaprof.trace.manifest import Problem
from cudaprof.trace.names import base_name, demangle

_DISK_REMEDY = "The program was not disturbed. Free some space, or keep the project on another disk."
NEVER_BEGUN = Problem(
    "disk_full", f"One process could not begin its recording; the disk may be full. {_DISK_REMEDY}", incomplete=True
)
# A damaged header may hold a number that `os.strerror` would refuse.
_ERRNO_MASK = 0xFFFF
_MOST_KERNELS_NAMED = 4

_NO_PERMISSION = "INSUFFICIENT_PRIVILEGES"
# Why counters could not be read, by a substring of the error.
_COUNTER_CAUSES = {
    _NO_PERMISSION: (
        "This user may not read them. Record as root, or in a container with --cap-add SYS_ADMIN. To allow everyone, "
        "put `options nvidia NVreg_RestrictProfilingToAdminUsers=0` into /etc/modprobe.d/nvidia.conf and reboot."
    ),
    "HARDWARE_BUSY": "Another process is using them, such as a profiler or DCGM (`dcgmi profile --pause` frees them).",
    "MULTIPLE_SUBSCRIBERS": "The program has another profiler attached. Switch that one off.",
    "VIRTUALIZED": "A virtual GPU gives them only if its hypervisor enables profiling.",
    "NOT_SUPPORTED": "This GPU, or the way it is set up, does not offer them.",
    "OUT_OF_MEMORY": "Replaying needs room for a copy of the program's GPU memory. Try a smaller input.",
    "too old": "They need CUPTI 12.6 or later, and the program loads an older one.",
}
_COUNTER_ADVICE = "Check that no other process reads the counters of this GPU, and that a sandbox does not hide them."


def spool_problems(spool: SpoolFile, header: SpoolHeader) -> Iterator[Problem]:
    yield from _counter_problems(spool.notes)
    if ending := _early_ending(spool, header):
        yield ending
    yield from _cupti_problems(spool, header)
    yield from _untraceable(spool)
    yield from _stack_problems(spool.notes)
    if spool.notes["no_tensors"]:
        message = (
            "The allocator of this PyTorch cannot be followed, so its memory is known only by the segments that it "
            "takes from CUDA, and not by tensors."
        )
        yield Problem("no_tensors", message)


def _process_title(spool: SpoolFile, header: SpoolHeader) -> str:
    if program := spool.first_note("program"):
        return f"Process {header.pid} ({program})"
    return f"Process {header.pid}"


def _early_ending(spool: SpoolFile, header: SpoolHeader) -> Problem | None:
    if header.stop_errno in (errno.ENOSPC, errno.EDQUOT):
        message = f"Recording stopped early because the disk was full. {_DISK_REMEDY}"
        return Problem("disk_full", message, incomplete=True)
    if header.stop_errno:
        cause = os.strerror(header.stop_errno & _ERRNO_MASK)
        return Problem("write_failed", f"Recording stopped early: {cause}. {_DISK_REMEDY}", incomplete=True)
    is_complete = header.finished_bytes == spool.size == spool.whole_bytes
    if is_complete:
        return None
    message = (
        f"{_process_title(spool, header)} ended before it could hand over its last records, as after SIGKILL or the "
        "out-of-memory killer. Its last 0.25 s may be missing. SIGTERM, Ctrl+C and Stop lose nothing."
    )
    return Problem("cut_short", message, incomplete=True, pid=header.pid)


def _cupti_problems(spool: SpoolFile, header: SpoolHeader) -> Iterator[Problem]:
    notes = spool.notes
    if dropped := sum(int(count) for count in notes["dropped"] if count.isdecimal()):
        message = f"CUPTI dropped {dropped:,} records for want of memory. Free some, or record a shorter span."
        yield Problem("dropped_records", message, incomplete=True)
    if notes["rival"]:
        message = (
            f"{_process_title(spool, header)} has another profiler attached, such as torch.profiler, Nsight or a "
            "debugger. CUPTI serves only one, and it had the other. Switch that one off and record again."
        )
        yield Problem("other_profiler", message, incomplete=True, pid=header.pid)
    if causes := notes["no_cupti"]:
        message = f"CUPTI could not be loaded: {causes[0]}. Run `cudaprof doctor` to see what to install."
        yield Problem("no_cupti", message, incomplete=True)
    if errors := notes["cupti_fatal"] or notes["cupti_error"]:
        yield Problem("cupti_error", f"CUPTI failed: {errors[0]}. Run `cudaprof doctor`.", incomplete=True)


def _untraceable(spool: SpoolFile) -> Iterator[Problem]:
    """Gives a problem for each thing that the program did and that cannot be recorded."""
    notes = spool.notes
    names = spool.names.values()
    if launchers := sorted(set(notes["launches_kernels"]).intersection(names)):
        message = (
            "CUPTI does not report kernels that other kernels launch (dynamic parallelism), so their time is "
            f"missing and may look like idle time. These can launch them: {listed_kernels(launchers)}."
        )
        yield Problem("nested_kernels", message, incomplete=True)
    if notes["device_graphs"]:
        message = (
            "The program made CUDA graphs for launching from the device. CUPTI does not report what runs when a "
            "kernel launches one, so that work is missing and may look like idle time. Launch them from the host "
            "to see it."
        )
        yield Problem("device_graphs", message, incomplete=True)
    if notes["deferred_nvtx"]:
        message = "NVTX events that were submitted with times of their own (nvtxEventSubmit) are not recorded."
        yield Problem("deferred_nvtx", message)
    if causes := notes["no_migrations"]:
        # The names include those of API calls, such as cuMemAllocManaged and cudaMallocManaged.
        uses_managed_memory = any("AllocManaged" in name or "allocManaged" in name for name in names)
        if uses_managed_memory:
            message = f"Unified-memory migrations cannot be traced on this system ({causes[0]})."
            yield Problem("no_migrations", message, incomplete=True)


def _stack_problems(notes: Notes) -> Iterator[Problem]:
    if versions := notes["unknown_python"]:
        message = (
            f"The stacks of Python {versions[0]} cannot be read, so no Python line is named. All times are recorded. "
            "For lines, use CPython 3.10 to 3.14."
        )
        yield Problem("unknown_python", message)
    if versions := notes["unknown_pytorch"]:
        message = (
            f"The operators of PyTorch {versions[0]} cannot be read. So no operator or shape is named, and work of "
            "the backward pass does not lead to its forward line. All times are recorded."
        )
        yield Problem("unknown_pytorch", message)
    if notes["no_memory_reads"]:
        message = (
            "This system forbids process_vm_readv, as some sandboxes do. So PyTorch's modules are not named, nor is "
            "what the host did in long gaps. Allow that system call to see them."
        )
        yield Problem("no_memory_reads", message)


def _counter_problems(notes: Notes) -> Iterator[Problem]:
    if errors := notes["counters_failed"]:
        code = "no_counter_permission" if _NO_PERMISSION in errors[0] else "counters_failed"
        yield Problem(code, f"Hardware counters could not be read; the trace is kept. {_counter_cause(errors[0])}")
    if errors := notes["gpu_metrics_failed"]:
        message = f"The counters for --gpu-metrics could not be sampled; the trace is kept. {_counter_cause(errors[0])}"
        yield Problem("gpu_metrics_failed", message)
    if metrics := dict.fromkeys(notes["no_metric"]):
        yield Problem("no_metric", f"This GPU has no metric {', '.join(metrics)}. `ncu --query-metrics` lists them.")
    if waiting := listed_kernels(notes["waits"]):
        message = f"Kernels that wait for other processes cannot be replayed, and have no counters: {waiting}."
        yield Problem("waiting_uncounted", message)
    if uncounted := listed_kernels(notes["uncounted"]):
        yield Problem("uncounted", f"CUPTI gave no counters for some launches of {uncounted}.")
    if causes := notes["no_instruction_counts"]:
        message = f"Wasted sectors and bank conflicts could not be counted by line ({causes[0]}). The samples are kept."
        yield Problem("no_instruction_counts", message)
    if notes["graphs_uncounted"]:
        yield Problem("graphs_uncounted", "Kernels that are only launched in CUDA graphs have no counters.")


def _counter_cause(error: str) -> str:
    for sign, cause in _COUNTER_CAUSES.items():
        if sign in error:
            return cause
    return f"CUPTI failed with {error}. {_COUNTER_ADVICE}"


def listed_kernels(symbols: Sequence[str]) -> str:
    """Lists the short names of the first few kernels, for a message."""
    names = list(dict.fromkeys(map(_short_name, symbols)))
    listed = ", ".join(names[:_MOST_KERNELS_NAMED])
    if len(names) > _MOST_KERNELS_NAMED:
        listed += f" and {len(names) - _MOST_KERNELS_NAMED} more"
    return listed


def _short_name(symbol: str) -> str:
    demangled = demangle(symbol) if symbol.startswith("_Z") else None
    return base_name(demangled or symbol)
