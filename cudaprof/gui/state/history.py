"""Undo and redo, for the filter and for zooming."""

import time
from typing import Generic, TypeVar

T = TypeVar("T")
MOST_STEPS = 200
GESTURE_S = 0.8


class History(Generic[T]):
    def __init__(self, current: T) -> None:
        self.current = current
        self.past: list[T] = []
        self.future: list[T] = []
        self._gesture, self._changed_s = "", 0.0

    def go(self, value: T, gesture: str = "") -> None:
        """Changes of one `gesture` in quick succession, such as turns of the wheel, are undone together."""
        if value == self.current:
            return
        now_s = time.monotonic()
        if not gesture or gesture != self._gesture or now_s - self._changed_s > GESTURE_S:
            self.past = [*self.past[1 - MOST_STEPS :], self.current]
        self.current, self.future, self._gesture, self._changed_s = value, [], gesture, now_s

    def step(self, forwards: bool) -> None:
        source, target = (self.future, self.past) if forwards else (self.past, self.future)
        if source:
            target.append(self.current)
            self.current, self._gesture = source.pop(), ""
