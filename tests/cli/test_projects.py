import shutil
import subprocess
from pathlib import Path

import pytest
from support import CUDAPROF, calls_by_name, cudaprof_json, wait_for
from support import cudaprof as run

import cudaprof
from cudaprof.project.file import ProjectFile


@pytest.fixture
def file(mixed_sqlite):
    run("import", mixed_sqlite, mixed_sqlite, "-p", "p")
    return ProjectFile.named("p")


def listed(path="p.cpj"):
    return [(session["name"], session["note"]) for session in cudaprof_json("sessions", path)["sessions"]]


def test_sessions_are_renamed_annotated_copied_and_deleted(file):
    assert "already has a session" in run("rename", "p.cpj::mixed", "mixed-2").stderr
    run("rename", "p.cpj::mixed", "<b> & co")
    run("annotate", "p.cpj::<b> & co", "two\nlines")
    run("copy", "p.cpj", "q")
    assert "exists" in run("copy", "p.cpj", "q").stderr
    assert "--yes" in run("delete", "p.cpj::mixed-2").stderr
    assert "--all" in run("delete", "p.cpj", "--yes").stderr
    run("delete", "p.cpj::mixed-2", "--yes")
    assert (listed(), len(list(file.data_folder.glob("*/1")))) == ([("<b> & co", "two\nlines")], 1)
    run("delete", "p.cpj", "--all", "--yes")
    assert not [*Path().glob("p.*")]
    assert (len(listed("q.cpj")), calls_by_name(cudaprof.open("q.cpj"))["node"]) == (2, 24)


def test_deleting_a_project_leaves_every_file_that_is_not_its_own(file, tmp_path, mixed_sqlite):
    first, second = (file.run_folder(session.id, 1) for session in file.read().sessions)
    strangers = [file.data_folder / "notes.txt", first / "kernels/mine.parquet"]
    for path in strangers:
        path.write_text("mine")
    (second / "kernels").symlink_to((second / "kernels").rename(tmp_path / "elsewhere"))
    done = run("delete", "p.cpj", "--all", "--yes")
    assert (done.returncode, "was kept" in done.stderr, file.path.exists()) == (0, True, False)
    assert all(path.exists() for path in (*strangers, mixed_sqlite, next((tmp_path / "elsewhere").iterdir())))
    assert not (first / "names").exists()


def test_a_linked_data_folder_loses_only_its_link(file, tmp_path):
    file.data_folder.symlink_to(file.data_folder.rename(tmp_path / "shared"))
    run("delete", "p.cpj", "--all", "--yes")
    assert (file.data_folder.is_symlink(), len(list(tmp_path.glob("shared/*/1/kernels/*")))) == (False, 2)


def test_a_running_recording_is_not_deleted(scripted):
    with subprocess.Popen([*CUDAPROF, "record", "-p", "p", "--", scripted, "init", "launch:k", "sync", "await:go"]):
        wait_for(lambda: list(Path().glob("p.data/*/1/spool-0/*.spool")))
        refusals = [run("delete", *what, "--yes").stderr for what in (["p.cpj::scripted"], ["p.cpj", "--all"])]
        Path("go").touch()
    assert all("still being recorded" in refusal for refusal in refusals)
    assert calls_by_name(cudaprof.open("p.cpj")) == {"k": 1}


def test_a_session_runs_again_with_its_settings_after_its_folder_has_moved(scripted, tmp_path):
    (tmp_path / "old").mkdir()
    shutil.copy(scripted, "old/app")
    done = run("record", "--take", "2", "--", "./app", "init", "launch:k:5", "sync", cwd="old")
    assert "recorded only for 2 kernels" in done.stderr
    Path("old").rename("new")
    assert run("rerun", "new/cudaprof.cpj", "-s", "again", "--trust").returncode == 0
    assert calls_by_name(cudaprof.open("new/cudaprof.cpj::again")) == {"k": 2}
    run("copy", "new/cudaprof.cpj", "elsewhere/p.cpj")
    assert run("rerun", "elsewhere/p.cpj::again").returncode == 0
    assert calls_by_name(cudaprof.open("elsewhere/p.cpj::again-2")) == {"k": 2}


def test_an_argument_that_is_no_text_is_listed_in_every_format(scripted):
    run("record", "--", scripted, "init", "launch:k", "sync", "say:\udcff", text=False)
    assert [run("sessions", "--format", format).returncode for format in ("table", "csv", "json")] == [0, 0, 0]
