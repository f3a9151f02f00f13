"""Reads the NVTX ranges that PyTorch's `emit_nvtx` opens, whose texts hold more than a name.

    aten::addmm, seq = 12, op_id = 345, sizes = [[64], [8, 32], [32, 64], [], []], input_op_ids = [(0,0), (340,0)]

It adds an `op_id` to the program's own `record_function` ranges too. Those are not operators.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.readers.lookup import Columns, translate
from cudaprof.readers.scopes.arguments import OperatorArguments
from cudaprof.readers.scopes.backward import EVALUATION, operator_frame
from cudaprof.readers.scopes.nesting import ARGUMENTS, FORWARD_THREAD, FRAME, SEQUENCE, Scopes
from cudaprof.trace.arrays import Integers, Mask
from cudaprof.trace.schema import RANGE_STYLES
from cudaprof.trace.writer import ProcessWriter, choices

# Old versions write no spaces around the equals sign, and `stashed` in the ranges of autograd's nodes.
_PARTS = (
    r"(?s)^(?P<name>.*?)"
    r"(?:, (?P<stashed>stashed )?seq ?= ?(?P<sequence>\d{1,18}))?"
    r"(?:, op_id = (?P<id>\d+))?"
    r"(?:, sizes = (?P<sizes>\[(?:\[[-\d, ]*\](?:, )?)*\]))?"
    r"(?:, input_op_ids = .*)?$"
)
_MAY_BE_EMITTED = r"^aten::|, (op_id|sizes|seq|stashed seq) ?="
_NAME_OF_PYTORCH = rf"^(aten::|torch::autograd::|{EVALUATION})"
_NAME_OF_NODE = r"^\w+Backward\d*$"
# Operators without a sequence number are told from the program's own ranges by these names.
_NAME_OF_OPERATOR = r"^([a-z_][\w.]*(::[\w.]+)+|triton_\w+|detach_?|record_param_comms)$"
_TENSOR_WITH_SIZES = r"\d"
_ANY_TEXT = r"."


@dataclass(frozen=True, eq=False)
class RangeTexts:
    """What the texts of ranges say. Each array has an entry for each range. Texts are bytes."""

    # The texts, without what PyTorch has added to them.
    names: pa.Array
    # Indices into `RANGE_STYLES`, by which operators are told from other ranges.
    styles: Integers
    # The columns `SEQUENCE` and `FORWARD_THREAD` of scopes, and `sizes`.
    details: Columns

    @property
    def is_operator(self) -> pa.Array:
        return pa.array(self.styles == RANGE_STYLES.index("operator"))

    def stored(self, writer: ProcessWriter) -> Columns:
        """Returns the columns `name_id` and `style` of the table `ranges`."""
        no_name = pa.scalar(None, self.names.type)
        operator_ids = name_ids(pc.if_else(self.is_operator, self.names, no_name), "operator", writer)
        range_ids = name_ids(pc.if_else(self.is_operator, no_name, self.names), "range", writer)
        return {"name_id": pc.coalesce(operator_ids, range_ids), "style": choices(self.styles, RANGE_STYLES)}


def name_ids(texts: pa.Array, kind: str, writer: ProcessWriter) -> pa.Array:
    """Enters texts of bytes as names of this kind, and returns their ids. A null text gives a null id."""

    def name_id(text: bytes | None) -> int | None:
        return None if text is None else writer.name(kind, text.decode(errors="replace"))

    return translate(texts, name_id)


def may_be_emitted(texts: pa.Array) -> bool:
    """Says whether PyTorch may have written any of these texts. It is much quicker than `split_texts`."""
    return bool(_matches(pc.unique(texts), _MAY_BE_EMITTED).any())


def split_texts(texts: pa.Array, styles: Integers) -> RangeTexts:
    """Takes the texts of ranges apart. `styles` has their indices into `RANGE_STYLES`."""
    parts = pc.extract_regex(texts, _PARTS)
    names = parts.field("name")
    sequences = _null_if_empty(parts.field("sequence"))
    sizes = _null_if_empty(parts.field("sizes"))
    has_sequence = _matches(sequences, _ANY_TEXT)
    is_stashed = _matches(parts.field("stashed"), _ANY_TEXT)
    is_pushed = styles == RANGE_STYLES.index("push/pop")  # PyTorch opens no other kind of range.

    # A program may itself call a range "decode, seq = 128", so a sequence number alone proves nothing.
    is_node = is_stashed | (has_sequence & _matches(names, _NAME_OF_NODE))
    is_surely_operator = is_pushed & (is_node | _matches(names, _NAME_OF_PYTORCH))
    # Any other range with an id is either an operator or a `record_function` of the program's.
    has_id = is_pushed & _matches(parts.field("id"), _ANY_TEXT)
    acts_as_operator = has_sequence | _matches(sizes, _TENSOR_WITH_SIZES) | _matches(names, _NAME_OF_OPERATOR)
    is_operator = is_surely_operator | (has_id & acts_as_operator)
    return RangeTexts(
        names=pc.if_else(is_surely_operator | has_id, names, texts),
        styles=np.where(is_operator, RANGE_STYLES.index("operator"), styles),
        details={
            SEQUENCE: sequences.cast(pa.string()).cast(pa.int64()),
            FORWARD_THREAD: is_stashed.astype(np.int8),  # A range does not say which, so all count as from the first.
            "sizes": sizes,
        },
    )


def _matches(texts: pa.Array, pattern: str) -> Mask:
    """Tells which texts have the pattern somewhere. A null text has not."""
    return np.asarray(pc.match_substring_regex(texts, pattern).fill_null(False).to_numpy(zero_copy_only=False))


def _null_if_empty(texts: pa.Array) -> pa.Array:
    return pc.if_else(pc.binary_length(texts).cast(pa.bool_()), texts, pa.scalar(None, texts.type))


class EmittedOperators:
    """Gathers the operators among the ranges of one process."""

    def __init__(self) -> None:
        self._batches: list[pa.RecordBatch] = []
        self._number_of_name: dict[bytes, int] = {}
        self._number_of_sizes: dict[bytes, int] = {}

    def add(self, ranges: Columns, texts: RangeTexts) -> None:
        """Takes ranges with the columns `thread`, `start_ns` and `end_ns`. One that was never closed is left out."""
        batch = pa.record_batch({**ranges, **texts.details, "name": texts.names})
        batch = batch.filter(pc.and_(texts.is_operator, pc.greater_equal(batch["end_ns"], batch["start_ns"])))
        if not len(batch):
            return
        batch = batch.append_column(FRAME, _numbered(batch["name"], self._number_of_name))
        batch = batch.append_column(ARGUMENTS, _numbered(batch["sizes"], self._number_of_sizes))
        self._batches.append(batch.drop_columns(["name", "sizes"]))

    def take_scopes(self) -> Scopes | None:
        """Returns the operators as scopes, or None if there are none, and frees the ranges."""
        if not self._batches:
            return None
        table = pa.Table.from_batches(self._batches)
        self._batches = []
        return Scopes(table, [operator_frame(name.decode(errors="replace")) for name in self._number_of_name])

    def arguments_by_number(self) -> Callable[[int], OperatorArguments | None]:
        """Returns a function that looks up what the scopes' column `ARGUMENTS` refers to. A range tells no types."""
        all_sizes = list(self._number_of_sizes)
        return lambda number: _arguments(all_sizes[number])


def _numbered(texts: pa.Array, numbers: dict[bytes, int]) -> pa.Array:
    def number(text: bytes | None) -> int | None:
        return None if text is None else numbers.setdefault(text, len(numbers))

    return translate(texts, number).cast(pa.int32())


def _arguments(sizes: bytes) -> OperatorArguments | None:
    try:
        return OperatorArguments(json.loads(sizes))
    except ValueError:
        return None
