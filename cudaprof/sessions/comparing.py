"""Measures sessions for a comparison."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from cudaprof.analysis.compare.comparability import Side
from cudaprof.analysis.compare.comparison import Comparison
from cudaprof.analysis.compare.criteria import Criteria
from cudaprof.analysis.compare.judging import compare
from cudaprof.analysis.compare.measurement import Measurement, measure
from cudaprof.analysis.compare.spellings import respelled, without_sizes
from cudaprof.analysis.compare.units import missed_range
from cudaprof.errors import CudaprofError
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Session
from cudaprof.sessions.opening import OpenRun, open_run
from cudaprof.system.progress import Progress
from cudaprof.trace.manifest import NOT_MEANINGFUL
from cudaprof.trace.trace import Trace

Stored = tuple[ProjectFile, Session]
_LOGS = {"nvprof (log)", "nsys (log)", "driver"}
# These tools see only a part of a program, so whole runs compare only among their own files.
_PARTS_SEEN = {
    "ncu": "the kernels that ncu profiled",
    "torch.profiler": "what torch.profiler was on for",
    "jax.profiler": "what jax.profiler was on for",
}


def measure_session(
    file: ProjectFile,
    session: Session,
    criteria: Criteria,
    progress: Progress,
    known: OpenRun | None = None,
    place: int | None = None,
    measured: Sequence[Measurement] = (),
) -> Side:
    """Measures all its runs but the first ones, which are `measured` already.

    `known` is a run that is open. The filter's process is each run's at this `place`.
    """
    if session.pending:
        raise CudaprofError(f'"{session.name}" is still being recorded. Wait until it is stored.')
    runs = list(measured)
    for run in session.runs[len(measured) :]:
        progress.report(f"Measuring {session.name}", (run - 1) / len(session.runs))
        trace = open_run(file, session, run, known).trace
        wanted = criteria.filter
        if place is not None and place < len(pids := _pids(trace)):
            wanted = replace(wanted, pid=pids[place])
        runs.append(measure(trace, wanted, criteria.style, criteria.step_range, progress))

    settings = session.settings
    codes = {problem.code for problem in session.problems()}
    drivers = {str(gpu.state["driver_version"]) for gpu in session.devices if "driver_version" in gpu.state}
    devices = [re.sub(r" \(\d+\)$|^CC .*", "", name or "") for name in session.device_names]
    return Side(
        session.name,
        runs,
        subject=settings.subject if settings else None,
        command=settings.command_line if settings else None,
        devices=", ".join(sorted(filter(None, devices))),
        driver=", ".join(sorted(drivers)),
        collector=f"{session.tool} with whole graphs" if "graphs_not_expanded" in codes else session.tool,
        selection=str(settings.selection) if settings else _PARTS_SEEN.get(session.tool, ""),
        flaw=_flaw(session, codes),
        has_untimed_kernels="no_times" in codes,
        is_frame=session.is_frame,
        has_true_times=NOT_MEANINGFUL not in codes,
    )


def _flaw(session: Session, problem_codes: set[str]) -> str:
    """Says why the session's runs may lack work, if they may."""
    for ending in (outcome.ending for outcome in session.outcomes if outcome.ending):
        if ending.stopped_by:
            return f"did not end by itself ({ending})"
        if ending.status:
            return f"failed ({ending})"
    if not session.complete:
        return "is incomplete"
    if "no_times" in problem_codes:
        return "has kernels without times"
    if session.settings and session.settings.selection.duration_s:
        return "was recorded for a fixed time"
    return ""


def _pids(trace: Trace) -> list[int]:
    return list(trace.query("SELECT pid FROM processes ORDER BY process")["pid"].to_pylist())


def _place_of(pid: int, *sessions: Stored) -> int | None:
    """Process ids differ between runs, but their order by rank and start does not."""
    listed = (_pids(open_run(file, session, run).trace) for file, session in sessions for run in session.runs)
    return next((pids.index(pid) for pids in listed if pid in pids), None)


def _spell_differently(base: Session, new: Session) -> bool:
    """Within one tool, a name that differs at all is another kernel. NVIDIA's tools have several spellings."""
    return base.tool != new.tool or base.tool in ("nsys", "nsys (log)", "nvprof (log)", "ncu")


def compare_sessions(
    base: Stored, new: Stored, criteria: Criteria, progress: Progress, known: OpenRun | None = None
) -> Comparison:
    place = None if criteria.filter.pid is None else _place_of(criteria.filter.pid, new, base)

    def measured(own: Criteria) -> tuple[Side, Side]:
        before, after = (measure_session(*side, own, progress, known, place) for side in (base, new))
        if base[1].tool != new[1].tool and {base[1].tool, new[1].tool} & _LOGS:
            before, after = without_sizes(before), without_sizes(after)
        return (respelled(before, after) if _spell_differently(base[1], new[1]) else before), after

    sides = measured(criteria)
    if criteria.step_range is None and (name := missed_range(*sides)):
        with suppress(CudaprofError):  # It may be another process that has the range.
            sides = measured(replace(criteria, step_range=name))
    return compare(*sides, criteria)
