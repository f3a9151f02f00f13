"""Fixtures for every test of graphics frames, whichever package it is about. pytest loads this as a plugin."""

import shutil

import pytest
import scenes
from filelock import FileLock
from support import PROGRAMS, cudaprof

from cudaprof.frames.replay import Replay
from cudaprof.project.consent import Capture, Request
from cudaprof.sessions.opening import open_source
from cudaprof.system.progress import Progress


@pytest.fixture
def no_display(monkeypatch, tmp_path):
    """Keeps programs off the user's screen, and RenderDoc out of their home."""
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture(scope="session")
def display():
    with scenes.display() as name:
        yield name


@pytest.fixture
def scene(build_once, no_display):
    return scenes.scene(build_once)


@pytest.fixture
def frames(scene, build_once, display, tmp_path):
    """A project with the sessions `corner` and `scene`."""
    scenes.require_headers("EGL/egl.h", "GLES3/gl32.h", "X11/Xlib.h")
    corner = build_once("corner", "c++", PROGRAMS / "corner.cpp", "-lEGL", "-lGLESv2", "-lX11")
    folder = corner.with_name("frames")
    with FileLock(folder.with_suffix(".lock")):
        for name, command in {} if folder.exists() else {"corner": [corner], "scene": scene}.items():
            options = "-p", folder / "p.cpj", "-s", name, "-e", f"DISPLAY={display}"
            done = cudaprof("frame", "capture", *options, "--", *command)
            assert done.returncode == 0, done.stderr
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    # Each test is another user, so it must agree to what an earlier test has captured.
    for capture in tmp_path.glob("p.data/*/1/capture.rdc"):
        Request(capture=Capture.at(capture)).agree()
    return tmp_path / "p.cpj"


@pytest.fixture
def replay_of():
    def replay(source):
        opened = open_source(source, 1, Progress())
        return Replay(lambda: opened.file.capture(opened.session.id), "It", Progress())

    return replay
