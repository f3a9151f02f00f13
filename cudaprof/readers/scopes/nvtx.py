"""Reads the NVTX ranges that PyTorch's `emit_nvtx` opens, whose texts hold more than a name.

    aten::addmm, seq = 12, op_id = 345, sizes = [[64], [8, 32], [32, 64], [], []], input_op_ids = [(0,0), (340,0)]

It adds an `op_id` to the program's own `record_function` ranges too. Those are not operators.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.readers.lookup import Columns, translate
from cudaprof.readers.scopes.arguments import OperatorArguments
from cudaprof.readers.scopes.backward import EVALUATION, operator_frame
from cudaprof.readers.scopes.nesting import ARGUMENTS, FORWARD_THREAD, FRAME, SEQUENCE, Scopes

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


@dataclass(frozen=True)
class RangeTexts:
    """What the texts of ranges say. Each array has an entry for each range. Texts are bytes."""

    names: pa.Array
    is_operator: pa.Array
    # The columns `SEQUENCE` and `FORWARD_THREAD` of scopes, and `sizes`.
    details: Columns


def split_texts(texts: pa.Array, is_nested: pa.Array) -> RangeTexts | None:
    """Takes the texts of ranges apart, or returns None if PyTorch has written none of them.

    `is_nested` tells the ranges that were pushed and popped, which are the only kind that PyTorch opens.
    """
    if not pc.any(pc.match_substring_regex(pc.unique(texts), _MAY_BE_EMITTED)).as_py():
        return None
    parts = pc.extract_regex(texts, _PARTS)
    names = parts.field("name")
    sequences = _null_if_empty(parts.field("sequence"))
    sizes = _null_if_empty(parts.field("sizes"))
    is_stashed = _null_if_empty(parts.field("stashed")).is_valid()
    has_id = pc.and_(_null_if_empty(parts.field("id")).is_valid(), is_nested)

    # A program may itself call a range "decode, seq = 128", so a sequence number alone proves nothing.
    is_node = pc.or_(is_stashed, pc.and_(sequences.is_valid(), pc.match_substring_regex(names, _NAME_OF_NODE)))
    is_certain = pc.and_(pc.or_(pc.match_substring_regex(names, _NAME_OF_PYTORCH), is_node), is_nested)
    is_emitted = pc.or_(is_certain, has_id)
    has_tensors = pc.match_substring_regex(sizes, _TENSOR_WITH_SIZES).fill_null(False)
    is_named_like_operator = pc.match_substring_regex(names, _NAME_OF_OPERATOR)
    acts_as_operator = pc.or_(pc.or_(sequences.is_valid(), has_tensors), is_named_like_operator)
    return RangeTexts(
        names=pc.if_else(is_emitted, names, texts),
        is_operator=pc.or_(is_certain, pc.and_(has_id, acts_as_operator)),
        details={
            SEQUENCE: sequences.cast(pa.string()).cast(pa.int64()),
            FORWARD_THREAD: is_stashed.cast(pa.int8()),  # A range does not say which, so all count as from the first.
            "sizes": sizes,
        },
    )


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
