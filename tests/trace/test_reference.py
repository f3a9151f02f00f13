"""The docs' reference of the tables is made from their declarations. A failure prints the text that is due."""

from collections import defaultdict

from support import ROOT

from cudaprof.trace.declaration import DEVICE, Computed
from cudaprof.trace.schema import PROCESSES, STORED_TABLES, WORK_TABLES

# Columns that a view takes from another table.
JOINED = {"process": "The process's number in the session.", "device": DEVICE.explanation} | {
    field.name: field.explanation for field in PROCESSES.fields if field.name in ("pid", "rank")
}


def markdown_table(titles, rows):
    lines = [f"| {' | '.join(cells)} |".replace("|  |", "| |") for cells in (titles, *rows)]
    lines.insert(1, "|---" * len(titles) + "|")
    return "\n".join(lines)


def code(names):
    return f"`{' '.join(names)}`" if names else ""


def explanation(table, column):
    if isinstance(column, Computed):
        return column.explanation
    known = JOINED | {field.shown_as or field.name: field.explanation for field in table.all_fields}
    known |= {computed.name: computed.explanation for computed in table.all_computed}
    return known.get(column, "Its name.") if column == "name" else known[column]


def glossary(entries):
    """`entries` are (table, column, explanation). Columns that are explained alike share a row."""
    tables_of = defaultdict(list)
    for table, column, text in entries:
        tables_of[column, text].append(table)
    columns_of = defaultdict(list)
    for (column, text), tables in tables_of.items():
        columns_of[code(tables), text].append(column)
    rows = [(code(columns), tables, text) for (tables, text), columns in columns_of.items()]
    return markdown_table(("Column", "In", "Meaning"), rows)


def require_in_page(page, text):
    assert f"\n{text}\n\n" in (ROOT / "docs" / page).read_text(), f"docs/{page} should hold:\n\n{text}\n"


def views():
    return [(table, view) for table in STORED_TABLES.values() for view in table.all_views]


def test_the_docs_list_the_tables_that_users_query():
    of_work = [view.name for table, view in views() if table.name in WORK_TABLES]
    rows = [("`work`", f"row of {code(of_work)}", "`kind`, and all of theirs")]
    rows += [(code([view.name]), view.row_is, code(view.column_names)) for _, view in views()]
    require_in_page("sql.md", markdown_table(("Table", "A row for each", "Columns"), rows))


def test_the_docs_explain_every_column_that_users_query():
    entries = []
    for table, view in views():
        for column, name in zip(view.columns, view.column_names, strict=True):
            entries.append((view.name, name, explanation(table, column)))
    require_in_page("sql.md", glossary(entries))


def test_the_docs_list_the_stored_tables():
    rows = []
    for table in STORED_TABLES.values():
        always = [field.name for field in table.all_fields if not field.is_optional]
        optional = [field.name for field in table.all_fields if field.is_optional]
        rows.append((code([table.name]), table.row_is, code(always), code(optional)))
    titles = ("Table", "A row for each", "Columns", "Only if the source has them")
    require_in_page("projects.md", markdown_table(titles, rows))


def test_the_docs_explain_every_stored_column_that_users_do_not_query():
    entries = []
    for table in STORED_TABLES.values():
        queried = {name for view in table.all_views for name in view.column_names}
        entries += [
            (table.name, field.name, field.explanation) for field in table.all_fields if field.name not in queried
        ]
    require_in_page("projects.md", glossary(entries))
