"""Where a finding about memory leads."""

from cudaprof.analysis.findings.finding import Finding
from cudaprof.analysis.timeline.moments import moment_target
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.plots.figure import Hit
from cudaprof.gui.session import destinations

# A link's text and view, by the finding's code. Retries are not here, since the timeline shows their stalls best.
_LINKS = {
    "memory_growth": ("Show over time", destinations.MEMORY),
    "fragmentation": ("Show over time", destinations.MEMORY),
    "out_of_memory": ("Show the report", destinations.OUT_OF_MEMORY),
}


def moment_of(finding: Finding) -> Target | None:
    """Returns the moment that a finding is about, or None if no view of memory shows that finding."""
    if finding.heap_key is None or finding.code not in _LINKS:
        return None
    # Most has piled up by the peak. The others' spans end with their moment.
    if finding.code == "memory_growth" or not finding.span:
        return moment_target(finding.heap_key, None)
    return moment_target(finding.heap_key, finding.span.end_ns - 1)


def memory_link(finding: Finding) -> Hit | None:
    if not (moment := moment_of(finding)):
        return None
    text, view = _LINKS[finding.code]
    return Hit(text, target=moment, link=True, view=view)
