"""What Qt needs from the system is checked before it starts."""

import pytest
from support import cudaprof as run

from cudaprof.errors import CudaprofError
from cudaprof.gui.shell import requirements


def test_a_missing_system_library_names_its_package(monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
    monkeypatch.setattr(requirements, "_loads", lambda library: library != "libxcb-cursor.so.0")
    with pytest.raises(CudaprofError, match=r"install (libxcb-cursor0|xcb-util-cursor)$"):
        requirements.check_window()


def test_without_a_display_the_terminal_is_suggested(monkeypatch):
    for name in ("QT_QPA_PLATFORM", "DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    done = run()
    assert (done.returncode, "cudaprof summary" in done.stderr) == (2, True)


def test_a_display_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
    monkeypatch.setenv("DISPLAY", "no display")
    monkeypatch.setattr(requirements, "_loads", lambda library: True)
    with pytest.raises(CudaprofError, match='"no display" does not answer'):
        requirements.check_window()
