"""Links GPU work to the API call that launched it, once, while a process's tables are written."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

_KEPT = ("correlation", "start_ns", "end_ns", "thread")


class Launches:
    """Takes all calls of one process, and then links its work."""

    def __init__(self) -> None:
        self._parts: dict[str, list[NDArray[Any]]] = {key: [] for key in _KEPT}
        self._calls: dict[str, NDArray[Any]] = {}
        self._claimed = np.zeros(0, bool)

    def add(self, calls: pa.RecordBatch) -> None:
        assert not self._calls, "calls must be written before GPU work"
        calls = calls.select(_KEPT).drop_null()
        for key, parts in self._parts.items():
            values = calls[key].to_numpy()
            parts.append(values.copy() if key.endswith("_ns") else values.astype(np.uint32))

    def link(self, correlation: pa.Array) -> dict[str, pa.Array]:
        calls = self._calls or self._index()
        if not len(self._claimed):
            return {}
        wanted = correlation.fill_null(0).to_numpy().astype(np.uint32)
        at = np.minimum(np.searchsorted(calls["correlation"], wanted), len(self._claimed) - 1)
        found = (calls["correlation"][at] == wanted) & (wanted != 0)

        # One call can launch a whole graph. Only its first piece of work is charged with the call's time.
        unclaimed = np.flatnonzero(found & ~self._claimed[at])
        first = np.zeros(len(at), bool)
        first[unclaimed[np.unique(at[unclaimed], return_index=True)[1]]] = True
        self._claimed[at[first]] = True

        linked = {f"launch_{key}": calls[key][at] for key in _KEPT[1:]} | {"first_of_launch": first}
        return {key: pa.array(values, mask=~found) for key, values in linked.items()}

    def _index(self) -> dict[str, NDArray[Any]]:
        calls = {key: np.concatenate(self._parts.pop(key) or [np.zeros(0, np.uint32)]) for key in _KEPT}
        if np.any(calls["correlation"][1:] <= calls["correlation"][:-1]):
            # A runtime call shares its id with driver calls inside it; the outermost, which starts first, counts.
            order = np.lexsort((calls["start_ns"], calls["correlation"]))
            for key in _KEPT:
                calls[key] = calls[key][order]
        self._claimed = np.zeros(len(calls["correlation"]), bool)
        self._calls = calls
        return calls
