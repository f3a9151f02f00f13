"""Links events to the API call that launched them, once, while a process's tables are written."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cudaprof.trace.arrays import Integers, Mask
from cudaprof.trace.declaration import LAUNCH_END, LAUNCH_START, LAUNCH_THREAD, STACK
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

    def add(self, calls: pa.RecordBatch) -> None:
        assert self._is_charged is None, "calls must be written before what they launch"
        columns = {name: calls[name] for name in _CALL_COLUMNS}
        if STACK.name in calls.schema.names:
            columns[STACK.name] = calls[STACK.name].fill_null(_NO_STACK)
            self._calls.setdefault(STACK.name, np.full(len(self._calls["correlation"]), _NO_STACK, np.int64))
        calls = pa.record_batch(columns).drop_null()
        for name, values in self._calls.items():
            filled = len(values)
            # In place, so that millions are never held twice.
            values.resize(filled + len(calls), refcheck=False)
            values[filled:] = calls[name].to_numpy()

    def link(self, correlations: pa.Array, is_work: bool) -> dict[str, pa.Array]:
        """Returns the launch fields of events with these correlations. The fields are null where no call matches.

        GPU work, which `is_work` marks, also gets `FIRST_OF_LAUNCH` and the call's stack.
        """
        is_charged = self._begin_linking()
        if not len(is_charged):
            return {}
        calls, has_call = self._find(correlations)
        linked = {field: self._calls[column][calls] for field, column in _LINKED_COLUMNS.items()}
        if is_work:
            linked[FIRST_OF_LAUNCH.name] = _charge_first(calls, has_call, is_charged)
        nulls = None if has_call.all() else ~has_call  # Arrow is slow to convert a mask.
        arrays = {field: pa.array(values, mask=nulls) for field, values in linked.items()}
        if is_work:
            arrays |= self._stacks(calls, has_call)
        return arrays

    def callers(self, correlations: pa.Array) -> dict[str, pa.Array]:
        """Returns the thread of the calls with these correlations and, if any call has one, their stack."""
        if not len(self._begin_linking()):
            return {}
        calls, has_call = self._find(correlations)
        return {"thread": pa.array(self._calls["thread"][calls], mask=~has_call)} | self._stacks(calls, has_call)

    def _begin_linking(self) -> Mask:
        """Sorts the calls, unless that was done before. Returns `_is_charged`."""
        if self._is_charged is None:
            self._sort_calls()
            self._is_charged = np.zeros(len(self._calls["correlation"]), bool)
        return self._is_charged

    def _find(self, correlations: pa.Array) -> tuple[Integers, Mask]:
        """Returns the index of each event's call, and whether it has one. If not, the index means nothing."""
        known = self._calls["correlation"]
        wanted = correlations.fill_null(_NO_CORRELATION).to_numpy().astype(np.uint32)
        calls = np.minimum(np.searchsorted(known, wanted), len(known) - 1)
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
