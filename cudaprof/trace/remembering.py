"""Results that several views of one trace share."""

import threading
from collections.abc import Callable, Hashable
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

if TYPE_CHECKING:
    from cudaprof.trace.trace import Trace

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


class SharedResults:
    def __init__(self) -> None:
        self._locks: dict[Hashable, threading.Lock] = {}
        self._results: dict[Hashable, Any] = {}

    def recall(self, key: Hashable, work_out: Callable[[], T]) -> T:
        """A thread that comes second waits for the first, and takes over if that one is cancelled."""
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._results:
                self._results[key] = work_out()
            return cast(T, self._results[key])


def remembered(function: F) -> F:
    """For `function(trace, *arguments, progress)`. Its result lives as long as the trace."""

    @wraps(function)
    def recall(trace: "Trace", *arguments: Any) -> Any:
        return trace.results.recall((function, *arguments[:-1]), lambda: function(trace, *arguments))

    return cast(F, recall)
