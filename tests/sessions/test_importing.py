import os
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from logs import DRIVER_CSV, written
from support import calls_by_name, cudaprof_json
from support import cudaprof as run
from traces import job

import cudaprof
from cudaprof.project import cpj
from cudaprof.project.file import ProjectFile
from cudaprof.project.packing import pack
from cudaprof.sessions.importing import import_file, import_sessions
from cudaprof.system.progress import Cancelled, Progress

LATIN_1 = os.fsdecode(b"caf\xe9 [1]")


class CancelledAfter(Progress):
    def __init__(self, reports):
        super().__init__()
        self.reports_left = reports

    def report(self, *_):
        self.reports_left -= 1
        if self.reports_left < 0:
            raise Cancelled


def packed(project, count):
    file, path = ProjectFile.named(project), Path(f"{count}.cpz")
    pack(file, file.read().sessions[:count], path, Progress(), is_whole=False)
    return path


def test_an_interrupted_import_of_a_pack_adds_nothing(counted_project, mixed_sqlite):
    source = packed(counted_project, 3)
    target = ProjectFile.named("target")
    import_file(target, mixed_sqlite, None, Progress())
    before = sorted(target.data_folder.rglob("*"))
    for reports in range(1000):
        try:
            import_sessions(target, source, None, CancelledAfter(reports))
            break
        except Cancelled:
            assert (len(target.read().sessions), sorted(target.data_folder.rglob("*"))) == (1, before)
    assert (reports > 3, len({session.name for session in target.read().sessions})) == (True, 4)


def test_the_project_is_read_as_often_for_many_sessions_as_for_one(counted_project, monkeypatch):
    sources = [packed(counted_project, count) for count in (1, 5)]
    parse, parsed, counts = cpj.parse, [], []
    monkeypatch.setattr(cpj, "parse", lambda data, path: parsed.append(path) or parse(data, path))
    for source in sources:
        parsed.clear()
        import_sessions(ProjectFile.named(source.stem), source, None, Progress())
        counts.append(len(parsed))
    assert counts[0] == counts[1]


def created(source):
    return datetime.fromisoformat(cudaprof_json("sessions", source)["sessions"][0]["created"])


def test_a_session_is_dated_when_it_was_captured(mixed_sqlite):
    with closing(sqlite3.connect(mixed_sqlite)) as database:
        (started_ns,) = database.execute("SELECT utcEpochNs FROM TARGET_INFO_SESSION_START_TIME").fetchone()
    run("import", mixed_sqlite, "-p", "p")
    run("pack", "p.cpj", "-o", "p.cpz")
    for source in (mixed_sqlite, "p.cpj", "p.cpz"):
        assert created(source) == datetime.fromtimestamp(started_ns // 10**9, UTC)


def test_a_file_that_tells_no_date_gives_its_own():
    log = Path(written(DRIVER_CSV))
    modified = datetime(2011, 3, 4, 5, 6, 7, tzinfo=UTC)
    os.utime(log, (modified.timestamp(),) * 2)
    assert created(log) == modified


def test_a_folder_with_a_latin_1_name(mixed_sqlite, scripted, monkeypatch):
    folder = Path(LATIN_1).absolute()
    folder.mkdir()
    monkeypatch.setenv("CUDAPROF_CACHE", str(folder / "cache"))
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.chdir(folder)
    trace = shutil.copy(mixed_sqlite, folder / f"{LATIN_1}.sqlite")
    for command in (
        ["import", trace, "-p", LATIN_1],
        ["record", "-p", LATIN_1, "--skip", "1", "--counters", "basic", scripted, "init", "launch:add:4", "sync"],
        ["sessions", f"{LATIN_1}.cpj", "--format", "json"],
        ["pack", f"{LATIN_1}.cpj", "-o", f"{LATIN_1}.cpz"],
        ["import", f"{LATIN_1}.cpz", "-p", "unpacked"],
        ["export", trace, "-o", f"{LATIN_1}.parquet"],
    ):
        done = run(*command, errors="replace")
        assert done.returncode == 0, done.stderr
    assert calls_by_name(cudaprof.open(trace))["node"] == 24
    for source in (f"{LATIN_1}.cpj", f"{LATIN_1}.cpz", "unpacked.cpj"):
        assert calls_by_name(cudaprof.open(source)) == {"add": 3}


def test_ranks_in_a_folder_with_a_latin_1_name():
    job(LATIN_1)
    assert run("import", LATIN_1, "-p", f"{LATIN_1}/p", errors="replace").returncode == 0
    done = run("ranks", f"{LATIN_1}/p.cpj", errors="replace")
    assert done.returncode == 0, done.stderr
