"""Results that several views of one trace share."""

import threading
from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, Protocol, TypeVar, cast

Result = TypeVar("Result")
Analysis = TypeVar("Analysis", bound=Callable[..., Any])


class SharedResults:
    """Works each result out once, whichever threads ask for it."""

    def __init__(self) -> None:
        self._locks: dict[Hashable, threading.Lock] = {}
        self._results: dict[Hashable, Any] = {}

    def recall(self, key: Hashable, work_out: Callable[[], Result]) -> Result:
        """Returns the result for this key, and calls `work_out` if there is none yet.

        A thread that comes second waits for the first, and takes over if the first is cancelled.
        """
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._results:
                self._results[key] = work_out()
            return cast(Result, self._results[key])


class ResultStore:
    """Keeps results with a run's files, by name. This base keeps nothing, as suits a trace outside any project."""

    def read(self, name: str) -> bytes | None:
        """Returns what was written under this name, unless it is gone, damaged or made from other data."""
        return None

    def write(self, name: str, content: bytes) -> None:
        """Keeps the content if that is possible. A failure is no error, since the result can be made again."""


class _HasResults(Protocol):
    results: SharedResults


def remembered(analysis: Analysis) -> Analysis:
    """Keeps the result of `analysis(trace, *arguments, progress)` for as long as the trace lives."""

    @wraps(analysis)
    def recall(trace: _HasResults, *arguments: Any) -> Any:
        without_progress = arguments[:-1]
        return trace.results.recall((analysis, *without_progress), lambda: analysis(trace, *arguments))

    return cast(Analysis, recall)
