"""A stored file that has changed is named, and no figure comes from it."""

import json
import random
import re
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from support import calls_by_name
from support import cudaprof as run

import cudaprof
from cudaprof.analysis.summary.overview import device_times
from cudaprof.errors import CudaprofError
from cudaprof.project import digests
from cudaprof.project.copying import copy_session
from cudaprof.project.file import ProjectFile
from cudaprof.sessions.importing import import_file
from cudaprof.system.progress import Progress


@pytest.fixture
def file(mixed_sqlite):
    file = ProjectFile.named("p")
    for name in ("a", "b", "c"):
        import_file(file, mixed_sqlite, name, Progress())
    return file


def tables_of(file, name, pattern="*"):
    return sorted(file.session_folder(file.read().session(name).id).glob(f"*/{pattern}/*.parquet"))


def flip(path, at, bit=0):
    data = bytearray(path.read_bytes())
    data[at] ^= 1 << bit
    path.write_bytes(data)


def without_checksums(file):
    """Makes it a project as format 4 stored it."""
    text = re.sub(r' checksums="[^"]*"', "", file.path.read_text())
    file.path.write_text(text.replace('cpj version="5"', 'cpj version="4"'))


def test_every_flipped_bit_is_found_and_its_file_named(file):
    chance = random.Random(1)
    for _ in range(120):
        table = chance.choice(tables_of(file, "a"))
        at, bit = chance.randrange(table.stat().st_size), chance.randrange(8)
        flip(table, at, bit)
        with pytest.raises(CudaprofError, match=re.escape(f"{table} is damaged")):
            cudaprof.open("p.cpj::a")
        flip(table, at, bit)
    assert calls_by_name(cudaprof.open("p.cpj::a"))["node"] == 24


@pytest.mark.parametrize("table", ["kernels", "counters"])
def test_a_recording_and_its_counters_have_checksums(scripted, table):
    cudaprof.record([scripted, "init", "launch:add:3", "sync"], project="p.cpj", session="a", counters="basic")
    (path,) = tables_of(ProjectFile.named("p"), "a", table)
    flip(path, path.read_bytes().index(b"parquet-cpp"))  # No reader minds who wrote the file.
    with pytest.raises(CudaprofError, match="is damaged"):
        cudaprof.open("p.cpj")


@pytest.mark.parametrize("has_checksums", [True, False])
def test_damage_is_neither_packed_nor_copied(file, has_checksums):
    if not has_checksums:
        without_checksums(file)
    (table,) = tables_of(file, "b", "kernels")
    flip(table, table.read_bytes().index(b"\x28\xb5\x2f\xfd"))  # The start of a compressed page.
    for command in (["pack", "p.cpj", "-o", "new.cpz"], ["copy", "p.cpj", "new"], ["copy", "p.cpj::b", "new"]):
        done = run(*command)
        assert (done.returncode, f"{table} is damaged" in done.stderr) == (2, True)
    assert list(Path().glob("*new*")) == []
    assert run("pack", "p.cpj::a", "-o", "new.cpz").returncode == 0


def test_the_copy_of_an_old_project_gains_checksums(counted_project):
    assert run("copy", counted_project, "new").returncode == 0
    (table,) = tables_of(ProjectFile.named("new"), "kernels", "counters")
    flip(table, table.read_bytes().index(b"parquet-cpp"))
    with pytest.raises(CudaprofError, match="is damaged"):
        cudaprof.open("new.cpj::kernels")


def test_damage_in_an_old_project_gives_no_traceback(file):
    without_checksums(file)
    chance = random.Random(2)
    refused = 0
    for _ in range(40):
        table = chance.choice([*tables_of(file, "a", "names"), *tables_of(file, "a", "kernels")])
        at, bit = chance.randrange(table.stat().st_size // 2), chance.randrange(8)
        flip(table, at, bit)
        try:
            cudaprof.open("p.cpj::a").table("calls")
        except CudaprofError as error:
            assert "is damaged" in str(error)  # noqa: PT017
            refused += 1
        flip(table, at, bit)
    assert refused > 10


@pytest.mark.parametrize("kind", ["kernel", "api", "range"])
def test_a_name_that_an_old_project_has_lost_is_reported(file, kind):
    without_checksums(file)
    (path,) = tables_of(file, "a", "names")
    names = pq.ParquetFile(path).read()
    pq.write_table(names.filter(pc.not_equal(names["kind"], kind)), path)
    with pytest.raises(CudaprofError, match="the names of some events are lost"):
        cudaprof.open("p.cpj::a")


def test_a_changed_figure_in_a_digest_is_not_shown(mixed_sqlite, monkeypatch):
    monkeypatch.setattr(digests, "LEAST_BYTES", 0)
    file = ProjectFile.named("p")
    digest = file.digest(import_file(file, mixed_sqlite, None, Progress()).id, 1)
    flip(digest, digest.read_bytes().index(b'"kernel_ns": 91') + len('"kernel_ns": '))
    (device,) = device_times(cudaprof.open("p.cpj")._opened.trace, Progress()).devices
    assert device.kernel_ns == 91200


def test_a_damaged_conversion_in_the_cache_is_made_again(mixed_sqlite):
    (table,) = tables_of(cudaprof.open(mixed_sqlite)._opened.file, "mixed", "kernels")
    table.write_bytes(table.read_bytes()[:-9])
    assert calls_by_name(cudaprof.open(mixed_sqlite))["node"] == 24


def test_a_damaged_session_stops_neither_the_trend_nor_the_list(file):
    (table,) = tables_of(file, "b", "kernels")
    table.write_bytes(table.read_bytes()[:-9])
    done = run("trend", "p.cpj", "--name", "node", "--format", "json")
    assert (done.returncode, '"b" was not measured' in done.stderr, table.name in done.stderr) == (0, True, True)
    a, b, c = json.loads(done.stdout)["sessions"]
    assert (b["time_ns"], "is damaged" in b["error"]) == (None, True)
    assert (c["time_ns"], c["change_percent"], c["error"]) == (a["time_ns"], 0, None)
    assert cudaprof.trend("p.cpj", "node")["error"].null_count == 2
    assert run("sessions", "p.cpj").returncode == 0


def test_the_copy_of_an_old_large_session_gains_a_digest(file, monkeypatch):
    without_checksums(file)
    monkeypatch.setattr(digests, "LEAST_BYTES", 0)
    target = ProjectFile.named("new")
    copy = copy_session(file, file.read().session("a"), target, Progress())
    assert json.loads(target.digest(copy.id, 1).read_bytes())["of"] == digests._subject(target, copy, 1)
