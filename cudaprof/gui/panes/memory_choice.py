"""What the views of one session's memory agree on."""

from dataclasses import dataclass

from PySide6.QtCore import QObject, Signal


@dataclass(frozen=True)
class Moment:
    """A time in the heap with this key. None stands for the heap that matters most, and for the peak."""

    heap_key: int | None = None
    time_ns: int | None = None


class MemoryChoice(QObject):
    """Holds the moment that the user has picked."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.moment = Moment()

    def pick(self, moment: Moment) -> None:
        if moment != self.moment:
            self.moment = moment
            self.changed.emit()
