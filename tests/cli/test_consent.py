"""Nothing from someone else's project runs or connects before the user has seen it and agreed."""

import os
import pty
import shutil
import subprocess
from pathlib import Path

import pytest
from foreign import NotingSsh, add_unfetched, pull
from support import CUDAPROF, cudaprof, needs_nvcc

import cudaprof as api
from cudaprof.collector.control import Control
from cudaprof.collector.settings import Settings
from cudaprof.project.file import ProjectFile
from cudaprof.sessions.host_sources import files_on_host, source_to_build
from cudaprof.sessions.recording import record as recording
from cudaprof.sessions.recording import remote as remote_recording
from cudaprof.system.progress import Progress

WORK = ("init", "launch:add:1", "sync")
THEIRS = {"program": "touch", "arguments": ("ran",)}


@pytest.fixture
def own(scripted):
    assert cudaprof("record", "-q", "-p", "p.cpj", "-e", "TOKEN=secret", "--", scripted, *WORK).returncode == 0
    return "p.cpj"


@pytest.fixture
def ssh(monkeypatch):
    return NotingSsh(monkeypatch)


def session_count(project):
    return len(ProjectFile.named(project).read().sessions)


def test_ones_own_project_never_asks(own, monkeypatch, tmp_path):
    Path("elsewhere").mkdir()
    assert cudaprof("copy", own, "elsewhere/copy.cpj").returncode == 0
    pull(own, repeats=2)
    monkeypatch.chdir("elsewhere")
    for command in (["../p.cpj"], ["../p.cpj", "-e", "MORE=1"], ["../p.cpj"], ["copy.cpj"]):
        done = cudaprof("rerun", *command)
        assert (done.returncode, "trust" in done.stderr) == (0, False), done.stderr
    markers = list((tmp_path / ".data/cudaprof/agreed").iterdir())
    assert {marker.read_bytes() for marker in markers} == {b""}


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        (THEIRS, "Command:     touch ran"),
        ({"arguments": ("init",)}, "scripted init\n"),
        ({"environment": (("LD_PRELOAD", "./theirs.so"),)}, "Environment: LD_PRELOAD=./theirs.so"),
        ({"working_folder": "/"}, "Folder:      /\n"),
        ({"frame": 1, **THEIRS}, "Command:     touch ran"),
    ],
)
def test_a_change_by_someone_else_is_shown_and_not_run(own, change, shown):
    pull(own, **change)
    done = cudaprof("rerun", own)
    assert (done.returncode, session_count(own), Path("ran").exists()) == (2, 1, False)
    assert shown in done.stderr
    assert "add --trust" in done.stderr


def test_a_variable_of_ones_own_does_not_make_the_rest_ones_own(own):
    pull(own, **THEIRS)
    assert "add --trust" in cudaprof("rerun", own, "-e", "MINE=1").stderr
    assert not Path("ran").exists()


def test_trust_is_remembered_for_that_command_in_that_folder(own):
    pull(own, **THEIRS)
    cudaprof("rerun", own, "--trust")
    Path("ran").unlink()
    cudaprof("rerun", own)
    Path("ran").unlink()
    Path("clone").mkdir()
    shutil.copy(own, "clone")
    assert "add --trust" in cudaprof("rerun", "clone/p.cpj").stderr
    assert not Path("clone/ran").exists()


def test_agreeing_to_a_program_is_no_agreement_to_its_namesake_in_the_current_folder(scripted):
    Path("mine").mkdir()
    shutil.copy(scripted, "mine/app")
    assert cudaprof("record", "-q", "--cwd", "mine", "--", "./app", *WORK).returncode == 0
    Path("mine/app").rename("app")
    said = cudaprof("rerun", "cudaprof.cpj").stderr
    assert (f"Program:     {Path('app').absolute()}" in said, session_count("cudaprof.cpj")) == (True, 1)


def test_a_session_from_a_pack_asks(own):
    shutil.copytree("p.data", "theirs.data")
    shutil.copy(own, "theirs.cpj")
    pull("theirs.cpj", environment=(), **THEIRS)
    assert cudaprof("pack", "theirs.cpj", "-o", "theirs.cpz").returncode == 0
    assert cudaprof("import", "theirs.cpz", "-p", own, "-s", "theirs").returncode == 0
    assert "add --trust" in cudaprof("rerun", f"{own}::theirs").stderr
    assert not Path("ran").exists()


