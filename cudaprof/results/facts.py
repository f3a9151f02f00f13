"""The facts that a tooltip gives for a row of a table."""

import numpy as np

from cudaprof.results.table import Table
from cudaprof.results.units import show

# A file may bring hundreds of counters.
MOST_FACTS = 24


def row_facts(table: Table, row: int) -> list[tuple[str, str]]:
    """Returns the title and the text of each cell that has a value, except for the row's name."""
    facts = []
    for column, (value,) in zip(table.columns, table.cells(np.array([row])), strict=True):
        if value is not None and column.key != "name":
            facts.append((column.title, show(value, column.unit)))
    return facts[:MOST_FACTS]
