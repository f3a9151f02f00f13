"""Links GPU work to the API call that launched it, once, while a process's tables are written."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

_KEPT = ("correlation", "start_ns", "end_ns", "thread")


class Launches:
    """Takes all calls of one process, and then links its work."""

    def __init__(self) -> None:
        self._calls: dict[str, NDArray[Any]] = {
            key: np.zeros(0, np.int64 if key.endswith("_ns") else np.uint32) for key in _KEPT
        }
        self._claimed: NDArray[np.bool_] | None = None

    def add(self, calls: pa.RecordBatch) -> None:
        assert self._claimed is None, "calls must be written before GPU work"
        calls = calls.select(_KEPT).drop_null()
        for key, values in self._calls.items():
            filled = len(values)
            values.resize(filled + len(calls), refcheck=False)  # In place, so that millions are never held twice.
            values[filled:] = calls[key].to_numpy()

    def link(self, correlation: pa.Array) -> dict[str, pa.Array]:
        if self._claimed is None:
            self._claimed = self._index()
        calls = self._calls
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

    def _index(self) -> NDArray[np.bool_]:
        calls = self._calls
        if np.any(calls["correlation"][1:] <= calls["correlation"][:-1]):
            # A runtime call shares its id with driver calls inside it; the outermost, which starts first, counts.
            order = np.lexsort((calls["start_ns"], calls["correlation"]))
            for key in _KEPT:
                calls[key] = calls[key][order]
        return np.zeros(len(calls["correlation"]), bool)