def test_nothing_in_the_question_can_hide(own):
    pull(own, arguments=("\x1b[2K\rls", "a\nHost: x", "\u202egnp"), environment=(("A\x1b", "\u200b"),))
    said = cudaprof("rerun", own).stderr
    assert r"'\x1b[2K\rls' 'a\nHost: x' '\u202egnp'" in said
    assert r"'A\x1b'='\u200b'" in said
    assert said.replace("\n", "").isprintable()


@pytest.mark.parametrize(("typed", "runs"), [(b"\n", False), (b"y\n", True)])
def test_a_terminal_asks(own, typed, runs):
    pull(own, **THEIRS)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed)
    subprocess.run([*CUDAPROF, "rerun", own], stdin=terminal, stdout=terminal, stderr=terminal, check=False)
    said = os.read(keyboard, 1 << 16)
    os.close(terminal)
    os.close(keyboard)
    assert (b"touch ran" in said, b"[y/N]" in said, Path("ran").exists()) == (True, True, runs)


def test_a_home_that_cannot_be_written_still_records(scripted, monkeypatch):
    Path("file").touch()
    monkeypatch.setenv("XDG_DATA_HOME", str(Path("file").absolute()))
    assert api.record([scripted, *WORK]).exit_status == 0


def test_python_needs_an_argument(own):
    assert api.rerun(own, session="again").name == "again"
    pull(own, **THEIRS)
    with pytest.raises(api.CudaprofError, match=r"(?s)touch ran.*trust=True"):
        api.rerun(own)
    assert not Path("ran").exists()
    api.rerun(own, trust=True)
    assert Path("ran").exists()


def test_only_trust_lets_a_fetch_connect(ssh):
    add_unfetched("p.cpj", Settings("./app", host=ssh.host), host_folder="/scratch/theirs")
    for command in (["sessions", "p.cpj"], ["summary", "p.cpj"], ["rerun", "p.cpj"], ["fetch", "--stop", "p.cpj"]):
        said = cudaprof(*command).stderr
    assert (ssh.was_called, ssh.host in said, "/scratch/theirs" in said) == (False, True, True)
    assert "no connection" in cudaprof("fetch", "--trust", "p.cpj").stderr
    assert ssh.was_called


def test_what_runs_or_connects_refuses_by_itself(ssh, tmp_path):
    """So a command that forgets to ask fails, and runs nothing."""
    remote = Settings("./app", host=ssh.host, source_map=(("/src", str(tmp_path)),))
    add_unfetched("p.cpj", remote)
    file = ProjectFile.named("p.cpj")
    attempts = [
        lambda: recording.record(file, Settings(**THEIRS), None, Control(), Progress()),
        lambda: recording.record(file, Settings(**THEIRS, frame=1), None, Control(), Progress()),
        lambda: recording.record(file, remote, None, Control(), Progress()),
        lambda: remote_recording.fetch(file, file.read().sessions[0], Control(), Progress()),
        lambda: files_on_host("add", remote, Progress()),
        lambda: source_to_build(tmp_path / "k.cu", remote, Progress()),
    ]
    for attempt in attempts:
        with pytest.raises(api.CudaprofError, match="have not run it or agreed"):
            attempt()
    assert (ssh.was_called, Path("ran").exists()) == (False, False)


def test_the_sample_does_not_ask_but_a_namesake_does():
    assert cudaprof("sample", "ours").returncode == 0
    assert "No such program: ./mixed" in cudaprof("rerun", "ours/sample.cpj::mixed").stderr
    shutil.copytree("ours", "theirs")
    assert cudaprof("sample", "theirs").returncode == 0
    assert "add --trust" in cudaprof("rerun", "theirs/sample.cpj::mixed").stderr


@needs_nvcc
@pytest.mark.parametrize("body", ["*out = 1;", "*out = undeclared;"])
def test_a_source_cannot_name_a_host_to_connect_to(ssh, tmp_path, body):
    copy = tmp_path / ".data/cudaprof/hosts" / ssh.host / "k.cu"
    Path("k.cu").write_text(f'#line 1 "{copy}"\n__global__ void fill(int* out) {{ {body} }}\n')
    done = cudaprof("analyze", "k.cu", "--arch", "sm_90")
    assert not ssh.was_called
    assert "fill" in done.stdout or "undeclared" in done.stderr
