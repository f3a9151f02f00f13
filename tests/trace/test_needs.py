"""An analysis refuses a trace that lacks what it has declared, and says why."""

from types import SimpleNamespace

import pytest

from cudaprof.analysis.ranks.table import find_ranks
from cudaprof.analysis.timeline.timeline import load_timeline
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress
from cudaprof.trace.needs import Need, UnmetNeed


@pytest.mark.parametrize("analysis", [find_ranks, load_timeline])
@pytest.mark.parametrize(
    ("offers", "message"),
    [
        ({Need.SINGLE_CALLS}, f"{Need.TIMESTAMPS.value} The height and width plots show its calls in order."),
        (set(), Need.SINGLE_CALLS.value),
    ],
    ids=["durations", "totals"],
)
def test_a_trace_without_timestamps_is_told_what_it_has_instead(analysis, offers, message):
    with pytest.raises(UnmetNeed) as raised:
        analysis(SimpleNamespace(offers=offers), NameStyle.FULL, Progress())
    assert str(raised.value) == message
