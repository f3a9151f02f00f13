"""What a session can tell the source lens, which shows measurements beside a kernel's code.

That is each kernel's figures, when the kernels were compiled, and where their sources may be.
"""

import math
import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

from cudaprof.analysis.counters.metrics import averaged
from cudaprof.analysis.summary.tables import kernel_table
from cudaprof.compiler.lens import Measured
from cudaprof.compiler.locating import mentions
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Session
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.table import Record
from cudaprof.sessions.opening import OpenRun
from cudaprof.system.progress import Progress
from cudaprof.trace.remembering import remembered
from cudaprof.trace.trace import Trace

# A clock that starts before 2007, when CUDA appeared, does not count from 1970.
_EARLIEST_NS = 1_170_000_000 * 10**9
# The oldest compute capability that nvcc still compiles for.
_OLDEST_CAPABILITY = (7, 5)


def program_of(file: ProjectFile, session: Session) -> Path | None:
    """Returns the path of the recorded program.

    It is None for a program on another host, and for one that was found on PATH, as an interpreter or a launcher is.
    """
    if not session.settings or session.host or os.sep not in session.settings.program:
        return None
    return Path(file.placed(session.settings).working_folder or "", session.settings.program)


def source_folders(file: ProjectFile, session: Session) -> list[Path]:
    """Lists the folders in which to look for a session's sources, the likeliest first."""
    project_folder = file.path.parent
    if not session.settings:
        return [Path(session.imported_from or "").parent, project_folder, Path.cwd()]
    settings = file.placed(session.settings)
    folders = [Path(local_folder) for _, local_folder in settings.source_map]
    if not session.host:
        folders.append(Path(settings.working_folder or ""))
    folders.append(project_folder)
    program = program_of(file, session)
    if program:
        folders += [program.parent, program.parent.parent]
    return folders


def _capability(session: Session) -> tuple[int, int] | None:
    for gpu in session.devices:
        if gpu.compute_capability:
            return gpu.compute_capability
    return None


def _arch(capability: tuple[int, int]) -> str:
    major, minor = capability
    return f"sm_{major}{minor}"


def usual_arch(session: Session) -> str:
    """Returns the architecture to compile for: that of the session's GPU, if nvcc still supports it."""
    capability = _capability(session)
    if capability and capability >= _OLDEST_CAPABILITY:
        return _arch(capability)
    return "native"


def measured(opened: OpenRun, progress: Progress) -> Measured:
    """Gathers the figures of every kernel in the run, whatever the filter."""
    trace = opened.trace.whole
    kernels = {name: kernel_figures(rows) for name, rows in kernel_rows(trace, progress).items()}

    capability = _capability(opened.session)
    arch = _arch(capability) if capability else None
    began_ns = _began_ns(trace)
    code_ns = _compiled_by_ns(program_of(opened.file, opened.session), began_ns)
    return Measured(opened.session.name, arch, began_ns, code_ns, kernels)


@remembered
def kernel_rows(trace: Trace, progress: Progress) -> dict[str, list[Record]]:
    """Returns the kernel table's rows by their full names, each kernel's costliest first."""
    rows_by_name = defaultdict(list)
    for row in kernel_table(trace, NameStyle.FULL, progress).records():
        rows_by_name[row["name"]].append(row)
    return dict(rows_by_name)


def _began_ns(trace: Trace) -> int | None:
    """Returns when the run began, since 1970, or None if its clock does not tell."""
    origin_ns: int | None = trace.query("SELECT min(origin_ns) FROM processes")[0][0].as_py()
    if origin_ns and origin_ns > _EARLIEST_NS:
        return origin_ns
    return None


def _compiled_by_ns(program: Path | None, began_ns: int | None) -> int | None:
    """Returns the latest time at which the kernels that ran can have been compiled.

    A program with a `.nv_fatbin` section holds its kernels itself, so they are no newer than its file.
    """
    with suppress(OSError):  # The program may be gone.
        if program and began_ns and mentions(program, ".nv_fatbin"):
            return min(program.stat().st_mtime_ns, began_ns)
    return began_ns


def kernel_figures(rows: list[Record]) -> dict[str, Any]:
    """Merges one kernel's rows, one for each launch configuration. Threads, registers and memory are the first's."""
    first = rows[0]
    calls = sum(row["calls"] for row in rows)
    timed_calls = calls - sum(row.get("untimed_calls", 0) for row in rows)
    total_ns = sum(row["total_ns"] or 0 for row in rows)
    threads = math.prod(first[f"block_{axis}"] or 0 for axis in "xyz")
    return averaged(rows) | {
        "calls": calls,
        "total_ns": total_ns,
        "mean_ns": total_ns / timed_calls if timed_calls else None,
        "threads": threads or None,
        "registers": first["registers"],
        "static_shared_bytes": first["static_shared_bytes"],
        "dynamic_shared_bytes": first["dynamic_shared_bytes"],
    }
