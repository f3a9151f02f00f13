import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from scenes import BACKGROUND, needs_renderdoc, require_vulkan_driver
from support import CUDAPROF, cudaprof, processes_in, require, wait_for

import cudaprof as api
from cudaprof.collector.control import Control, Output
from cudaprof.collector.settings import Settings
from cudaprof.errors import CudaprofError
from cudaprof.frames import launching
from cudaprof.frames.nodes import flat
from cudaprof.project.consent import Request
from cudaprof.project.deleting import delete_project
from cudaprof.project.file import ProjectFile
from cudaprof.sessions.recording.record import record
from cudaprof.system.progress import Progress

pytestmark = needs_renderdoc


def capture(*command, **settings):
    settings = Settings(command[0], command[1:], **{"frame": 5} | settings)
    Request(settings).agree()
    return record(ProjectFile.named("cudaprof.cpj"), settings, None, Control(Output.LOG_ONLY), Progress()).session


def rdc_of(source):
    opened = api.open(source)._opened
    return opened.file.capture(opened.session.id)


@pytest.mark.parametrize(
    ("program", "vertices", "cull"), [("vkcube", [36], "back"), ("es2gears_x11", [958, 478, 478], "back")]
)
def test_other_people_s_programs(program, vertices, cull, display, replay_of, tmp_path):
    require(program)
    require_vulkan_driver()
    assert capture(program, environment=(("DISPLAY", display),)).name == f"{program}-frame5"
    draws = [row for row in api.open("cudaprof.cpj").table("draws").to_pylist() if row["kind"] == "draw"]
    assert ([row["vertices"] for row in draws], processes_in(tmp_path)) == (vertices, {})
    with replay_of("cudaprof.cpj") as replay:
        state = {path[-1]: node.text() for path, node in flat(replay.state(draws[-1]["event"]))}
        assert (state["Cull"], state["Depth write"]) == (cull, "on")
        assert replay.coverage(replay.picture(draws[-1]["event"])).mean() > 0.03


def test_enter_captures_the_next_frame_of_a_script_s_child(scene, tmp_path):
    script = ["sh", "-c", 'printf "[%s]" "$0"; "$@"; exit', 'it\'s  "$x"', *scene]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*CUDAPROF, "frame", "capture", "--on-enter", "--", *script], **pipes) as capturing:
        assert capturing.stdout.readline() == '[it\'s  "$x"]drawing\n'
        assert "5 draws, 1 dispatch, 1 copy in" in capturing.communicate("\n")[1]
    assert (capturing.returncode, processes_in(tmp_path)) == (0, {})


def test_a_killed_cudaprof_leaves_no_program(tmp_path):
    with subprocess.Popen([*CUDAPROF, "frame", "capture", "--", "sh", "-c", "sleep 0.5; sleep 99 | tail"]) as capturing:
        wait_for(lambda: "tail" in processes_in(tmp_path))
        capturing.kill()
    wait_for(lambda: not processes_in(tmp_path))


@pytest.mark.parametrize(
    ("command", "limit_s", "message"),
    [
        (["sleep", "99"], 0.3, "sleep ran for 0.3 s and never presented a frame"),
        (["sh", "-c", "echo no screen; exit 3"], None, r"ended \(exit code 3\) and never .* was: no screen"),
        (["vkcube", "--c", "3"], None, "without giving frame 500. Choose an earlier frame."),
        (["glxgears"], None, "unsupported API: OpenGL .* core profile"),
    ],
)
def test_what_gives_no_frame_says_why_and_leaves_nothing(command, limit_s, message, display, tmp_path, monkeypatch):
    require(command[0])
    require_vulkan_driver()
    monkeypatch.setattr(launching, "UNSUPPORTED_WAIT_S", 0)
    with pytest.raises(CudaprofError, match=message):
        capture(*command, frame=500, time_limit_s=limit_s, environment=(("DISPLAY", display),))
    assert (list(tmp_path.glob("cudaprof.*")), processes_in(tmp_path)) == ([], {})


def test_an_rdc_opens_packs_compares_and_is_deleted(frames, replay_of):
    shutil.copy(rdc_of(frames), "mine.rdc")
    compared = api.compare(frames, "mine.rdc")
    assert (compared.verdict, "software driver" in compared.headline) == ("inconclusive", True)
    assert "scene / tiles / vkCmdDrawIndexed #2" in compared.table()["name"].to_pylist()
    assert cudaprof("pack", f"{frames}::scene", "-o", "a.cpz").returncode == 0
    with replay_of("a.cpz") as replay:
        assert replay.picture(BACKGROUND).size == (1280, 720)
    assert delete_project(ProjectFile(frames)) is None


def test_a_damaged_capture_is_refused_by_name(frames):
    whole, before = rdc_of(frames).read_bytes(), frames.read_bytes()
    for data in (b"", b"no capture", whole[: len(whole) // 2], whole[:400] + bytes(len(whole) - 400)):
        Path("bad.rdc").write_bytes(data)
        with pytest.raises(CudaprofError, match=r"bad.rdc (is damaged|cannot be replayed)"):
            api.open("bad.rdc")
    assert (cudaprof("import", "bad.rdc", "-p", frames).returncode, frames.read_bytes()) == (2, before)


def test_a_capture_that_cannot_be_replayed_here_is_kept(scene, monkeypatch, tmp_path):
    drivers = ":".join(map(str, Path("/usr/share/vulkan/icd.d").glob("*.json")))
    monkeypatch.setenv("VK_ICD_FILENAMES", "/absent.json")
    with pytest.raises(CudaprofError, match=r"only with a GPU and a driver like those .* is kept as"):
        capture(*scene, environment=(("VK_ICD_FILENAMES", drivers),))
    assert len(list(tmp_path.glob("frame5-*.rdc"))) == 1


def test_the_replay_survives_a_crash_of_its_helper(frames, replay_of):
    with replay_of(frames) as replay:
        state = replay.state(BACKGROUND)
        os.kill(replay.engine.pid, signal.SIGSEGV)
        with pytest.raises(CudaprofError, match=r"RenderDoc's process died \(ended by SIGSEGV\)"):
            replay.state(BACKGROUND)
        assert replay.state(BACKGROUND) == state


@pytest.mark.parametrize("python", ["/absent/python", CUDAPROF[0]])
def test_without_renderdoc_only_replays_are_refused(frames, replay_of, python, monkeypatch):
    monkeypatch.setenv("CUDAPROF_RENDERDOC_PYTHON", python)
    assert len(api.open(frames).table("draws")) == 13
    for attempt in (
        lambda: capture("true"),
        lambda: api.open(rdc_of(frames)),
        lambda: replay_of(frames).state(BACKGROUND),
    ):
        with pytest.raises(CudaprofError, match="apt-get install python3-renderdoc"):
            attempt()
