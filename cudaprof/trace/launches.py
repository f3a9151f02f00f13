"""Links events to the API call that launched them, once, while a process's tables are written."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cudaprof.trace.arrays import Integers, Mask, every, search_nearby
from cudaprof.trace.declaration import LAUNCH_END, LAUNCH_START, LAUNCH_THREAD, STACK
from cudaprof.trace.row_groups import repeated, spelled_out
from cudaprof.trace.schema import FIRST_OF_LAUNCH

_CALL_COLUMNS = {"correlation": np.uint32, "start_ns": np.int64, "end_ns": np.int64, "thread": np.uint32}
# Each field of a launched event, with the column of the call that fills it.
_LINKED_COLUMNS = {LAUNCH_START.name: "start_ns", LAUNCH_END.name: "end_ns", LAUNCH_THREAD.name: "thread"}
_NO_CORRELATION = 0
_NO_STACK = 0


class Launches:
    """Takes all API calls of one process, and then finds each event's call by the correlation id that they share."""

    def __init__(self) -> None:
        # An array for each of `_CALL_COLUMNS`, with an entry for each call. Stacks join them if any call has one.
        self._calls: dict[str, NDArray[Any]] = {name: np.zeros(0, kind) for name, kind in _CALL_COLUMNS.items()}
        # For each call, whether some work has been charged with its time. None until linking begins.
        self._is_charged: Mask | None = None

    def add(self, calls: Mapping[str, pa.Array]) -> None:
        assert self._is_charged is None, "calls must be written before what they launch"
        if not calls.keys() >= _CALL_COLUMNS.keys():
            return
        columns = {name: calls[name] for name in _CALL_COLUMNS}
        if STACK.name in calls:
            columns[STACK.name] = spelled_out(calls[STACK.name]).cast(pa.int64()).fill_null(_NO_STACK)
            if STACK.name not in self._calls:
                self._calls[STACK.name] = np.full(len(self._calls["correlation"]), _NO_STACK, np.int64)
        whole_calls = pa.record_batch(columns).drop_null()
        if not len(whole_calls):
            return
        for name, values in self._calls.items():
            filled = len(values)
            # In place, so that millions are never held twice.
            values.resize(filled + len(whole_calls), refcheck=False)
            values[filled:] = whole_calls[name].to_numpy() if name in columns else _NO_STACK

    def link(self, correlations: pa.Array, is_work: bool) -> dict[str, pa.Array]:
        """Returns the launch fields of events with these correlations. The fields are null where no call matches.

        GPU work, which `is_work` marks, also gets `FIRST_OF_LAUNCH` and the call's stack.
        """
        is_charged = self._begin_linking()
        if not len(is_charged):
            return {}
        # The work of a graph's launch comes in a *run* of events with one correlation, which is looked up once.
        wanted = _numbers(correlations)
        run_starts = np.flatnonzero(np.append(True, wanted[1:] != wanted[:-1]))
        calls, has_call = self._find(wanted[run_starts])
        nulls = None if has_call.all() else ~has_call  # Arrow is slow to convert a mask.
        linked = {field: pa.array(self._calls[column][calls], mask=nulls) for field, column in _LINKED_COLUMNS.items()}
        if is_work:
            linked |= self._stacks(calls, has_call)

        run_lengths = np.diff(run_starts, append=len(wanted))
        if len(run_starts) < len(wanted):
            run_of_event = pa.array(np.repeat(every(len(run_starts)), run_lengths))
            linked = {field: repeated(values, run_of_event) for field, values in linked.items()}
        if is_work:
            is_first = np.zeros(len(wanted), bool)
            is_first[run_starts] = _charge_first(calls, has_call, is_charged)
            lacks_call = None if nulls is None else np.repeat(nulls, run_lengths)
            linked[FIRST_OF_LAUNCH.name] = pa.array(is_first, mask=lacks_call)
        return linked

    def callers(self, correlations: pa.Array) -> dict[str, pa.Array]:
        """Returns the thread of the calls with these correlations and, if any call has one, their stack."""
        if not len(self._begin_linking()):
            return {}
        calls, has_call = self._find(_numbers(correlations))
        return {"thread": pa.array(self._calls["thread"][calls], mask=~has_call)} | self._stacks(calls, has_call)

    def _begin_linking(self) -> Mask:
        """Sorts the calls, unless that was done before. Returns `_is_charged`."""
        if self._is_charged is None:
            self._sort_calls()
            self._is_charged = np.zeros(len(self._calls["correlation"]), bool)
        return self._is_charged

    def _find(self, wanted: Integers) -> tuple[Integers, Mask]:
        """Returns the index of each correlation's call, and whether it has one. If not, the index means nothing."""
        known = self._calls["correlation"]
        calls = np.minimum(search_nearby(known, wanted), len(known) - 1)
        return calls, (known[calls] == wanted) & (wanted != _NO_CORRELATION)

    def _stacks(self, calls: Integers, has_call: Mask) -> dict[str, pa.Array]:
        if STACK.name not in self._calls:
            return {}
        stack_ids = self._calls[STACK.name][calls]
        return {STACK.name: pa.array(stack_ids, mask=~has_call | (stack_ids == _NO_STACK))}

    def _sort_calls(self) -> None:
        correlations = self._calls["correlation"]
        if np.any(correlations[1:] <= correlations[:-1]):
            # A runtime call shares its id with driver calls inside it. The outermost, which starts first, counts.
            order = np.lexsort((self._calls["start_ns"], correlations))
            for name, values in self._calls.items():
                self._calls[name] = values[order]


def _numbers(correlations: pa.Array) -> Integers:
    return np.asarray(correlations.fill_null(_NO_CORRELATION)).astype(np.uint32)


def _charge_first(calls: Integers, has_call: Mask, is_charged: Mask) -> Mask:
    """Tells which pieces of work are the first of their call, and notes those calls in `is_charged`.

    One call can launch a whole graph, and only its first piece of work is charged with the call's time.
    """
    candidates = np.flatnonzero(has_call & ~is_charged[calls])
    _, firsts = np.unique(calls[candidates], return_index=True)
    is_first = np.zeros(len(calls), bool)
    is_first[candidates[firsts]] = True
    is_charged[calls[is_first]] = True
    return is_first
