"""What the window remembers between starts."""

import json
import threading
from collections.abc import Mapping
from typing import Any

from PySide6.QtCore import QByteArray, QObject, QSettings, Signal

from cudaprof.gui.look.theme import Scheme
from cudaprof.results.name_styles import NameStyle

_MOST_RECENT = 10
_MOST_COLOURS = 2000
_RGB_MASK = 0xFFFFFF


def _open_store() -> QSettings:
    return QSettings(QSettings.Format.IniFormat, QSettings.Scope.UserScope, "cudaprof", "cudaprof")


def _write(key: str, text: str, earlier_writer: threading.Thread | None) -> None:
    if earlier_writer:
        earlier_writer.join()
    store = _open_store()
    store.setValue(key, text)
    del store  # This writes the file. Unlike `sync`, it lets go of the GIL meanwhile.


class Preferences(QObject):
    """The user's choices, kept in an INI file. Values are stored as JSON, since an INI file forgets types."""

    # The style or a colour of the kernels' names has changed.
    names_changed = Signal()
    # An option of the plot with this key has changed.
    options_changed = Signal(str)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        store = _open_store()
        self._texts = {key: str(store.value(key)) for key in store.allKeys()}
        self._last_writer: threading.Thread | None = None

    def get(self, key: str, default: Any) -> Any:
        """Returns the stored value, or `default` unless a value of the same type as `default` is stored."""
        try:
            value = json.loads(self._texts.get(key, ""))
        except ValueError:  # Nothing is stored, or it is no JSON.
            return default
        return value if isinstance(value, type(default)) else default

    def set(self, key: str, value: Any) -> None:
        """A thread writes the value, since Qt waits for the disk, which takes long while a recording keeps it busy."""
        text = json.dumps(value)
        if self._texts.get(key) != text:
            self._texts[key] = text
            arguments = (key, text, self._last_writer)
            self._last_writer = threading.Thread(target=_write, args=arguments, name="cudaprof: Saving a preference")
            self._last_writer.start()

    def wait_until_written(self) -> None:
        if self._last_writer:
            self._last_writer.join()

    def layout(self, key: str) -> QByteArray:
        return QByteArray.fromBase64(self.get(f"layout/{key}", "").encode())

    def remember_layout(self, key: str, state: QByteArray) -> None:
        self.set(f"layout/{key}", bytes(state.toBase64().data()).decode())

    @property
    def scheme(self) -> Scheme:
        stored = self.get("scheme", "")
        return next((scheme for scheme in Scheme if scheme == stored), Scheme.SYSTEM)

    def set_scheme(self, scheme: Scheme) -> None:
        self.set("scheme", scheme.value)

    @property
    def name_style(self) -> NameStyle:
        stored = self.get("names", "")
        return next((style for style in NameStyle if style == stored), NameStyle.FULL)

    def set_name_style(self, style: NameStyle) -> None:
        if style is not self.name_style:
            self.set("names", style.value)
            self.names_changed.emit()

    @property
    def colours(self) -> dict[str, int]:
        """The kernels' colours, by a hash of the name (`colour_key`). A chosen colour wins over an assigned one."""
        stored = self.get("colours", {}) | self.get("chosen-colours", {})
        return {key: colour & _RGB_MASK for key, colour in stored.items() if isinstance(colour, int)}

    def remember_colours(self, assigned: Mapping[str, int]) -> None:
        """Stores automatically assigned colours. Once there are too many, the oldest are forgotten."""
        known = self.get("colours", {}) | dict(assigned)
        newest = list(known.items())[-_MOST_COLOURS:]
        self.set("colours", dict(newest))

    def choose_colour(self, key: str, colour: int) -> None:
        self.set("chosen-colours", self.get("chosen-colours", {}) | {key: colour})
        self.names_changed.emit()

    def reset_colours(self) -> None:
        for key in ("colours", "chosen-colours"):
            self.set(key, {})
        self.names_changed.emit()

    def option(self, view: str, key: str, default: bool | str) -> Any:
        return self.get(f"options/{view}/{key}", default)

    def set_option(self, view: str, key: str, value: bool | str) -> None:
        self.set(f"options/{view}/{key}", value)
        self.options_changed.emit(view)

    @property
    def recent_sources(self) -> list[str]:
        """The projects and traces that were opened last, the latest first, each as `[HOST:]PATH`."""
        return [source for source in self.get("recent", []) if isinstance(source, str)]

    def remember_source(self, source: str) -> None:
        others = [recent for recent in self.recent_sources if recent != source]
        self.set("recent", [source, *others][:_MOST_RECENT])

    def forget_source(self, source: str) -> None:
        self.set("recent", [recent for recent in self.recent_sources if recent != source])
