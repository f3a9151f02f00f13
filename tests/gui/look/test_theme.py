"""The window's icons."""

from PySide6.QtSvg import QSvgRenderer

from cudaprof.resources import RESOURCES


def test_every_icon_can_be_drawn(qapp):
    assert [path.name for path in RESOURCES.glob("icons/*") if not QSvgRenderer(str(path)).isValid()] == []
