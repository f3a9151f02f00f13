import pytest
from traces import event, trace_of

from cudaprof.analysis.gaps import nearby
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Span

GAPS = [Span(100, 110), Span(120, 1000), Span(1010, 1011), Span(1020, 2000)]


@pytest.fixture(params=[10**6, 1])
def trace(request, monkeypatch):
    """A long kernel hides the pause between two short ones, and another device works during the gaps."""
    monkeypatch.setattr(nearby, "_CALLS_AT_ONCE", request.param)
    spans = [(0, 100), (10, 20), (50, 60), (110, 120), (1000, 1010), (1011, 1020), (2000, 2010)]
    return trace_of(kernels=[*(event("k", *span) for span in spans), event("other", 0, 3000, device=1)])


def test_the_longest_gap_in_reach_is_found_whole(trace):
    reaches = [Span(25, 45), Span(105, 106), Span(105, 125), Span(1900, 1901), Span(2500, 2600), Span(-9, 0)]
    found = [nearby.longest_gap(trace, 0, reach, Progress()) for reach in reaches]
    assert found == [None, GAPS[0], GAPS[1], GAPS[3], None, None]


@pytest.mark.parametrize(("view", "noticed"), [(Span(0, 150), GAPS), (Span(0, 1000), [*GAPS[:2], GAPS[3]])])
def test_going_from_gap_to_gap_skips_those_too_short_for_the_zoom(trace, view, noticed):
    for forwards, origin, expected in ((True, Span(0, 0), noticed), (False, Span(3000, 3000), noticed[::-1])):
        visited = []
        while origin := nearby.next_gap(trace, 0, origin, view, forwards, Progress()):
            visited.append(origin)
        assert visited == expected


def test_after_the_long_gaps_of_a_warm_up_the_longer_of_the_short_ones_follow(monkeypatch):
    monkeypatch.setattr(nearby, "_LESSER_GAPS", 2)
    spans = [(0, 10), (9000, 9100), (9101, 9200), (9210, 9300), (9301, 9400), (9420, 9500)]
    trace = trace_of(kernels=[event("k", *span) for span in spans])
    origin = Span(0, 0)
    visited = []
    while origin := nearby.next_gap(trace, 0, origin, Span(0, 9500), True, Progress()):
        visited.append(origin.duration_ns)
    assert visited == [8990, 10, 20]
