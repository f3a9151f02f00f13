"""Undo and redo, for the filter, for zooming and for turning from view to view."""

import time
from typing import Generic, TypeVar

T = TypeVar("T")
MOST_STEPS = 200
_GESTURE_PAUSE_S = 0.8


class History(Generic[T]):
    """The current value, with earlier values in `past` and undone ones in `future`. Each list ends with its nearest."""

    def __init__(self, current: T) -> None:
        self.current = current
        self.past: list[T] = []
        self.future: list[T] = []
        self._gesture = ""
        self._changed_s = 0.0

    def go(self, value: T, gesture: str = "") -> None:
        """Makes a value the current one.

        Changes of one `gesture` in quick succession, such as turns of the wheel, are undone together.
        """
        if value == self.current:
            return
        now_s = time.monotonic()
        continues_gesture = gesture and gesture == self._gesture and now_s - self._changed_s <= _GESTURE_PAUSE_S
        if not continues_gesture:
            self.past = [*self.past, self.current][-MOST_STEPS:]
        self.current = value
        self.future = []
        self._gesture = gesture
        self._changed_s = now_s

    def step(self, forwards: bool) -> None:
        """Redoes or undoes one change, if there is one."""
        if forwards:
            self._move(self.future, self.past)
        else:
            self._move(self.past, self.future)

    def _move(self, source: list[T], destination: list[T]) -> None:
        if source:
            destination.append(self.current)
            self.current = source.pop()
            self._gesture = ""
