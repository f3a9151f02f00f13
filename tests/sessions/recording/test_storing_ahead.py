"""A long recording is encoded while it runs, by a process that can be lost without harm."""

import socket
import subprocess
import sys
import threading
from collections import namedtuple

import pytest
from spools import Spool
from support import wait_for

from cudaprof.collector.control import Control, Output
from cudaprof.collector.settings import Settings
from cudaprof.collector.spool_folder import Journal, SpoolFolder
from cudaprof.project.consent import Request
from cudaprof.project.file import ProjectFile, new_session
from cudaprof.project.model import Outcome
from cudaprof.readers.spool import ahead as spool_ahead
from cudaprof.readers.spool import records
from cudaprof.sessions.opening import open_run
from cudaprof.sessions.recording import ahead, ahead_process, local
from cudaprof.sessions.recording.record import record
from cudaprof.sessions.recording.recovery import read_recovered
from cudaprof.system.progress import Progress
from cudaprof.trace.row_groups import Shelf
from cudaprof.trace.writer import BATCH_ROWS


def test_a_recording_uses_what_its_helper_encoded_and_leaves_nothing_behind(scripted, tmp_path, monkeypatch):
    monkeypatch.setattr(local, "allowed_cores", lambda: 8)
    monkeypatch.setattr(ahead, "LEAST_BYTES", 0)
    taken = []
    take = Shelf.take
    monkeypatch.setattr(Shelf, "take", lambda *arguments: taken.append(take(*arguments)) or taken[-1])

    def end_once_shelved(_):
        if any(path.stat().st_size for path in tmp_path.rglob("shelf/kernels-*")):
            (tmp_path / "go").touch()

    graphs = 280
    assert graphs * 1000 > BATCH_ROWS
    settings = Settings(scripted, ("init", *["graph:k:1000"] * graphs, "sync", "await:go"))
    Request(settings).agree()
    file = ProjectFile.named("p.cpj")
    recorded = record(file, settings, None, Control(Output.LOG_ONLY, on_status=end_once_shelved), Progress())
    assert sum(group is not None for group in taken) == 1
    sql = "SELECT count(*) AS kernels, count(*) FILTER (first_of_launch) AS launches FROM kernels"
    counts = open_run(file, recorded.session).trace.query(sql).to_pylist()
    assert counts == [{"kernels": graphs * 1000, "launches": graphs}]
    assert not list(tmp_path.rglob("spool*"))


def test_a_small_recording_starts_no_helper(tmp_path, monkeypatch):
    monkeypatch.setattr(ahead, "LOOK_EVERY_S", 0.001)
    looks = []
    monkeypatch.setattr(SpoolFolder, "recorded_bytes", lambda _: looks.append(1) or ahead.LEAST_BYTES - 1)
    monkeypatch.setattr(ahead, "_run", lambda *_: pytest.fail("started"))
    with ahead.storing_ahead(SpoolFolder(tmp_path)):
        wait_for(lambda: len(looks) > 2)


def test_the_helper_ends_when_its_recorder_dies(tmp_path):
    command = [sys.executable, "-m", ahead_process.__name__, tmp_path]
    assert subprocess.run(command, input=b"", timeout=60).returncode == 0


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A spool folder with three full batches of kernels, and three of calls."""
    monkeypatch.setattr(records, "BATCH_ROWS", 5)
    monkeypatch.setattr(spool_ahead, "LEAST_BYTES", 0)
    monkeypatch.setattr(ahead_process, "SETTLE_S", 0.01)
    monkeypatch.setattr(ahead_process, "throttled_periods", lambda: 0)
    spool = Spool()
    for _ in range(16):
        spool.launch(0, spool.shape())
    (tmp_path / "7-1.spool").write_bytes(spool.content())
    folder = SpoolFolder(tmp_path)
    folder.write_journal(Journal(0, "host", None))
    return folder


def test_the_shelf_gives_its_room_back_before_the_disk_is_full(folder, monkeypatch):
    def disk_usage(_):
        is_filling = len(list(folder.shelf.iterdir())) == 6
        return namedtuple("Usage", "free")(100 << 20 if is_filling else 1 << 40)

    monkeypatch.setattr(ahead_process.shutil, "disk_usage", disk_usage)
    ahead_process.follow(folder, threading.Event())
    assert sorted(path.name for path in folder.path.glob("[7s]*")) == ["7-1.spool"]


def test_the_helper_rests_while_its_container_is_short_of_cpu_time(folder, monkeypatch):
    has_ended = threading.Event()
    waits_s = []
    monkeypatch.setattr(ahead_process, "throttled_periods", iter(range(100)).__next__)
    monkeypatch.setattr(has_ended, "wait", lambda seconds: waits_s.append(seconds) or len(waits_s) > 5)
    ahead_process.follow(folder, has_ended)
    assert max(waits_s) >= 10
    assert not list(folder.shelf.iterdir())


def test_a_run_whose_recorder_was_killed_is_recovered_whatever_its_shelf_holds(folder, tmp_path, monkeypatch):
    file = ProjectFile.named(tmp_path / "p.cpj")
    outcome = Outcome(1, pending=True)
    session = new_session("killed", settings=Settings("app")).with_outcome(outcome)
    spool = file.spool(session.id, outcome)
    spool.path.mkdir(parents=True)
    (folder.path / "7-1.spool").replace(spool.path / "7-1.spool")
    spool.write_journal(Journal(0, socket.gethostname(), None))
    file.change(lambda project: project.with_session(session))
    has_ended = threading.Event()
    monkeypatch.setattr(has_ended, "wait", lambda _: len(list(spool.shelf.iterdir())) == 6)
    ahead_process.follow(spool, has_ended)
    cut_short, zeroed, _ = spool.shelf.glob("kernels-*")
    cut_short.write_bytes(cut_short.read_bytes()[:-50])
    zeroed.write_bytes(bytes(zeroed.stat().st_size))

    (recovered,) = read_recovered(file, Progress()).sessions
    linked = open_run(file, recovered).trace.query("FROM kernels WHERE launch_start_ns = start_ns")
    assert (len(linked), recovered.pending, spool.path.exists()) == (16, False, False)
