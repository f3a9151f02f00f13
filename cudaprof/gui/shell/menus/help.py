"""What the Help menu does."""

from collections.abc import Callable, Iterator
from importlib.metadata import version

from PySide6.QtWidgets import QWidget

from cudaprof.gui.dialogs.manual import Manual
from cudaprof.gui.panes.banners import Banners, Severity
from cudaprof.gui.state.actions import Action


class HelpCommands:
    """Shows the manual and the version. `page_wanted` is asked for the manual's page each time the manual opens."""

    def __init__(self, parent: QWidget, banners: Banners, page_wanted: Callable[[], str]) -> None:
        self._parent = parent
        self._banners = banners
        self._page_wanted = page_wanted
        self._manual: Manual | None = None

    def actions(self) -> Iterator[Action]:
        yield Action("manual", "&Manual", self._show_manual, "F1")
        yield Action("about", "&About cudaprof", self._show_version)

    def _show_manual(self) -> None:
        if not self._manual:
            self._manual = Manual(self._parent)
        self._manual.show_page(self._page_wanted())

    def _show_version(self) -> None:
        text = f"cudaprof {version('cudaprof')}, an open profiler for CUDA programs."
        self._banners.add(text, Severity.INFORMATION)
