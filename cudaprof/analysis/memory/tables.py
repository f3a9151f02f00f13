"""What is live at one moment, as a table and as the tree of a flame graph. Their rows lead to stacks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from cudaprof.analysis.code.charges import Origin
from cudaprof.analysis.code.flame import PathStep, frames_shown, step_values
from cudaprof.analysis.code.rows import CodeTable, CodeTree
from cudaprof.analysis.memory.categories import Category
from cudaprof.analysis.memory.groupings import MemoryGrouping
from cudaprof.analysis.memory.growth import Growth
from cudaprof.analysis.memory.holdings import Holding, Holdings, largest_first, lines_of, total_bytes
from cudaprof.analysis.memory.labels import label_of
from cudaprof.errors import CudaprofError
from cudaprof.results import columns as c
from cudaprof.results.table import Order, Record, Table, plain_type
from cudaprof.results.tree import NO_PARENT
from cudaprof.results.units import Unit

NO_CATEGORIES = "Categories are known only for PyTorch's tensors, and only with their stacks."
_AMOUNTS = (c.LIVE_BYTES, c.LIVE_SHARE, c.LIVE_BLOCKS)
_NESTED_AMOUNTS = tuple(replace(column, total=c.Total.NESTED_SUM) for column in _AMOUNTS)
_PLACE = (c.SOURCE_TEXT, c.FILE, c.LINE)
_LINE_COLUMNS = (c.HOLDER, *_AMOUNTS, c.GROWTH, c.CATEGORY, *_PLACE)
_OTHER_COLUMNS = (c.HOLDER, *_AMOUNTS, c.GROWTH, c.CATEGORY, c.HOLDER_SITE, *_PLACE)
_TREE_COLUMNS = (
    c.CODE_NAME,
    c.SITE,
    *_NESTED_AMOUNTS,
    c.CATEGORY,
    c.CODE_KIND,
    c.OWNER,
    c.MODULE_CLASS,
    *_PLACE,
    c.CODE_DEPTH,
)
_MOST_FIRST = Order(c.LIVE_BYTES.key, descending=True)


def holdings_table(holdings: Holdings, by: MemoryGrouping, growth: Growth | None = None) -> CodeTable:
    """Returns a row for each line, module, operator or category. With a `growth`, all but categories tell theirs."""
    groups = largest_first(holdings.parts, lambda part: _label(holdings, part, by))
    if by is MemoryGrouping.CATEGORY:
        growth = None
    growing = largest_first(growth.parts if growth else (), lambda part: _label(holdings, part, by))
    # A line may leak although it holds nothing at this moment, or allocates beside PyTorch.
    groups = {name: [replace(parts[0], bytes=0, blocks=0)] for name, parts in growing.items()} | groups
    whole_bytes = holdings.bytes
    records = []
    for name, parts in groups.items():
        line = lines_of(holdings.heap, parts)[0]
        record = {c.HOLDER.key: name, c.HOLDER_SITE.key: line.name, **_amounts(parts, whole_bytes)}
        record |= {c.SOURCE_TEXT.key: line.text, c.FILE.key: line.file, c.LINE.key: line.line}
        if growth:
            record[c.GROWTH.key] = total_bytes(growing.get(name, ()))
        records.append(record)
    table = _table(_LINE_COLUMNS if by is MemoryGrouping.LINE else _OTHER_COLUMNS, records)
    return CodeTable(table.columns, table.data, table.order, [_stack_ids(parts) for parts in groups.values()])


def holdings_tree(holdings: Holdings, with_libraries: bool = False) -> CodeTree:
    """Returns functions, modules and operators as they call each other. A row's bytes include its children's."""
    stacks = holdings.heap.stacks
    records: list[Record] = []
    members: list[list[Holding]] = []
    parents: list[int] = []
    rows: dict[tuple[int, PathStep], int] = {}
    for part in holdings.parts:
        origin = Origin(part.stack_id, tuple(stacks.frames(part.stack_id)), stacks.site(part.stack_id))
        parent = NO_PARENT
        for depth, step in enumerate(frames_shown(origin, with_libraries)):
            if (parent, step) not in rows:
                rows[parent, step] = len(records)
                values = {column.key: value for column, value in step_values(stacks, step, parent).items()}
                records.append(values | {c.CODE_DEPTH.key: depth})
                members.append([])
                parents.append(parent)
            parent = rows[parent, step]
            members[parent].append(part)

    whole_bytes = holdings.bytes
    records = [record | _amounts(parts, whole_bytes) for record, parts in zip(records, members, strict=True)]
    table = _table(_TREE_COLUMNS, records)
    stack_ids = [_stack_ids(parts) for parts in members]
    return CodeTree(table.columns, table.data, table.order, stack_ids=stack_ids, parents=np.array(parents, np.int64))


def _label(holdings: Holdings, part: Holding, by: MemoryGrouping) -> str:
    if by is not MemoryGrouping.CATEGORY:
        return label_of(holdings.heap.stacks, part.stack_id, by)
    if part.category is None:
        raise CudaprofError(NO_CATEGORIES)
    return part.category.label


def _amounts(parts: Sequence[Holding], whole_bytes: int) -> Record:
    category: Category | None = next(iter(largest_first(parts, lambda part: part.category)))
    return {
        c.LIVE_BYTES.key: total_bytes(parts),
        c.LIVE_SHARE.key: 100 * total_bytes(parts) / max(whole_bytes, 1),
        c.LIVE_BLOCKS.key: sum(part.blocks for part in parts),
        c.CATEGORY.key: None if category is None else category.label,
    }


def _stack_ids(parts: Sequence[Holding]) -> frozenset[int | None]:
    return frozenset(part.stack_id for part in parts)


def _table(columns: tuple[c.Column, ...], records: list[Record]) -> Table:
    return Table.of(columns, exact_table(columns, records), _MOST_FIRST)


def exact_table(columns: Sequence[c.Column], records: list[Record]) -> pa.Table:
    """Returns the records as these columns, with sizes as whole numbers."""
    types = {column.key: pa.int64() if column.unit is Unit.BYTES else plain_type(column) for column in columns}
    return pa.Table.from_pylist(records, pa.schema(types))
