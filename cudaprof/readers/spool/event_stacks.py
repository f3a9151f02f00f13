"""Finds the stack of each call in a spool, and of each kernel, copy and memset of a graph.

Other GPU work gets the stack of its launch call from the writer.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.readers.lookup import Columns
from cudaprof.readers.spool.nodes import NO_STACK, NodeStacks
from cudaprof.readers.spool.records import RecordKind, Records, SpoolFile
from cudaprof.trace.arrays import Integers, Mask
from cudaprof.trace.stacks import Site

_HALF_BITS = 32
_LOW_HALF = (1 << _HALF_BITS) - 1
_LAST_CORRELATION = np.iinfo(np.uint32).max


def _paired(high: Integers, low: Integers) -> Records:
    """Packs pairs of 32-bit numbers into single numbers, which sort by the first of the pair."""
    pairs: Records = high.astype(np.uint64) << np.uint64(_HALF_BITS) | low.astype(np.uint64)
    return pairs


def _transfer_keys(records: Records) -> Records:
    """Names each transfer of a graph by its launch, and by the low half of its start."""
    return _paired(records["correlation"], records["start_ns"].astype(np.uint32))


class CallStacks:
    """The stack of each correlation id, in 8 bytes a call."""

    def __init__(self, spool: SpoolFile, stacks: NodeStacks) -> None:
        self._stacks = stacks
        # Sorted pairs of a correlation and its stack's place. The first is 0, so that each search lands on one.
        self._pairs = np.zeros(1 + spool.count(RecordKind.CALL_STACK), np.uint64)
        filled = 1
        for records in spool.batches(RecordKind.CALL_STACK):
            pairs = _paired(records["correlation"], stacks.places(records["stack"]))
            self._pairs[filled : filled + len(pairs)] = pairs
            filled += len(pairs)
        self._pairs.sort()

    def places(self, correlations: Integers) -> Integers:
        """Returns the place of each correlation's stack, or `NO_STACK`."""
        greatest = _paired(correlations, np.array(_LOW_HALF))
        pairs = self._pairs[np.searchsorted(self._pairs, greatest, "right") - 1]
        is_known = (pairs >> np.uint64(_HALF_BITS) == correlations) & (correlations != 0)
        return np.where(is_known, pairs.astype(np.uint32), NO_STACK)

    def columns_of(self, calls: Records) -> Columns:
        """Returns the column `stack_id`, or no column if no call of the process has a stack."""
        if not self._pairs[-1]:
            return {}
        return {"stack_id": self._stacks.ids(self.places(calls["correlation"]))}


class CapturedStacks:
    """Tells where the nodes of graphs were captured. It must be given each kind of work in the spool's order."""

    def __init__(self, spool: SpoolFile, stacks: NodeStacks, call_stacks: CallStacks) -> None:
        self._stacks = stacks
        self._call_stacks = call_stacks
        of_shapes = spool.all(RecordKind.SHAPE_STACK)
        self._shapes = pa.array(of_shapes["shape"])
        self._places_of_shapes = pa.array(stacks.places(of_shapes["stack"]))

        of_transfers = spool.all(RecordKind.TRANSFER_STACK)
        keys = _transfer_keys(of_transfers)
        places = stacks.places(of_transfers["stack"])
        order = np.lexsort((places, keys))
        self._transfer_keys = keys[order]
        self._places_of_transfers = places[order]
        # For each pair of a graph and a captured stack, whether that stack counts.
        self._counts: dict[int, bool] = {}

    def columns_of_kernels(self, kernels: Records, graphs: pa.Array) -> Columns:
        """Returns the column `stack_id`, which is null where the launch's stack counts, or no column."""
        if not len(self._shapes):
            return {}
        rows = pc.index_in(pa.array(kernels["shape"]), self._shapes)
        places = self._places_of_shapes.take(rows).fill_null(NO_STACK).to_numpy()
        return self._columns(places, graphs.fill_null(0).to_numpy(), kernels["correlation"])

    def columns_of_transfers(self, transfers: Records) -> Columns:
        """Returns the same for copies or memsets."""
        if not len(self._transfer_keys):
            return {}
        keys = _transfer_keys(transfers)
        firsts = np.searchsorted(self._transfer_keys, keys, "left")
        lasts = np.searchsorted(self._transfer_keys, keys, "right") - 1
        places = self._places_of_transfers[lasts]
        # Nodes of one launch that begin together, or whose times are lost, cannot be told apart.
        is_clear = (firsts <= lasts) & (self._places_of_transfers[np.minimum(firsts, lasts)] == places)
        places = np.where(is_clear, places, NO_STACK)
        return self._columns(places, transfers["graph"], transfers["correlation"])

    def _columns(self, places: Integers, graphs: Integers, correlations: Integers) -> Columns:
        counts = self._which_count(_paired(graphs, places), correlations)
        return {"stack_id": self._stacks.ids(np.where(counts, places, NO_STACK))}

    def _which_count(self, pairs: Records, correlations: Integers) -> Mask:
        """Tells for each piece of work whether its captured stack counts. Its first launch settles that."""
        encoded = pa.array(pairs).dictionary_encode()
        distinct = encoded.dictionary.to_pylist()
        rows = encoded.indices.to_numpy()
        first_correlations = np.full(len(distinct), _LAST_CORRELATION, np.uint32)
        np.minimum.at(first_correlations, rows, correlations)
        for pair, first_launch in zip(distinct, self._call_stacks.places(first_correlations).tolist(), strict=True):
            if pair not in self._counts:
                self._counts[pair] = self._says_more(pair & _LOW_HALF, first_launch)
        counts: Mask = np.array([self._counts[pair] for pair in distinct], bool)[rows]
        return counts

    def _says_more(self, captured_place: int, first_launch_place: int) -> bool:
        """Says whether a node's own stack tells more than those of its launches.

        A library such as JAX builds a graph and launches it within one call of the user's. It then launches
        that graph for calls from other lines too, which the captured stack would blame on the first.
        """
        captured = self._stacks.site(captured_place)
        if captured.user_function is None:
            return captured.operator is not None
        return _user_line(captured) != _user_line(self._stacks.site(first_launch_place))


def _user_line(site: Site) -> tuple[str | None, str | None, int | None]:
    return site.user_function, site.user_file, site.user_line
