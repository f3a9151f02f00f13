import os
import subprocess
from dataclasses import replace

import pytest
from support import calls_by_name
from support import cudaprof as run

import cudaprof
from cudaprof.collector.settings import Settings
from cudaprof.errors import CudaprofError
from cudaprof.project.deleting import delete_project, delete_session
from cudaprof.project.editing import edit_session
from cudaprof.project.file import ProjectFile, new_session
from cudaprof.project.model import Outcome
from cudaprof.sessions.importing import import_file
from cudaprof.system.progress import Progress


@pytest.fixture
def on_full_disk(small_disk, mixed_sqlite):
    """The project file is larger than the data of either session."""
    file = ProjectFile.named(small_disk / "p")
    for name in ("a", "b"):
        session = import_file(file, mixed_sqlite, name, Progress())
    edit_session(file, session.id, note="long " * 40_000)
    subprocess.run(["dd", "if=/dev/zero", f"of={small_disk / 'filler'}"], capture_output=True)
    return file


@pytest.mark.parametrize(("deleted", "kept"), [("a", "b"), ("b", "a")])
def test_a_session_is_deleted_from_a_full_disk(on_full_disk, deleted, kept):
    folder = on_full_disk.session_folder(on_full_disk.read().session(deleted).id)
    done = run("delete", f"{on_full_disk.path}::{deleted}", "--yes")
    assert (done.returncode, done.stderr, folder.exists()) == (0, "", False)
    assert [session.name for session in on_full_disk.read().sessions] == [kept]
    assert calls_by_name(cudaprof.open(on_full_disk.path))["node"] == 24


def test_a_project_is_deleted_from_a_full_disk(on_full_disk, small_disk):
    done = run("delete", on_full_disk.path, "--all", "--yes")
    assert (done.returncode, done.stderr, os.listdir(small_disk)) == (0, "", ["filler"])  # noqa: PTH208


@pytest.fixture
def unfetched():
    session = new_session("a", settings=Settings("train", host="gpu"), outcomes=(Outcome(1, pending=True),))
    file = ProjectFile.named("p")
    file.change(lambda project: replace(project, sessions=(session,)))
    return file


@pytest.mark.parametrize("target", [["p.cpj::a"], ["p.cpj", "--all"]])
def test_a_run_on_a_host_is_abandoned_only_on_request(unfetched, target):
    refused = run("delete", *target, "--yes")
    assert (refused.returncode, "cudaprof fetch --stop" in refused.stderr) == (2, True)
    assert unfetched.read().session("a").pending
    done = run("delete", *target, "--yes", "--abandon")
    assert (done.returncode, "its recording stays on gpu" in done.stderr) == (0, True)
    assert not unfetched.path.exists() or unfetched.read().sessions == ()


def test_a_run_that_began_after_the_question_is_not_abandoned(unfetched):
    with pytest.raises(CudaprofError, match="has not been fetched"):
        delete_session(unfetched, unfetched.read().session("a").id)
    with pytest.raises(CudaprofError, match="has not been fetched"):
        delete_project(unfetched)
