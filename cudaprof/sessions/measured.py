"""What a session can tell the source lens: its kernels' figures, their age, and where their sources may be."""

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
from cudaprof.sessions.opening import OpenRun
from cudaprof.system.progress import Progress

# An origin before 2007 is no time of day.
_EARLIEST_NS = 1_170_000_000 * 10**9
_OLDEST_CAPABILITY = (7, 5)


def program_of(file: ProjectFile, session: Session) -> Path | None:
    """Unless it is found on PATH, as an interpreter or a launcher is."""
    if not session.settings or session.host or os.sep not in session.settings.program:
        return None
    return Path(file.placed(session.settings).working_folder or "", session.settings.program)


def source_folders(file: ProjectFile, session: Session) -> list[Path]:
    if not session.settings:
        return [Path(session.imported_from or "").parent, file.path.parent, Path.cwd()]
    mapped = [Path(ours) for _, ours in file.placed(session.settings).source_map]
    if session.host:
        return [*mapped, file.path.parent]
    program = program_of(file, session)
    near = [program.parent, program.parent.parent] if program else []
    return [*mapped, Path(file.placed(session.settings).working_folder or ""), file.path.parent, *near]


def _capability(session: Session) -> tuple[int, int] | None:
    return next(filter(None, (gpu.compute_capability for gpu in session.devices)), None)


def usual_arch(session: Session) -> str:
    """That of its GPU, unless nvcc no longer compiles for it."""
    capability = _capability(session)
    return "sm_{}{}".format(*capability) if capability and capability >= _OLDEST_CAPABILITY else "native"


def measured(opened: OpenRun, progress: Progress) -> Measured:
    """Whatever the filter."""
    trace, groups = opened.trace.whole, defaultdict(list)
    for row in kernel_table(trace, NameStyle.FULL, progress).records():
        groups[row["name"]].append(row)
    origin_ns = trace.query("SELECT min(origin_ns) FROM processes")[0][0].as_py() or 0
    began_ns = code_ns = origin_ns if origin_ns > _EARLIEST_NS else None
    program = program_of(opened.file, opened.session)
    with suppress(OSError):
        if program and began_ns and mentions(program, ".nv_fatbin"):
            code_ns = min(program.stat().st_mtime_ns, began_ns)
    arch = "sm_{}{}".format(*capability) if (capability := _capability(opened.session)) else None
    return Measured(
        opened.session.name, arch, began_ns, code_ns, {name: _kernel(rows) for name, rows in groups.items()}
    )


def _kernel(rows: list[dict[str, Any]]) -> dict[str, Any]:
    first, timed = rows[0], sum(row["calls"] - row.get("untimed_calls", 0) for row in rows)
    total_ns = sum(row["total_ns"] or 0 for row in rows)
    return averaged(rows) | {
        "calls": sum(row["calls"] for row in rows),
        "total_ns": total_ns,
        "mean_ns": total_ns / timed if timed else None,
        "threads": math.prod(first[f"block_{axis}"] or 0 for axis in "xyz") or None,
        **{key: first[key] for key in ("registers", "static_shared_bytes", "dynamic_shared_bytes")},
    }
