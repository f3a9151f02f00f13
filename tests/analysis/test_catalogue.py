"""What follows from the declaration of a table that a session offers."""

import re

import pytest
from traces import event, trace_of

from cudaprof.analysis.catalogue import CODE_TABLES, COLLECTIVES, FRAME_TABLES, GAPS, STALLS, TABLES, TableKind, by_key
from cudaprof.analysis.summary.tables import summary_table
from cudaprof.cli.table import TABLES_HELP
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress


def test_the_help_lists_every_declared_table():
    listed = [re.split(", | or ", part) for part in re.split("; [^,]*, also ", TABLES_HELP.rstrip("."))]
    declared = [
        [kind.key for kind in kinds] for kinds in (TABLES, CODE_TABLES, [GAPS, COLLECTIVES], [STALLS], FRAME_TABLES)
    ]
    assert listed == declared, "TABLES_HELP in cli/table.py must list the tables."


def test_a_key_cannot_be_declared_twice():
    with pytest.raises(ValueError, match="kernels is declared twice"):
        by_key(*TABLES, TableKind("kernels", "Twin", summary_table, "Nothing."))


def test_a_row_leads_nowhere_unless_its_table_names_its_events():
    kind = TableKind("made up", "Made Up", summary_table, "Nothing.")
    table = kind.build(trace_of(kernels=[event("add", 0, 10)]), NameStyle.FULL, Progress())
    assert kind.target(table, 0) is None
    assert not kind.has_colours
    assert kind.row_name(table.record(0)) == "add"
