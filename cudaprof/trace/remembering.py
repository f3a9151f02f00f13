"""Results that several views of one trace share."""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, Protocol, TypeVar, cast
from weakref import WeakValueDictionary

from cudaprof.system.progress import Progress

Result = TypeVar("Result")
Analysis = TypeVar("Analysis", bound=Callable[..., Any])
_CANCEL_CHECK_S = 0.05


class SharedResults:
    """Works each result out once, whichever threads ask for it.

    *Bulk* is a result with an entry for every call. It is kept until the results of another trace need the room, and
    after that only while something else uses it.
    """

    def __init__(self) -> None:
        self._locks: dict[Hashable, threading.Lock] = {}
        self._results: dict[Hashable, Any] = {}
        self._bulk: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()
        self._kept_bulk: dict[Hashable, Any] = {}

    def recall(self, key: Hashable, work_out: Callable[[], Result]) -> Result:
        """Returns the result for this key, and calls `work_out` if there is none yet.

        A thread that comes second waits for the first, and takes over if the first is cancelled.
        """
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._results:
                self._results[key] = work_out()
            return cast(Result, self._results[key])

    def has(self, key: Hashable) -> bool:
        """Tells whether `recall` would return at once."""
        return key in self._results

    def recall_bulk(self, key: Hashable, work_out: Callable[[], Result]) -> Result:
        """Does what `recall` does, for bulk. A result of None is not kept."""
        with self._locks.setdefault(key, threading.Lock()):
            result = self._bulk.get(key)
            if result is None:
                result = work_out()
            if result is not None:
                self._bulk[key] = self._kept_bulk[key] = result
                _holders_of_bulk[id(self)] = self
            return result

    def make_room(self) -> None:
        """Lets go of the bulk of all other traces."""
        let_go_of_bulk(but_for=self)


_holders_of_bulk: WeakValueDictionary[int, SharedResults] = WeakValueDictionary()
_turn = threading.RLock()


def let_go_of_bulk(but_for: SharedResults | None = None) -> None:
    """Frees the bulk of every trace, as far as nothing else uses it."""
    for reference in _holders_of_bulk.valuerefs():
        holder = reference()
        if holder and holder is not but_for:
            holder._kept_bulk = {}


@contextmanager
def taking_turns(progress: Progress) -> Iterator[None]:
    """Lets one thread in at a time, so that two analyses with much bulk do not add up. Waiting can be cancelled."""
    while not _turn.acquire(timeout=_CANCEL_CHECK_S):
        progress.check()
    try:
        yield
    finally:
        _turn.release()


class ResultStore:
    """Keeps results with a run's files, by name. This base keeps nothing, as suits a trace outside any project."""

    def read(self, name: str) -> bytes | None:
        """Returns what was written under this name, unless it is gone, damaged or made from other data."""
        return None

    def write(self, name: str, content: bytes) -> None:
        """Keeps the content if that is possible. A failure is no error, since the result can be made again."""


class _HasResults(Protocol):
    results: SharedResults

    @property
    def small_results(self) -> SharedResults: ...


def remembered(analysis: Analysis) -> Analysis:
    """Keeps the result of `analysis(trace, *arguments, progress)` for as long as the trace lives."""
    return _recalled_with(SharedResults.recall, analysis)


def remembered_as_small(analysis: Analysis) -> Analysis:
    """Does what `remembered` does, for a small result. The whole run's is still there once a filter is cleared."""

    @wraps(analysis)
    def recalled(trace: _HasResults, *arguments: Any) -> Any:
        without_progress = arguments[:-1]
        return trace.small_results.recall((analysis, *without_progress), lambda: analysis(trace, *arguments))

    return cast(Analysis, recalled)


def remembered_as_bulk(analysis: Analysis) -> Analysis:
    """Does what `remembered` does, for a result that `SharedResults` may let go of to make room."""
    return _recalled_with(SharedResults.recall_bulk, analysis)


def _recalled_with(recall: Callable[[SharedResults, Hashable, Callable[[], Any]], Any], analysis: Analysis) -> Analysis:
    @wraps(analysis)
    def recalled(trace: _HasResults, *arguments: Any) -> Any:
        without_progress = arguments[:-1]
        return recall(trace.results, (analysis, *without_progress), lambda: analysis(trace, *arguments))

    return cast(Analysis, recalled)
