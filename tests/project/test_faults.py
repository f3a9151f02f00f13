"""Whatever goes wrong, the message is clear and no session is lost."""

import itertools
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import CUDAPROF, ROOT, calls_by_name
from support import cudaprof as run

import cudaprof
from cudaprof.errors import CudaprofError
from cudaprof.project.copying import copy_project
from cudaprof.project.editing import edit_session
from cudaprof.project.file import ProjectFile
from cudaprof.sessions.importing import import_file
from cudaprof.system.progress import Progress


@pytest.fixture
def file(mixed_sqlite):
    file = ProjectFile.named("here/p")
    for name in ("a", "b"):
        import_file(file, mixed_sqlite, name, Progress())
    return file


KNOWN_TO_OPEN = set()


def whole_sessions(path):
    """Opening is slow, so tables with the same bytes are opened once."""
    file = ProjectFile.named(path)
    for session in (sessions := file.read().sessions):
        tables = [
            p.path(file.run_folder(session.id, 1), t).read_bytes() for p in session.processes(1) for t in p.tables
        ]
        if tuple(tables) not in KNOWN_TO_OPEN:
            assert calls_by_name(cudaprof.open(f"{path}::{session.name}"))["node"] == 24
            KNOWN_TO_OPEN.add(tuple(tables))
    return [session.name for session in sessions]


@pytest.mark.parametrize(
    ("action", "afterwards"),
    [("rename", ["c", "b"]), ("delete", ["b"]), ("copy", ["a", "b"]), ("add", ["a", "b", "a-2"])],
)
def test_a_kill_at_any_point_of_a_save_leaves_the_old_project_or_the_new(file, action, afterwards, monkeypatch):
    monkeypatch.setattr("cudaprof.system.locks.UNWRITTEN_S", 0.05)
    command = [sys.executable, ROOT / "tests/programs/killed_save.py", file.path.parent, action]
    kills = int(subprocess.check_output(command))
    assert kills > 8
    for point in range(kills + 1):
        assert whole_sessions(f"try-{point}/p.cpj") in (["a", "b"] if point < kills else None, afterwards)
        if (copy := Path(f"try-{point}/copy.cpj")).exists():
            assert whole_sessions(copy) == ["a", "b"]
        survivor = ProjectFile.named(f"try-{point}/p.cpj")
        edit_session(survivor, file.read().session("b").id, note="no lock is left behind")
    assert copy.exists() == (action == "copy")


def test_a_full_disk_refuses_the_change_and_harms_nothing(file, small_disk, mixed_sqlite):
    copy_project(file, target := ProjectFile.named(small_disk / "p"), Progress())
    subprocess.run(["dd", "if=/dev/zero", f"of={small_disk / 'filler'}"], capture_output=True)
    for arguments in (
        ["rename", target.path, "c"],
        ["import", mixed_sqlite, "-p", target.path],
        ["copy", file.path, small_disk / "q"],
    ):
        done = run(*arguments)
        assert (done.returncode, "No space left on device" in done.stderr, "Make room" in done.stderr) == (
            2,
            True,
            True,
        )
    assert (whole_sessions(target.path), sorted(path.name for path in small_disk.iterdir())) == (
        ["a", "b"],
        ["filler", "p.cpj", "p.data"],
    )


def test_a_read_only_folder_opens_and_can_be_saved_elsewhere(file, small_disk):
    copy_project(file, target := ProjectFile.named(small_disk / "p"), Progress())
    subprocess.run(["mount", "-o", "remount,ro", small_disk], check=True)
    for arguments in (["rename", target.path, "c"], ["delete", target.path, "--all", "--yes"]):
        done = run(*arguments)
        assert (done.returncode, "Read-only file system. Its sessions are unharmed" in done.stderr) == (2, True)
    assert (run("copy", target.path, "mine").returncode, whole_sessions("mine.cpj")) == (0, ["a", "b"])


def test_a_read_only_project_file_is_not_replaced(file):
    file.path.chmod(0o444)
    with pytest.raises(CudaprofError, match="it is read-only"):
        edit_session(file, file.read().sessions[0].id, name="c")
    assert whole_sessions(file.path) == ["a", "b"]


def test_two_writers_both_have_their_way(file, mixed_sqlite):
    a, b = (session.id for session in file.read().sessions)
    with (
        subprocess.Popen([*CUDAPROF, "import", mixed_sqlite, "-p", file.path]) as terminal,
        ThreadPoolExecutor() as pool,
    ):
        for turn in itertools.count():
            edits = [
                pool.submit(edit_session, file, a, name=f"a{turn}"),
                pool.submit(edit_session, file, b, note=str(turn)),
            ]
            assert [edit.result() for edit in edits] == [None, None]
            if terminal.poll() is not None:
                break
    assert (whole_sessions(file.path), file.read().session("b").note) == ([f"a{turn}", "b", "mixed"], str(turn))


@pytest.mark.parametrize(
    ("damage", "words"), [(Path.unlink, "is missing"), (lambda p: os.truncate(p, 99), "is damaged")]
)
def test_a_session_without_its_data_says_so_and_keeps_no_other_from_opening(file, damage, words):
    (table,) = file.session_folder(file.read().session("a").id).glob("1/kernels/*")
    damage(table)
    done = run("summary", f"{file.path}::a")
    assert (done.returncode, words in done.stderr, table.name in done.stderr, "\\n" in done.stderr) == (
        2,
        True,
        True,
        False,
    )
    assert calls_by_name(cudaprof.open(f"{file.path}::b"))["node"] == 24


@pytest.mark.parametrize("damage", [lambda p: os.truncate(p, 300), lambda p: p.write_text("<<<<<<< HEAD"), Path.unlink])
def test_a_broken_project_names_its_backup_which_brings_all_back(file, damage):
    damage(file.path)
    done = run("sessions", file.path)
    assert (done.returncode, f"copy {file.backup} over it" in done.stderr) == (2, True)
    shutil.copy(file.backup, file.path)
    assert whole_sessions(file.path) == ["a", "b"]


def test_a_project_from_a_newer_version_is_neither_changed_nor_deleted(file, mixed_sqlite):
    file.path.write_text(newer := file.path.read_text().replace('cpj version="', 'cpj version="9'))
    for arguments in (["summary"], ["import", mixed_sqlite, "-p"], ["delete", "--all", "--yes"]):
        done = run(*arguments, file.path)
        assert (done.returncode, "newer version of cudaprof" in done.stderr) == (2, True)
    assert (file.path.read_text(), len(list(file.data_folder.glob("*/1")))) == (newer, 2)


def test_nothing_is_written_over_the_backup_of_a_project_that_is_gone(file, mixed_sqlite):
    file.path.unlink()
    assert "is gone, but its sessions are still there" in run("import", mixed_sqlite, "-p", file.path).stderr
    shutil.copy(file.backup, file.path)
    assert whole_sessions(file.path) == ["a", "b"]


def test_a_copy_that_would_lack_data_or_has_a_broken_target_leaves_nothing(file):
    Path("broken.cpj").write_text("<cpj")
    assert "not a valid project" in run("copy", f"{file.path}::a", "broken.cpj").stderr
    next(file.data_folder.glob("*/1/kernels/*")).unlink()
    assert "is missing" in run("copy", file.path, "copy.cpj").stderr
    assert [path.name for path in Path().glob("[bc]*.*")] == ["broken.cpj"]
