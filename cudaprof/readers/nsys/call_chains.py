"""The native stacks of CUDA calls, which `nsys profile --cudabacktrace` records. They have functions, but no lines."""

import re
from pathlib import PureWindowsPath

import numpy as np
import pyarrow as pa

from cudaprof.readers.input.sqlite_file import ALL_ROWS, SqliteFile, Strings
from cudaprof.readers.lookup import translate
from cudaprof.symbols.binutils import Place
from cudaprof.symbols.owners import function_name, is_platform, is_recorder, native_owner
from cudaprof.trace.arrays import Integers, distinct, groups
from cudaprof.trace.names import base_name
from cudaprof.trace.ownership import Owner
from cudaprof.trace.stacks import Frame, FrameKind, StackWriter

CHAIN_TABLE = "CUDA_CALLCHAINS"
# This maps our columns to the file's. A depth counts from the innermost frame.
_LINK = {"chain": "id", "depth": "stackDepth", "symbol": "symbol", "binary": "module"}
_HALF_BITS = 32
_LOW_HALF = (1 << _HALF_BITS) - 1
_ROOT = 0
# Nsight Systems' own libraries, and its notes such as [Max depth], are no frames of the program.
_NO_FRAME = re.compile(r"ToolsInjection[^/]*$|^\[")
_WINDOWS_PLATFORM = re.compile(r"(?i)\\windows\\|\\(cu(dart|blas|dnn|fft|pti)|torch|c10|python)[^\\]*\.(dll|exe)$")
# An address that has no name is written in its place.
_UNRESOLVED = re.compile(r"0x[0-9a-fA-F]+|")
# Functions that headers bring into the program's binary. Their names are demangled, and may follow a return type.
_PLATFORM_FUNCTION = re.compile(r"([^(]* )?((std|__gnu_cxx|thrust|cub|cuda|cudart)::|cuda[A-Z])[^ (]*\(")
_TEMPLATE_ARGUMENTS = re.compile(r"<[^<>]*>")


class CallChains:
    """All chains of a file, as one tree. Each *node* of it is a distinct stack, and the root is the empty one.

    A *link* is one frame of one chain. Its *function* is the ids of its symbol and its binary, packed into one number.
    """

    def __init__(self, file: SqliteFile, string: Strings, links: pa.Table) -> None:
        self._string = string
        short_names = file.values("CUPTI_ACTIVITY_KIND_KERNEL", "shortName", f"{ALL_ROWS} GROUP BY shortName")
        self._kernel_names = set(map(string, short_names))
        # For each node, its parent and its function.
        self._parents = [_ROOT]
        self._functions = [0]
        self._frame_of_function: dict[int, Frame | None] = {}
        # For the writer of each process, the `stack_id` of each node that it has been given.
        self._stack_ids: dict[StackWriter, dict[int, int | None]] = {}
        # The ids of all chains in rising order, and the node at which each ends.
        self._chains = distinct(links["chain"].to_numpy())
        self._node_of_chain = np.full(len(self._chains), _ROOT)
        self._grow_tree(links)

    @classmethod
    def of(cls, file: SqliteFile, string: Strings) -> "CallChains | None":
        """Reads a file's chains, and returns None if it has none."""
        batches = [batch.drop_null() for batch in file.batches(CHAIN_TABLE, _LINK)]
        if not any(batches):
            return None
        return cls(file, string, pa.Table.from_batches(batches))

    def stack_ids(self, chains: pa.Array, writer: StackWriter) -> pa.Array:
        """Returns the `stack_id` of each of these chains in one process, and null for a call without a chain."""
        wanted = chains.fill_null(-1).to_numpy()
        found = np.minimum(np.searchsorted(self._chains, wanted), len(self._chains) - 1)
        nodes = np.where(self._chains[found] == wanted, self._node_of_chain[found], _ROOT)
        return translate(nodes, lambda node: self._stack_id(node, writer))

    def _grow_tree(self, links: pa.Table) -> None:
        """Leads all chains down the tree together, a frame at a time, from the outermost."""
        chain_of_link = np.searchsorted(self._chains, links["chain"].to_numpy())
        function_of_link = links["symbol"].to_numpy() << _HALF_BITS | links["binary"].to_numpy()
        for _depth, level in groups(-links["depth"].to_numpy()):
            chains = chain_of_link[level]
            self._node_of_chain[chains] = self._add_nodes(self._node_of_chain[chains], function_of_link[level])

    def _add_nodes(self, parents: Integers, functions: Integers) -> Integers:
        """Adds a node for each distinct pair of a parent and a function, and returns the node of each pair."""
        _, function_numbers = np.unique(functions, return_inverse=True)  # These are small enough to be packed.
        pairs = parents << _HALF_BITS | function_numbers
        _, firsts, pair_numbers = np.unique(pairs, return_index=True, return_inverse=True)
        nodes = len(self._parents) + pair_numbers
        self._parents += parents[firsts].tolist()
        self._functions += functions[firsts].tolist()
        return nodes

    def _stack_id(self, node: int, writer: StackWriter) -> int | None:
        """Climbs to the nearest node that the writer has, and gives it the frames from there down to this node."""
        known = self._stack_ids.setdefault(writer, {_ROOT: None})
        unknown = []
        while node not in known:
            unknown.append(node)
            node = self._parents[node]
        stack_id = known[node]
        for inner in reversed(unknown):
            function = self._functions[inner]
            if function not in self._frame_of_function:
                self._frame_of_function[function] = self._frame(function)
            if frame := self._frame_of_function[function]:
                stack_id = writer.below(stack_id, frame)
            known[inner] = stack_id
        return stack_id

    def _frame(self, function: int) -> Frame | None:
        symbol = self._string(function >> _HALF_BITS) or ""
        binary = self._string(function & _LOW_HALF) or ""
        if not binary or _NO_FRAME.search(binary) or is_recorder(binary):
            return None
        if _UNRESOLVED.fullmatch(symbol):
            return Frame(FrameKind.NATIVE, PureWindowsPath(binary).name, detail=binary)
        return Frame(FrameKind.NATIVE, function_name(symbol), owner=self._owner(symbol, binary), detail=binary)

    def _owner(self, symbol: str, binary: str) -> Owner:
        if is_platform(binary) or _WINDOWS_PLATFORM.search(binary):
            return Owner.PLATFORM
        if _PLATFORM_FUNCTION.match(_without_template_arguments(symbol)):
            return Owner.PLATFORM
        # nvcc writes a function on the host for each kernel, with the kernel's name. Its caller is the user's.
        if base_name(function_name(symbol)) in self._kernel_names:
            return Owner.PLATFORM
        return native_owner(Place(symbol))


def _without_template_arguments(name: str) -> str:
    removed = 1
    while removed:
        name, removed = _TEMPLATE_ARGUMENTS.subn("", name)
    return name
