"""Measures sessions for a comparison. Each run gives a `Measurement`, and each of the two sessions a `Side`."""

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
from cudaprof.analysis.compare.stalls import kernel_changes
from cudaprof.analysis.compare.step_sizes import missed_range
from cudaprof.analysis.events.work import alone_in_memory
from cudaprof.analysis.stalls.changes import KernelChange
from cudaprof.errors import CudaprofError
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Session
from cudaprof.sessions.opening import OpenRun, open_run
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Filter
from cudaprof.trace.manifest import NOT_MEANINGFUL
from cudaprof.trace.needs import Need
from cudaprof.trace.trace import Trace

Stored = tuple[ProjectFile, Session]
# These tools print the sizes of copies rounded, or not at all.
_TOOLS_WITHOUT_EXACT_SIZES = {"nvprof (log)", "nsys (log)", "driver"}
# These tools may spell one kernel's name in several ways. For any other tool, a different name is another kernel.
_TOOLS_WITH_SEVERAL_SPELLINGS = {"nsys", "nsys (log)", "nvprof (log)", "ncu"}
# A device's name may end in a number, as " (0)". ncu may give only the capability, as "CC 9.0".
_NOT_MODEL_NAME = re.compile(r" \(\d+\)$|^CC .*")
# The part of a program that each of these tools sees. A whole run compares only with another of the same tool.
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
    *,
    known: OpenRun | None = None,
    process_place: int | None = None,
    measured: Sequence[Measurement] = (),
) -> Side:
    """Measures a session's runs. `measured` holds the results for its first runs, which are not measured again.

    `known` is a run that is open already. Process ids differ between runs, so if the filter names a process,
    `process_place` says which of each run's processes is meant, counting from 0.
    """
    if session.pending:
        raise CudaprofError(f'"{session.name}" is still being recorded. Wait until it is stored.')
    runs = list(measured)
    for run in session.runs[len(measured) :]:
        progress.report(f"Measuring {session.name}", (run - 1) / len(session.runs))
        trace = open_run(file, session, run, known).trace
        wanted = criteria.filter
        if process_place is not None:
            pids = _pids(trace)
            if process_place < len(pids):
                wanted = replace(wanted, pid=pids[process_place])
        with alone_in_memory(trace.whole, progress):
            runs.append(measure(trace, wanted, criteria.style, criteria.step_range, progress))
    return _side(session, runs)


def _side(session: Session, runs: Sequence[Measurement]) -> Side:
    settings = session.settings
    codes = {problem.code for problem in session.problems()}
    drivers = {str(gpu.state["driver_version"]) for gpu in session.devices if "driver_version" in gpu.state}
    devices = [_NOT_MODEL_NAME.sub("", name or "") for name in session.device_names]
    return Side(
        session.name,
        runs,
        subject=settings.subject if settings else None,
        command=settings.command_line if settings else None,
        devices=", ".join(sorted(filter(None, devices))),
        driver=", ".join(sorted(drivers)),
        collector=f"{session.tool} with whole graphs" if "graphs_not_expanded" in codes else session.tool,
        selection=_part_seen(session),
        flaw=_flaw(session, codes),
        has_untimed_kernels="no_times" in codes,
        offers=session.offers,
        terms=session.terms,
        has_true_times=NOT_MEANINGFUL not in codes,
    )


def _part_seen(session: Session) -> str:
    """Words the part of its program that the session holds. The text is empty if that is all of it."""
    if session.settings and session.settings.flight_recorder_s:
        return "the last seconds"
    if session.settings:
        return str(session.settings.selection)
    return "a snapshot" if session.snapshot else _PARTS_SEEN.get(session.tool, "")


def _flaw(session: Session, problem_codes: set[str]) -> str:
    """Says why the session's runs may lack work. The text is empty if there is no such reason."""
    for ending in (outcome.ending for outcome in session.outcomes if outcome.ending):
        if ending.stopped_by:
            return f"did not end by itself ({ending})"
        if ending.status:
            return f"failed ({ending})"
    if not session.complete:
        return "is incomplete"
    if "no_times" in problem_codes:
        return "has kernels without times"
    settings = session.settings
    if session.snapshot or (settings and (settings.selection.duration_s or settings.flight_recorder_s)):
        return "was recorded for a fixed time"
    return ""


def _pids(trace: Trace) -> list[int]:
    return list(trace.query("SELECT pid FROM processes ORDER BY process")["pid"].to_pylist())


def _place_of(pid: int, *sessions: Stored) -> int | None:
    """Returns a process's place in its run. Process ids differ between runs, but their order by rank does not."""
    for file, session in sessions:
        for run in session.runs:
            pids = _pids(open_run(file, session, run).trace)
            if pid in pids:
                return pids.index(pid)
    return None


def compare_stalls(base: Stored, new: Stored, wanted: Filter, progress: Progress) -> list[KernelChange]:
    """Returns what has changed inside the sampled kernels that the filter keeps. Their times are the first runs'."""
    traces = []
    for file, session in (base, new):
        # The two runs have other process ids, and one pass sampled all processes.
        trace = open_run(file, session).filtered(replace(wanted, pid=None), progress).trace
        if Need.STALLS not in trace.offers:
            raise CudaprofError(f'"{session.name}" has no samples of stalls. Record it with `--counters stalls`.')
        traces.append(trace)
    base_trace, new_trace = traces
    return kernel_changes(base_trace, new_trace, progress)


def compare_sessions(
    base: Stored, new: Stored, criteria: Criteria, progress: Progress, known: OpenRun | None = None
) -> Comparison:
    """Compares two sessions with all their runs. `known` is a run that is open already."""
    place = None if criteria.filter.pid is None else _place_of(criteria.filter.pid, new, base)
    tools = {session.tool for _, session in (base, new)}
    tools_differ = len(tools) > 1

    def measure_both(criteria: Criteria) -> tuple[Side, Side]:
        before = measure_session(*base, criteria, progress, known=known, process_place=place)
        after = measure_session(*new, criteria, progress, known=known, process_place=place)
        if tools_differ and tools & _TOOLS_WITHOUT_EXACT_SIZES:
            before = without_sizes(before)
            after = without_sizes(after)
        if tools_differ or tools & _TOOLS_WITH_SEVERAL_SPELLINGS:
            before = respelled(before, after)
        return before, after

    sides = measure_both(criteria)
    # If only some runs took an NVTX range for their step, all are measured again with that range.
    missed = missed_range(*sides) if criteria.step_range is None else None
    if missed:
        with suppress(CudaprofError):  # The range may belong to another process than the measured one.
            sides = measure_both(replace(criteria, step_range=missed))
    return compare(*sides, criteria)
