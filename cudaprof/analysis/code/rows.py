"""Makes a table of rows that each stand for some of the charges in `charges.py`. A row's *costs* are their sums."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from cudaprof.analysis.code.charges import (
    FLOPS,
    NS_AT_PEAK,
    NS_PER_SECOND,
    NS_WITH_PEAK,
    RATED_NS,
    UNRATED_NS,
    Amounts,
    Charges,
    Members,
)
from cudaprof.results import columns as c
from cudaprof.results.table import Order, Table, plain_type
from cudaprof.results.tree import NO_PARENT, Tree

NO_STACK = "(no stack)"
INCLUSIVE = (c.INCLUSIVE_TIME, c.INCLUSIVE_SHARE, c.INCLUSIVE_BACKWARD_SHARE)
RATES = (c.CODE_RATE, c.PEAK_SHARE)
COSTS = (
    *(c.KERNEL_TIME, c.CODE_SHARE, c.CODE_KERNELS, c.BACKWARD_TIME, c.BACKWARD_SHARE),
    *(c.CODE_TRANSFERS, c.TRANSFER_TIME, c.WAITS, c.WAIT_TIME),
    *RATES,
)
# The same costs, under titles that tell them from those with children.
OWN_COSTS = (
    *(c.OWN_TIME, c.OWN_SHARE, c.OWN_KERNELS, c.OWN_BACKWARD_TIME, c.OWN_BACKWARD_SHARE),
    *(c.CODE_TRANSFERS, c.TRANSFER_TIME, c.WAITS, c.WAIT_TIME),
    *RATES,
)


@dataclass(eq=False)
class Row:
    """A row while it is gathered."""

    # What it shows besides its costs.
    values: dict[c.Column, Any]
    # The charges that its costs sum up.
    members: list[int] = field(default_factory=list)
    # Those and the charges of all that it calls. It may stay empty in a row that calls no other.
    inclusive_members: list[int] = field(default_factory=list)
    parent: int = NO_PARENT

    @property
    def all_members(self) -> list[int]:
        """The charges of the row and of all that it calls."""
        return self.inclusive_members or self.members


@dataclass(frozen=True, eq=False)
class CodeTable(Table):
    """A table whose rows stand for stacks."""

    # For each row, the stacks of its work and of all that it calls. None stands for the work that has no stack.
    stack_ids: Sequence[frozenset[int | None]]


@dataclass(frozen=True, eq=False)
class CodeTree(Tree, CodeTable):
    """A `CodeTable` whose rows nest."""


def code_table(charges: Charges, rows: Sequence[Row], columns: tuple[c.Column, ...], order: Order) -> CodeTable:
    """Returns a table of the rows, in their order. `columns` may name any cost, and any of the rows' values."""
    data = _costs(charges, rows)
    for column in columns:
        if column.key not in data:
            data[column.key] = pa.array([row.values.get(column) for row in rows], plain_type(column))
    table = Table.of(columns, pa.table(data), order)
    stack_ids = [_stack_ids(charges, row.all_members) for row in rows]
    return CodeTable(table.columns, table.data, table.order, stack_ids)


def code_tree(charges: Charges, rows: Sequence[Row], columns: tuple[c.Column, ...], order: Order) -> CodeTree:
    """Returns a tree as `code_table` returns a table. A parent comes before its children in `rows`."""
    for row in rows:
        row.values[c.CODE_DEPTH] = 0 if row.parent == NO_PARENT else rows[row.parent].values[c.CODE_DEPTH] + 1
    table = code_table(charges, rows, (*columns, c.CODE_DEPTH), order)
    parents = np.array([row.parent for row in rows], np.int64)
    return CodeTree(table.columns, table.data, table.order, stack_ids=table.stack_ids, parents=parents)


def _costs(charges: Charges, rows: Sequence[Row]) -> dict[str, Any]:
    """Returns the values of all columns of costs, by their keys."""
    sums = charges.sums([row.members for row in rows])
    kernel_ns = sums[c.KERNEL_TIME.key]
    all_kernels_ns = np.full(len(rows), charges.kernel_ns)
    costs: dict[str, Any] = dict(sums)
    costs[c.CODE_SHARE.key] = _ratios(100 * kernel_ns, all_kernels_ns)
    costs[c.BACKWARD_SHARE.key] = _ratios(100 * sums[c.BACKWARD_TIME.key], kernel_ns)
    inclusive = charges.sums([row.all_members for row in rows])
    costs[c.INCLUSIVE_TIME.key] = inclusive[c.KERNEL_TIME.key]
    costs[c.INCLUSIVE_SHARE.key] = _ratios(100 * inclusive[c.KERNEL_TIME.key], all_kernels_ns)
    costs[c.INCLUSIVE_BACKWARD_SHARE.key] = _ratios(100 * inclusive[c.BACKWARD_TIME.key], inclusive[c.KERNEL_TIME.key])
    costs |= _rates(inclusive)
    if not charges.knows_waits:
        for column in (c.WAITS, c.WAIT_TIME):
            costs[column.key] = pa.nulls(len(rows), pa.int64())
    return costs


def _rates(sums: dict[str, Amounts]) -> dict[str, pa.Array]:
    """Returns each row's operations per second and share of the peak, or null if most of its products are unrated."""
    # The rate of one small layer must not pass for that of a row whose other products are unknown.
    is_typical = sums[RATED_NS] >= sums[UNRATED_NS]
    return {
        c.CODE_RATE.key: _ratios(NS_PER_SECOND * sums[FLOPS], np.where(is_typical, sums[RATED_NS], 0)),
        c.PEAK_SHARE.key: _ratios(100 * sums[NS_AT_PEAK], np.where(is_typical, sums[NS_WITH_PEAK], 0)),
    }


def _ratios(amounts: Amounts, times_ns: Amounts) -> pa.Array:
    """Divides the amounts by the times, and gives null where a time is 0."""
    return pa.array(amounts / np.maximum(times_ns, 1), mask=times_ns == 0)


def _stack_ids(charges: Charges, members: Members) -> frozenset[int | None]:
    return frozenset(charges.origins[charge].stack_id for charge in members)
