"""Finds the NCCL communicator of each kernel in a spool file, by the API call that launched it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.readers.spool.records import RecordKind, Records, SpoolFile


class Communicators:
    """Takes all API calls of one process, and then tells its kernels' communicators."""

    def __init__(self, file: SpoolFile) -> None:
        # Within each span, one thread launched only the collectives of one communicator.
        spans = file.all(RecordKind.COLLECTIVE)
        spans = spans[np.argsort(spans["start_ns"])]
        self._spans_by_thread = {thread: spans[spans["thread"] == thread] for thread in np.unique(spans["thread"])}
        # Two lists of equal shape: the correlation id and the communicator of each call within a span.
        self._correlations: list[pa.Array] = []
        self._communicators: list[pa.Array] = []

    def add_calls(self, calls: Records) -> None:
        """Notes the communicator of each call that began within a collective of its thread."""
        for thread, spans in self._spans_by_thread.items():
            of_thread = calls[(calls["thread"] == thread) & (calls["correlation"] != 0)]
            latest = np.searchsorted(spans["start_ns"], of_thread["start_ns"], "right") - 1
            is_inside = (latest >= 0) & (of_thread["start_ns"] <= spans["end_ns"][latest])
            self._correlations.append(pa.array(of_thread["correlation"][is_inside]))
            self._communicators.append(pa.array(spans["communicator"][latest[is_inside]]))

    def columns_of(self, kernels: Records) -> dict[str, pa.Array]:
        """Returns the column `communicator`, or no column if the process made no collective call."""
        if not self._correlations:
            return {}
        places = pc.index_in(pa.array(kernels["correlation"]), pa.concat_arrays(self._correlations))
        return {"communicator": pa.concat_arrays(self._communicators).take(places)}
