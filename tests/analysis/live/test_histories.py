import numpy as np
import pytest

from cudaprof.analysis.live.counting import KernelRate
from cudaprof.analysis.live.devices import DeviceHistory, use_gauge
from cudaprof.analysis.live.picture import Phase
from cudaprof.analysis.live.rolling import BIN_COUNT, BIN_NS, SECOND_NS, Level

MS = 10**6
DAY_NS = 86_400 * SECOND_NS


def test_busy_time_is_the_union_of_overlapping_work_however_it_arrives():
    chance = np.random.default_rng(0)
    starts_ms = chance.integers(0, 9000, 300)
    ends_ms = starts_ms + chance.choice([1, 5, 20, 400], 300, p=[0.4, 0.3, 0.28, 0.02])
    is_busy = np.zeros(10_000, bool)
    for start_ms, end_ms in zip(starts_ms, ends_ms, strict=True):
        is_busy[start_ms:end_ms] = True
    device = DeviceHistory(0, "H100")
    for part in np.array_split(np.arange(300), 7):
        device.add_work(DAY_NS + starts_ms[part] * MS, DAY_NS + ends_ms[part] * MS)
    percents = device.busy_percent(DAY_NS + 10 * SECOND_NS)
    assert percents[-20:] == pytest.approx(100 * is_busy.reshape(20, -1).mean(axis=1))
    assert not percents[:-20].any()


def test_a_kernel_that_ran_for_a_day_fills_the_history():
    device = DeviceHistory(0, "H100")
    device.add_work(np.array([DAY_NS]), np.array([2 * DAY_NS]))
    assert device.busy_percent(2 * DAY_NS + SECOND_NS).tolist() == [100] * (BIN_COUNT - 2) + [0, 0]


def test_a_long_kernel_that_is_still_running_is_not_taken_for_idle_time():
    device = DeviceHistory(0, "H100")
    starts_ns = DAY_NS + np.arange(5) * 4 * SECOND_NS
    device.add_work(starts_ns, starts_ns + 4 * SECOND_NS)
    readings = [use_gauge([device], DAY_NS, DAY_NS + now_s * SECOND_NS, None).reading for now_s in (20, 23, 30)]
    assert readings == ["100%", "100%", "0%"]


def test_a_level_shows_its_peaks_and_holds_until_it_changes():
    level = Level()
    level.add(DAY_NS + np.array([600, 700, 800]) * MS, np.array([1, 9, 2]))
    level.add(DAY_NS + np.array([2100]) * MS, np.array([1]))
    np.testing.assert_equal(level.until(DAY_NS + 7 * BIN_NS)[-7:], [np.nan, 9, 2, 2, 2, 1, 1])
    assert set(level.until(2 * DAY_NS)) == {1}
    level.add(np.array([2 * DAY_NS + 1]), np.array([5]))
    assert level.until(2 * DAY_NS + BIN_NS).tolist() == [1] * (BIN_COUNT - 1) + [5]


def test_a_host_that_tells_only_its_count_gives_a_rate():
    rate = KernelRate()
    assert rate.picture(0, 0).phase is Phase.WAITING
    pictures = [rate.picture(tenths / 10, 300 * tenths) for tenths in range(1, 60)]
    assert (pictures[0].gauges[0].reading, pictures[-1].gauges[0].reading) == ("", "3,000")
