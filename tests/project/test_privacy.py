"""What is made from private data is private."""

import os
import shutil
import stat
from pathlib import Path

import pytest
from support import cudaprof as run

import cudaprof
from cudaprof.project.file import ProjectFile
from cudaprof.sessions.cache import cache_folder


@pytest.fixture(autouse=True)
def _usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def exposed(*paths, bits=stat.S_IRWXG | stat.S_IRWXO):
    """The files with content at or under these paths that other users can get to and read."""
    files = []
    for path in map(Path, paths):
        status = path.stat()
        if not status.st_mode & bits:
            continue
        if path.is_dir():
            files += exposed(*path.iterdir(), bits=bits)
        elif status.st_size:
            files.append(path)
    return files


def succeed(*arguments):
    done = run(*arguments)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("closed", ["project.cpj", "project.data"])
def test_copies_and_packs_of_a_private_project(counted_project, closed):
    Path(closed).chmod(0o700)
    succeed("copy", counted_project, "whole")
    succeed("copy", f"{counted_project}::mixed", "one")
    succeed("pack", counted_project, "-o", "all.cpz")
    assert exposed("whole.cpj", "whole.data", "one.cpj", "one.data", "all.cpz") == []


def test_exports_of_a_private_project(counted_project):
    succeed("export", counted_project, "-o", "public.csv")
    Path("project.data").chmod(0o700)
    succeed("export", counted_project, "-o", "events.json")
    succeed("export", counted_project, "-o", "tables", "--table", "all", "--format", "parquet")
    cudaprof.open(counted_project).export("python.csv")
    assert exposed("public.csv", "events.json", "tables", "python.csv") == [Path("public.csv")]


def test_a_private_pack_stays_private_in_the_cache_and_in_projects(counted_project):
    succeed("pack", f"{counted_project}::mixed", "-o", "one.cpz")
    Path("one.cpz").chmod(0o600)
    cache_folder().mkdir(0o755, parents=True)
    succeed("copy", "one.cpz", "copied")
    succeed("import", "one.cpz", "-p", "imported")
    succeed("pack", "one.cpz", "-o", "again.cpz")
    assert exposed(cache_folder(), "copied.cpj", "copied.data", "imported.cpj", "imported.data", "again.cpz") == []


def test_what_is_shared_stays_shared(counted_project):
    counted_project.chmod(0o640)
    succeed("pack", counted_project, "-o", "group.cpz")
    succeed("copy", "group.cpz", "group")
    counted_project.chmod(0o644)
    succeed("pack", counted_project, "-o", "all.cpz")
    succeed("copy", "all.cpz", "all")
    modes = [stat.S_IMODE(Path(name).stat().st_mode) for name in ("group.cpz", "group.cpj", "all.cpz", "all.cpj")]
    assert modes == [0o640, 0o640, 0o644, 0o644]
    tables = set(Path("all.data").rglob("*.parquet"))
    assert tables < set(exposed("all.data", bits=stat.S_IROTH))
    assert exposed("group.data", bits=stat.S_IRWXO) == []


def test_sessions_added_to_a_private_project(counted_project, mixed_sqlite, scripted):
    file = ProjectFile.named(counted_project)
    shutil.copy(file.path, file.backup)
    file.path.chmod(0o600)
    succeed("import", mixed_sqlite, "-p", file.path, "-s", "imported")
    cudaprof.record([scripted, "init", "launch:add:3", "say:secret"], project=file.path, session="recorded")
    added = [file.session_folder(file.read().session(name).id) for name in ("imported", "recorded")]
    assert exposed(file.path, file.backup, *added) == []


def test_a_private_trace_in_a_new_and_in_a_shared_project(counted_project, mixed_sqlite):
    mixed_sqlite.chmod(0o600)
    succeed("import", mixed_sqlite, "-p", "new")
    succeed("import", mixed_sqlite, "-p", counted_project, "-s", "added")
    shared = ProjectFile.named(counted_project)
    assert exposed("new.cpj", "new.data", shared.session_folder(shared.read().session("added").id)) == []
    assert exposed(counted_project) == [counted_project]


def test_a_shared_project_is_not_given_the_values_of_a_private_one(counted_project, scripted):
    succeed("record", "-p", "mine", "-e", "TOKEN=s3cret-token", "--", scripted, "init", "launch:add:3")
    Path("mine.cpj").chmod(0o600)
    assert "lacks the values of: TOKEN" in run("copy", "mine.cpj::scripted", counted_project).stderr
    assert not any(b"s3cret" in path.read_bytes() for path in exposed(counted_project, "project.data"))
    succeed("copy", "mine.cpj::scripted", "also-mine")
    assert "TOKEN=s3cret-token" in Path("also-mine.cpj").read_text()
