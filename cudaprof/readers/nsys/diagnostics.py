"""Warns of what a Nsight Systems export lacks, mostly from the diagnostics that nsys wrote into it."""

from collections.abc import Container

from cudaprof.readers.destination import Destination
from cudaprof.readers.input.sqlite_file import SqliteFile
from cudaprof.readers.nsys.cuda_events import GRAPH_TABLE, WORK_SOURCES
from cudaprof.readers.nsys.ids import OWNER_OF_PROCESS

_TABLE = "DIAGNOSTIC_EVENT"
# The values of its column `severity`.
_WARNING = 2
_ERROR = 3
# The two messages that are excluded here come from any program that does not use CUDA.
_IS_ABOUT_CUDA = """(text LIKE '%CUPTI%' OR text LIKE '%CUDA%')
    AND text NOT LIKE '%CUDA events%collected%' AND text NOT LIKE 'CUDA profiling might%'"""
_MOST_DIAGNOSTICS = 3


def warn_of_gaps(file: SqliteFile, owners_using_cuda: Container[int], to: Destination) -> None:
    """Adds the warnings to `to`. An owner is the id of a process; see ids.py."""
    if graph_count := file.estimated_rows(GRAPH_TABLE):
        message = (
            f"Graph launches traced as a whole: {graph_count:,}. Each counts as kernel time, and the work inside it is "
            "not in the file. Give nsys --cuda-graph-trace=node to have that."
        )
        to.warn("graphs_not_expanded", message)

    # Helper processes that never touch CUDA get this diagnostic too.
    owners_with_losses = file.values(_TABLE, OWNER_OF_PROCESS, "text LIKE 'Not all CUDA events%'")
    if any(owner in owners_using_cuda for owner in owners_with_losses):
        message = "Nsight Systems reports that it may not have collected all CUDA events."
        to.warn("cut_short", message, incomplete=True)

    _warn_of_diagnostics(file, _ERROR, to)
    # nsys warns about CUDA in good captures too, so its warnings are passed on only if there is no GPU work.
    if not any(file.estimated_rows(source.name) for source in WORK_SOURCES):
        _warn_of_diagnostics(file, _WARNING, to)


def _warn_of_diagnostics(file: SqliteFile, severity: int, to: Destination) -> None:
    rows = file.rows(_TABLE, _IS_ABOUT_CUDA, severity="severity", text="text")
    texts = dict.fromkeys(str(row["text"]) for row in rows if row["severity"] == severity)
    for text in list(texts)[:_MOST_DIAGNOSTICS]:
        to.warn_of_failure("Nsight Systems", text)
