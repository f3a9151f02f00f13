import pytest

from cudaprof.gui.editor import unit


@pytest.fixture
def without_compiling(monkeypatch):
    monkeypatch.setattr(unit, "compile_source", lambda *_: [])
