import json
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from support import CUDAPROF, FIXTURES, calls_by_name, cudaprof_json
from support import cudaprof as run

import cudaprof
from cudaprof.analysis.summary.overview import device_times
from cudaprof.analysis.summary.totals import totals_table
from cudaprof.project import digests
from cudaprof.project.deleting import delete_project
from cudaprof.project.file import ProjectFile
from cudaprof.results.name_styles import NameStyle
from cudaprof.sessions import cache
from cudaprof.sessions.importing import import_file
from cudaprof.system.progress import Progress


@pytest.mark.parametrize("archive", sorted(FIXTURES.glob("format-*.tar.gz")), ids=lambda path: path.name)
def test_a_project_of_each_format_opens_whole(archive):
    shutil.unpack_archive(archive, **{"filter": "data"} if hasattr(tarfile, "data_filter") else {})
    profile = cudaprof.open("project.cpj::mixed")
    assert (profile.devices, profile.exit_status, profile.warnings) == (["NVIDIA H100 80GB HBM3"], 0, [])
    assert calls_by_name(profile, "kernels", "suffix") == {"scale_0": 5, "scale_1": 10, "node": 24, "blur": 4}
    assert [len(profile.table(name)) for name in ("calls", "memcopies")] == [52, 4]
    assert calls_by_name(profile, "api")["cudaGraphLaunch"] == 8
    session = profile._opened.session
    (gpu,) = session.devices
    assert (session.note, gpu.attributes["l2_cache_size"]) == ("Every kind of GPU work.", 50 << 20)
    assert gpu.state["driver_version"] == "580.178.04"
    if archive.name != "format-2.tar.gz":
        imported = cudaprof.open("project.cpj::ncu")
        assert (imported._opened.session.tool, imported.table("calls")["Achieved Occupancy [%]"][0].as_py()) == (
            "ncu",
            68.18,
        )
    if archive.name >= "format-4":
        counted = cudaprof.open("project.cpj::kernels")
        assert counted.table("kernels")["bound"].to_pylist() == ["memory", "memory", "memory", "compute", "latency"]
    if archive.name >= "format-5":
        assert ProjectFile.named("project.cpj").read().settings.withheld == ("TOKEN",)
        assert all(process.checksums for process in session.processes(1))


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


def test_a_cached_file_is_converted_again_once_a_reader_has_changed(mixed_sqlite, monkeypatch, tmp_path):
    def entry_after_writing(name, code):
        path = tmp_path / "package" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(code)
        return cache.converted(Path(mixed_sqlite), Progress())

    monkeypatch.setattr(cache, "_PACKAGE", tmp_path / "package")
    monkeypatch.setattr(cache, "_code_version", cache._code_version.__wrapped__)  # As in a new process each time.
    first = entry_after_writing("readers/nsys/reader.py", "old")
    assert entry_after_writing("gui/window.py", "any") == first
    monkeypatch.setattr(cache, "MOST_BYTES", 1)
    second = entry_after_writing("readers/nsys/reader.py", "newer")
    assert second != first
    assert list(cache.cache_folder().iterdir()) == [second.path.parent]


def test_a_stored_overview_equals_a_fresh_one_and_is_passed_over_unless_it_fits(mixed_sqlite, monkeypatch):
    def overview():
        trace = cudaprof.open("p.cpj")._opened.trace
        return totals_table(trace, NameStyle.FULL, Progress()).data.to_pylist(), device_times(trace, Progress())

    monkeypatch.setattr(digests, "LEAST_BYTES", 0)
    file = ProjectFile.named("p")
    path = file.digest(import_file(file, mixed_sqlite, None, Progress()).id, 1)
    stored, text = overview(), path.read_text()
    altered = json.loads(text.replace('"kernel_ns": 91', '"kernel_ns": 1'))
    altered["checksum"] = digests._checksum(altered["figures"])
    path.write_text(json.dumps(altered))
    assert overview() != stored
    for unfit in (json.dumps(altered | {"of": [1, [9]]}), text[:99], "[]"):
        path.write_text(unfit)
        assert overview() == stored
    assert delete_project(file) is None
