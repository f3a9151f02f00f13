import pytest
from msgspec import Raw

from cudaprof.readers.input.chrome_events import Event, event_times


@pytest.mark.parametrize(
    ("start_us", "start_ns"),
    [
        (b"1790857026000000.123", 1_790_857_026_000_000_123),
        (b"1790857026000000.1239", 1_790_857_026_000_000_124),
        (b'"12.5"', 12_500),
        (b"-1.5e3", -1_500_000),
    ],
)
def test_a_start_is_exact_to_the_nanosecond(start_us, start_ns):
    times = event_times([Event(ts=Raw(b"7")), Event(ts=Raw(start_us), dur=1.5)])
    assert times["start_ns"].to_pylist() == [7000, start_ns]
    assert times["end_ns"].to_pylist() == [7000, start_ns + 1500]
