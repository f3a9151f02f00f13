"""What the window remembers between starts."""

import json
from pathlib import Path
from typing import Any

from PySide6.QtCore import QByteArray, QObject, QSettings, Signal

from cudaprof.trace.names import NameStyle

MOST_RECENT = 8


class Preferences(QObject):
    name_style_changed = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._store = QSettings(QSettings.Format.IniFormat, QSettings.Scope.UserScope, "cudaprof", "cudaprof", self)

    def get(self, key: str, default: Any) -> Any:
        """Stored as JSON, since an INI file forgets types. A value of another type than `default` is ignored."""
        try:
            value = json.loads(str(self._store.value(key, "")))
        except ValueError:
            return default
        return value if isinstance(value, type(default)) else default

    def set(self, key: str, value: Any) -> None:
        self._store.setValue(key, json.dumps(value))

    def layout(self, key: str) -> QByteArray:
        return QByteArray.fromBase64(self.get(f"layout/{key}", "").encode())

    def remember_layout(self, key: str, state: QByteArray) -> None:
        self.set(f"layout/{key}", bytes(state.toBase64().data()).decode())

    @property
    def name_style(self) -> NameStyle:
        stored = self.get("names", "")
        return next((style for style in NameStyle if style == stored), NameStyle.FULL)

    def set_name_style(self, style: NameStyle) -> None:
        if style is not self.name_style:
            self.set("names", style.value)
            self.name_style_changed.emit()

    @property
    def recent_projects(self) -> list[Path]:
        return [Path(path) for path in self.get("recent", [])]

    def remember_project(self, path: Path) -> None:
        self.set("recent", [str(each) for each in dict.fromkeys([path, *self.recent_projects])][:MOST_RECENT])

    def forget_project(self, path: Path) -> None:
        self.set("recent", [str(each) for each in self.recent_projects if each != path])
