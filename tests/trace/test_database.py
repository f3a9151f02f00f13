import gc
import stat
import tempfile
from pathlib import Path

import pytest
from traces import event, trace_of

from cudaprof.analysis.query.sql import run_sql
from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress

LARGE_TABLE = "CREATE TABLE large AS SELECT hash(range) AS a, hash(range, 1) AS b FROM range(6_000_000)"
TOO_LARGE = "SELECT len(list(range)) FROM range(50_000_000)"


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The temporary folder of a machine with 100 MiB of memory."""
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setattr("os.sysconf", {"SC_PHYS_PAGES": 100, "SC_PAGE_SIZE": 1 << 20}.get)
    return folder


def small_trace():
    return trace_of(kernels=[event("add", 0, 10)])


def test_what_exceeds_the_limit_is_spilled_in_private_and_removed(scratch):
    trace = small_trace()
    assert trace.query("SELECT current_setting('memory_limit')")[0].to_pylist() == ["40.0 MiB"]
    trace.query(LARGE_TABLE)
    (folder,) = scratch.iterdir()
    assert (stat.S_IMODE(folder.stat().st_mode), any(path.is_file() for path in folder.rglob("*"))) == (0o700, True)
    del trace
    gc.collect()
    assert list(scratch.iterdir()) == []


def test_running_out_of_memory_is_explained_and_the_trace_goes_on_working(scratch):
    trace = small_trace()
    with pytest.raises(CudaprofError, match=r"This needs more than the .* of memory"):
        trace.query(TOO_LARGE)
    with pytest.raises(CudaprofError, match=r"This needs more than the .* of memory"):
        list(run_sql(trace, TOO_LARGE, Progress()))
    assert trace.query("SELECT gpu_ns FROM kernels")[0].to_pylist() == [10]


def test_a_full_temporary_disk_is_not_taken_for_damage(scratch, small_disk, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(small_disk))
    with pytest.raises(CudaprofError, match=f"more room in {small_disk}"):
        small_trace().query(LARGE_TABLE)


def test_a_trace_opens_without_a_temporary_folder(scratch):
    scratch.rmdir()
    assert len(small_trace().query("FROM kernels")) == 1
    assert not Path(".tmp").exists()
