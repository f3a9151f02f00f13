"""Finds the stack of each call in a spool, and of each kernel, copy and memset of a graph.

A *correlation* is CUPTI's id of a call, and of the GPU work that it launched. Work usually gets the stack of that call,
which the writer sees to. But one call launches all the work of a graph, so the collector also notes where each piece
was *captured* into the graph. nodes.py explains *stack numbers*.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.readers.lookup import Columns
from cudaprof.readers.spool.nodes import NO_STACK, NodeStacks
from cudaprof.readers.spool.records import RecordKind, Records, SpoolFile
from cudaprof.trace.arrays import Integers, Mask, search_nearby
from cudaprof.trace.row_groups import repeated
from cudaprof.trace.stacks import Site

_HALF_BITS = 32
_LARGEST_HALF = (1 << _HALF_BITS) - 1
_NO_CORRELATION = 0


def _paired(high: Integers, low: Integers) -> Records:
    """Packs pairs of 32-bit numbers into single numbers, which sort by the first of the pair."""
    pairs: Records = high.astype(np.uint64) << np.uint64(_HALF_BITS) | low.astype(np.uint64)
    return pairs


def _high_half(pairs: Records) -> Integers:
    return np.asarray(pairs >> np.uint64(_HALF_BITS))


def _low_half(numbers: Records) -> Integers:
    return np.asarray(numbers.astype(np.uint32))


def _transfer_keys(records: Records) -> Records:
    """Names each transfer of a graph by its launch, and by the low half of its start."""
    return _paired(records["correlation"], _low_half(records["start_ns"]))


class CallStacks:
    """The stack of each correlation, in 8 bytes a call."""

    def __init__(self, spool: SpoolFile, stacks: NodeStacks) -> None:
        self._stacks = stacks
        # Sorted pairs of a correlation and its stack number. The first is 0, so that each search lands on one.
        self._pairs = np.zeros(1 + spool.count(RecordKind.CALL_STACK), np.uint64)
        filled = 1
        for pairs in spool.converted(RecordKind.CALL_STACK, self._pairs_of):
            self._pairs[filled : filled + len(pairs)] = pairs
            filled += len(pairs)
        self._pairs.sort(kind="stable")  # Quickest on what is nearly sorted.

    def _pairs_of(self, records: Records) -> Records:
        return _paired(records["correlation"], self._stacks.numbers(records["stack"]))

    def numbers(self, correlations: Integers) -> Integers:
        """Returns the stack number of each correlation, or `NO_STACK`."""
        # A correlation's pair is the last one below this bound, which no stack number reaches.
        upper_bounds = _paired(correlations, np.array(_LARGEST_HALF))
        pairs = self._pairs[search_nearby(self._pairs, upper_bounds) - 1]
        is_known = (_high_half(pairs) == correlations) & (correlations != _NO_CORRELATION)
        return np.where(is_known, _low_half(pairs), NO_STACK)

    def columns_of(self, calls: Records) -> Columns:
        """Returns the column `stack_id`, or no column if no call of the process has a stack."""
        largest_pair = self._pairs[-1]
        if largest_pair == 0:
            return {}
        return {"stack_id": self._stacks.ids(self.numbers(calls["correlation"]))}


class CapturedStacks:
    """Tells where the work of graphs was captured. It must be given each kind of work in the spool's order.

    The column `stack_id` that it returns is null where the work is to get the stack of its launch call.
    """

    def __init__(self, spool: SpoolFile, stacks: NodeStacks, call_stacks: CallStacks) -> None:
        self._stacks = stacks
        self._call_stacks = call_stacks
        # Kernels that agree in all but their times, and were captured with one stack, share a *shape*.
        shape_stacks = spool.all(RecordKind.SHAPE_STACK)
        self._shapes = pa.array(shape_stacks["shape"])
        self._numbers_of_shapes = pa.array(stacks.numbers(shape_stacks["stack"]))

        transfer_stacks = spool.all(RecordKind.TRANSFER_STACK)
        keys = _transfer_keys(transfer_stacks)
        numbers = stacks.numbers(transfer_stacks["stack"])
        order = np.lexsort((numbers, keys))  # By key, and then by stack number.
        self._transfer_keys = keys[order]
        self._numbers_of_transfers = numbers[order]
        # For each pair of a graph and a stack number: whether that stack is preferred to those of the launches.
        self._is_preferred: dict[int, bool] = {}

    def columns_of_kernels(self, kernels: Records, shapes: pa.DictionaryArray, graphs: pa.Array) -> Columns:
        """Returns the column `stack_id`, or no column if the process captured no kernel.

        `shapes` are those of the kernels, and `graphs` has an entry for each distinct one.
        """
        if not len(self._shapes):
            return {}
        rows = pc.index_in(shapes.dictionary, self._shapes)
        numbers = self._numbers_of_shapes.take(rows).fill_null(NO_STACK).to_numpy()
        first_correlations = np.full(len(numbers), _LARGEST_HALF, np.uint32)
        np.minimum.at(first_correlations, shapes.indices.to_numpy(), kernels["correlation"].copy())
        columns = self._columns(numbers, graphs.fill_null(0).to_numpy(), first_correlations)
        return {key: repeated(values, shapes.indices) for key, values in columns.items()}

    def columns_of_transfers(self, transfers: Records) -> Columns:
        """Returns the column `stack_id` for copies or memsets, or no column if the process captured neither."""
        if not len(self._transfer_keys):
            return {}
        keys = _transfer_keys(transfers)
        first_rows = np.searchsorted(self._transfer_keys, keys, "left")
        last_rows = np.searchsorted(self._transfer_keys, keys, "right") - 1
        is_found = first_rows <= last_rows
        # Transfers of one launch that begin together, or whose times are lost, share a key. They get a stack only if
        # all have the same one.
        lowest_numbers = self._numbers_of_transfers.take(first_rows, mode="clip")
        highest_numbers = self._numbers_of_transfers.take(last_rows, mode="clip")
        numbers = np.where(is_found & (lowest_numbers == highest_numbers), highest_numbers, NO_STACK)
        return self._columns(numbers, transfers["graph"], transfers["correlation"])

    def _columns(self, numbers: Integers, graphs: Integers, correlations: Integers) -> Columns:
        is_preferred = self._which_are_preferred(numbers, graphs, correlations)
        return {"stack_id": self._stacks.ids(np.where(is_preferred, numbers, NO_STACK))}

    def _which_are_preferred(self, numbers: Integers, graphs: Integers, correlations: Integers) -> Mask:
        """Tells for each piece of work whether its captured stack is preferred to the stack of its launch.

        That is settled once for each pair of a graph and a captured stack, by the pair's first launch.
        """
        encoded = pa.array(_paired(graphs, numbers)).dictionary_encode()
        distinct_pairs = encoded.dictionary.to_pylist()
        pair_of_work = encoded.indices.to_numpy()
        first_correlations = np.full(len(distinct_pairs), _LARGEST_HALF, np.uint32)
        np.minimum.at(first_correlations, pair_of_work, correlations)
        launch_numbers = self._call_stacks.numbers(first_correlations).tolist()

        for pair, launch_number in zip(distinct_pairs, launch_numbers, strict=True):
            if pair not in self._is_preferred:
                captured_number = pair & _LARGEST_HALF
                self._is_preferred[pair] = _says_more(
                    self._stacks.site(captured_number), self._stacks.site(launch_number)
                )
        answers = np.array([self._is_preferred[pair] for pair in distinct_pairs], bool)
        return np.asarray(answers[pair_of_work])


def _says_more(captured: Site, first_launch: Site) -> bool:
    """Says whether the place where work was captured tells more than the places where it is launched.

    A library such as JAX builds a graph and launches it within one call of the user's. It then launches
    that graph for calls from other lines too, which the captured stack would blame on the first.
    """
    if captured.user_function is None:
        return captured.operator is not None
    return _user_line(captured) != _user_line(first_launch)


def _user_line(site: Site) -> tuple[str | None, str | None, int | None]:
    return site.user_function, site.user_file, site.user_line
