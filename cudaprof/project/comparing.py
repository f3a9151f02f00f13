"""Measures sessions for a comparison."""

from cudaprof.analysis.comparability import Side
from cudaprof.analysis.comparison import Comparison, compare
from cudaprof.analysis.measurement import measure
from cudaprof.errors import CudaprofError
from cudaprof.progress import Progress
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Session
from cudaprof.project.source import OpenRun, open_run
from cudaprof.trace.criteria import Criteria


def measure_session(
    file: ProjectFile, session: Session, criteria: Criteria, progress: Progress, known: OpenRun | None = None
) -> Side:
    """Of all its runs. `known` is one that is open already."""
    if session.pending:
        raise CudaprofError(f'"{session.name}" is still being recorded. Wait until it is stored.')
    runs = []
    for run in session.runs:
        progress.report(f"Measuring {session.name}", (run - 1) / len(session.runs))
        trace = (known if known and known.run == run else open_run(file, session, run)).trace
        runs.append(measure(trace, criteria.filter, criteria.style, criteria.step_range, progress))
    settings, endings = session.settings, [outcome.ending for outcome in session.outcomes if outcome.ending]
    flaws = [
        f"did not end by itself ({ending})" if ending.stopped_by else f"failed ({ending})"
        for ending in endings
        if ending.status or ending.stopped_by
    ]
    flaws += ["is incomplete"] * (not session.complete)
    if settings and settings.selection.duration_s:
        flaws.append("was recorded for a fixed time")
    drivers = {str(gpu.state["driver_version"]) for gpu in session.devices if "driver_version" in gpu.state}
    return Side(
        session.name,
        runs,
        subject=settings.subject if settings else None,
        devices=", ".join(sorted(name or "an unnamed GPU" for name in session.device_names)),
        driver=", ".join(sorted(drivers)),
        collector=settings.collector.value if settings else "nsys",
        selection=str(settings.selection) if settings else "",
        flaw=flaws[0] if flaws else "",
    )


def compare_sessions(
    base: tuple[ProjectFile, Session], new: tuple[ProjectFile, Session], criteria: Criteria, progress: Progress
) -> Comparison:
    return compare(measure_session(*base, criteria, progress), measure_session(*new, criteria, progress), criteria)
