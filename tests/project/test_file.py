import shutil
import subprocess
import tarfile

import pytest
from support import CUDAPROF, FIXTURES, calls_by_name, cudaprof_json
from support import cudaprof as run

import cudaprof
from cudaprof.project import cache


@pytest.mark.parametrize("archive", sorted(FIXTURES.glob("format-*.tar.gz")), ids=lambda path: path.name)
def test_a_project_of_each_format_opens_whole(archive):
    shutil.unpack_archive(archive, **{"filter": "data"} if hasattr(tarfile, "data_filter") else {})
    profile = cudaprof.open("project.cpj::mixed")
    assert (profile.devices, profile.exit_status, profile.warnings) == (["NVIDIA H200"], 0, [])
    assert calls_by_name(profile, "kernels", "suffix") == {"scale_0": 5, "scale_1": 10, "node": 24, "blur": 4}
    assert [len(profile.table(name)) for name in ("calls", "memcopies")] == [52, 4]
    assert calls_by_name(profile, "api")["cudaGraphLaunch"] == 8


def test_writers_at_once_lose_no_session(mixed_sqlite):
    writers = [subprocess.Popen([*CUDAPROF, "import", mixed_sqlite, "-p", "p"]) for _ in range(4)]
    assert [writer.wait() for writer in writers] == [0] * 4
    names = [session["name"] for session in cudaprof_json("sessions", "p")["sessions"]]
    assert names == ["mixed", "mixed-2", "mixed-3", "mixed-4"]


def test_a_link_out_of_the_project_is_not_followed(mixed_sqlite, tmp_path):
    run("import", mixed_sqlite, "-p", "p")
    (table,) = tmp_path.glob("p.data/*/1/kernels/*.parquet")
    table.symlink_to(table.rename(tmp_path / "elsewhere.parquet"))
    with pytest.raises(cudaprof.CudaprofError, match="link out of the project"):
        cudaprof.open("p.cpj")


def test_a_file_that_is_no_project_is_never_overwritten(mixed_sqlite, tmp_path):
    (tmp_path / "p.cpj").write_text("my notes")
    assert run("import", mixed_sqlite, "-p", "p.cpj").returncode == 2
    assert ((tmp_path / "p.cpj").read_text(), (tmp_path / "p.data").exists()) == ("my notes", False)


def test_the_cache_is_bounded_and_mends_itself(mixed_sqlite, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 1)
    for path in (shutil.copy(mixed_sqlite, "other.sqlite"), mixed_sqlite):
        cudaprof.open(path)
    (entry,) = cache.cache_folder().iterdir()
    next(entry.rglob("kernels/*.parquet")).unlink()
    assert calls_by_name(cudaprof.open(mixed_sqlite))["node"] == 24
