import pytest

from cudaprof.errors import CudaprofError
from cudaprof.trace.filter import LATEST_NS, Span


@pytest.mark.parametrize(
    ("text", "start_ns", "end_ns"),
    [
        ("1.5s..2s", 1_500_000_000, 2_000_000_000),
        ("300..450ms", 300_000_000, 450_000_000),
        (" 1 US to 2.5 µs ", 1000, 2500),
        ("14.000000001..", 14_000_000_001, LATEST_NS),
        ("..7ns", -LATEST_NS, 7),
    ],
)
def test_a_span_is_read_as_people_write_it_and_printed_exactly(text, start_ns, end_ns):
    assert Span.parse(text) == Span(start_ns, end_ns) == Span.parse(str(Span(start_ns, end_ns)))


@pytest.mark.parametrize("text", ["", "..", "5", "2s..1s", "1h..2h", "1..1e99", "0..99999999999999999999"])
def test_a_bad_span_is_refused(text):
    with pytest.raises(CudaprofError, match="span"):
        Span.parse(text)
