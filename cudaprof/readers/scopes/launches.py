"""Stores what the scopes of one process tell about its API calls and their work."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from cudaprof.readers.lookup import Columns, translate
from cudaprof.readers.scopes.arguments import OperatorArguments
from cudaprof.readers.scopes.backward import operator_name
from cudaprof.readers.scopes.nesting import ARGUMENTS, NONE, Scopes, mark_with_ancestors
from cudaprof.readers.scopes.stacks import ScopeStacks
from cudaprof.trace.arrays import Indices, pieces, stable_order
from cudaprof.trace.stacks import FrameKind
from cudaprof.trace.writer import BATCH_ROWS, ProcessWriter

_NO_CORRELATION = 0


class ScopedLaunches:
    """The API calls of one process, placed in its scopes.

    Give all calls to `stack_ids`, then all work to `operator_ids`, and then call `store_operator_calls`.
    """

    def __init__(self, scopes: Scopes, writer: ProcessWriter) -> None:
        self.scopes = scopes
        self.stacks = ScopeStacks(scopes, writer.stacks)
        self._writer = writer
        self._is_operator = scopes.of_kind(FrameKind.OPERATOR, FrameKind.BACKWARD)
        self._has_launched = np.zeros(len(scopes), bool)
        # The calls that lie in an operator: their correlation ids, and the innermost such operator.
        self._correlations = np.zeros(0, np.int64)
        self._operators: Indices = np.zeros(0, np.int32)
        self._is_sorted = True

    def stack_ids(self, calls: Columns) -> pa.Array:
        """Returns the `stack_id` of each call, and notes its operator."""
        starts = calls["start_ns"].fill_null(NONE).to_numpy()
        ends = np.maximum(starts, calls["end_ns"].fill_null(NONE).to_numpy())
        innermost = self.scopes.innermost(np.asarray(calls["thread"]), starts, ends)
        correlations = calls["correlation"].fill_null(_NO_CORRELATION).to_numpy()
        operators = self.scopes.nearest(innermost, self._is_operator)
        is_kept = (operators != NONE) & (correlations != _NO_CORRELATION)
        self._correlations = np.append(self._correlations, correlations[is_kept])
        self._operators = np.append(self._operators, operators[is_kept])
        self._is_sorted = False
        return self.stacks.ids_of(innermost)

    def operator_ids(self, correlations: pa.Array) -> pa.Array:
        """Returns the `operator_id` of work with these correlation ids, and notes that its operators have launched."""
        if not len(self._correlations):
            return pa.nulls(len(correlations), pa.int64())
        if not self._is_sorted:
            order = stable_order(self._correlations)
            self._correlations = self._correlations[order]
            self._operators = self._operators[order]
            self._is_sorted = True
        wanted = correlations.fill_null(_NO_CORRELATION).to_numpy()
        calls = np.minimum(np.searchsorted(self._correlations, wanted), len(self._correlations) - 1)
        operators = np.where(self._correlations[calls] == wanted, self._operators[calls], NONE)
        self._has_launched[operators[operators != NONE]] = True
        return self._name_ids(operators)

    def store_operator_calls(self, arguments_of: Callable[[int], OperatorArguments | None]) -> None:
        """Stores the operators that have launched work, and those around them, if their arguments are known.

        `arguments_of` looks up a number of the scopes' column `ARGUMENTS`.
        """
        if not self.scopes.has(ARGUMENTS):
            return
        operators = self._launching_and_around()
        numbers = self.scopes.take_column(ARGUMENTS)[operators]
        # Many operators share their arguments, so each distinct set of them is converted once.
        stored_by_number = {}
        for number in np.unique(numbers[numbers != NONE]).tolist():
            if arguments := arguments_of(number):
                stored_by_number[number] = arguments.stored()
        known_numbers = np.array(list(stored_by_number), numbers.dtype)
        texts = pa.Table.from_pylist(list(stored_by_number.values()))

        is_known = np.isin(numbers, known_numbers)
        operators = operators[is_known]
        text_rows = np.searchsorted(known_numbers, numbers[is_known])
        for piece in pieces(len(operators), BATCH_ROWS):
            self._store_operators(operators[piece], texts.take(text_rows[piece]))

    def _launching_and_around(self) -> Indices:
        """Returns the operators that have launched work, and all scopes around them, in their order."""
        launching = np.flatnonzero(self._has_launched).astype(np.int32)
        none_marked = np.zeros(len(self.scopes), bool)
        return np.sort(mark_with_ancestors(launching, self.scopes.parents, none_marked))

    def _store_operators(self, operators: Indices, arguments: pa.Table) -> None:
        columns = {
            "name_id": self._name_ids(operators),
            "thread": self.scopes.threads(operators),
            "start_ns": self.scopes.starts[operators],
            "end_ns": self.scopes.ends[operators],
        }
        for name in arguments.column_names:
            columns[name] = arguments[name].combine_chunks()
        self._writer.add("operator_calls", columns)

    def _name_ids(self, operators: Indices) -> pa.Array:
        def name_id(frame_number: int | None) -> int | None:
            if frame_number is None:
                return None
            return self._writer.name("operator", operator_name(self.scopes.frames[frame_number]))

        return translate(pa.array(self.scopes.frame_numbers[operators], mask=operators == NONE), name_id)
