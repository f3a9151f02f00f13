"""Long arrays in temporary files."""

from pathlib import Path

import numpy as np

from cudaprof.trace.spilling import LEAST_SPILLED_BYTES, scanned, spilled


def mapped_file_bytes():
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("RssFile"))
    return int(line.split()[1]) << 10


def test_a_spilled_array_leaves_no_file_and_is_not_held_after_a_pass(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    values = np.arange(LEAST_SPILLED_BYTES // 2)
    on_disk = spilled(values)
    assert not on_disk.flags.writeable
    assert list(tmp_path.iterdir()) == []
    before = mapped_file_bytes()
    assert all(np.array_equal(on_disk[part], values[part]) for part in scanned(len(values)))
    assert mapped_file_bytes() - before < values.nbytes / 2


def test_an_array_stays_in_memory_if_it_is_short_or_cannot_be_written(monkeypatch):
    short = np.arange(10)
    assert spilled(short) is short
    monkeypatch.setenv("TMPDIR", "missing")
    long = np.zeros(LEAST_SPILLED_BYTES, np.int8)
    assert spilled(long) is long
