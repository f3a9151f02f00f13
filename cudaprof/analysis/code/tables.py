"""Time by line, function, module, operator and shape. No kernel counts twice in a table, so the rows add up.

Each table regroups the *charges* of `charges.py`. A row's *members* are the indices of the charges that it sums up.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from cudaprof.analysis.code.charges import Charges, Members, Origin, charges_of, is_function, rated_charges
from cudaprof.analysis.code.groupings import CodeGrouping
from cudaprof.analysis.code.rates import rated_work
from cudaprof.analysis.code.rows import (
    COSTS,
    INCLUSIVE,
    NO_STACK,
    OWN_COSTS,
    RATES,
    CodeTable,
    CodeTree,
    Row,
    code_table,
    code_tree,
)
from cudaprof.analysis.code.stacks import function_key, line_key
from cudaprof.results import columns as c
from cudaprof.results.name_styles import NameStyle, styled
from cudaprof.results.table import Order, Record, Rows, Table
from cudaprof.results.tree import NO_PARENT
from cudaprof.system.progress import Progress
from cudaprof.trace.needs import Need
from cudaprof.trace.stacks import Frame, Site
from cudaprof.trace.trace import Trace

NO_LINE = "(no line of yours)"
NO_MODULE = "(no module)"
NO_OPERATOR = "(no operator)"
_MOST_TIME_FIRST = Order(c.KERNEL_TIME.key, descending=True)
_MOSTLY = (c.MAIN_WORK, c.MAIN_SHARE)
_PLACE = (c.SITE, c.SOURCE_TEXT, c.FILE, c.LINE)


def line_table(trace: Trace, style: NameStyle, progress: Progress) -> CodeTable:
    """Returns a row for each line that is the user's innermost in some stack."""
    charges = charges_of(trace, progress)
    rows = _rows_by(charges, lambda origin: line_key(origin.site), NO_LINE)
    work_names = _work_names(charges, style)
    for row in rows.values():
        row.values |= _main_place(charges, row.members) | _main_work(charges, row.members, work_names)
        row.values.setdefault(c.CODE_NAME, row.values.get(c.SITE))
        row.values[c.MAIN_MODULE] = _main_module(charges, row.members)
    columns = (c.CODE_NAME, c.SOURCE_TEXT, *COSTS, *_MOSTLY, c.MAIN_MODULE, c.FUNCTION, c.FILE, c.LINE)
    return code_table(charges, _with_ties_broken(charges, rows.values()), columns, _MOST_TIME_FIRST)


def top_lines(trace: Trace, count: int, progress: Progress) -> list[Record]:
    """Returns the rows of the lines with most kernel time. There are none unless some row is code of the user's."""
    if Need.STACKS not in trace.offers:
        return []
    table = line_table(trace, NameStyle.FULL, progress)
    records = [record for record in table.take(table.rows()[:count]).to_pylist() if record["kernel_ns"]]
    return records if any(record["function"] for record in records) else []


def function_table(trace: Trace, style: NameStyle, progress: Progress) -> CodeTable:
    """Returns a row for each of the user's functions. Its costs are those of the work for which it is the innermost."""
    charges = charges_of(trace, progress)
    rows = _rows_by(charges, lambda origin: function_key(origin.site), NO_LINE)
    for row in rows.values():
        row.values |= _main_place(charges, row.members)

    # Each function of a stack includes its work, and gets a row even if it has no work of its own.
    for charge, origin in enumerate(charges.origins):
        # These keys are those of `function_key`. A function that calls itself counts once.
        callers = {(frame.file, frame.name): frame for frame in origin.own_frames if is_function(frame)}
        for key, frame in callers.items():
            if key not in rows:
                rows[key] = Row(_place(charges, Site(frame.name, frame.file, frame.line)))
            rows[key].inclusive_members.append(charge)

    work_names = _work_names(charges, style)
    for row in rows.values():
        row.values.setdefault(c.CODE_NAME, row.values.get(c.FUNCTION))
        row.values |= _main_work(charges, row.members, work_names)
    columns = (c.CODE_NAME, *INCLUSIVE, *OWN_COSTS, *_MOSTLY, *_PLACE)
    return code_table(charges, _with_ties_broken(charges, rows.values()), columns, _MOST_TIME_FIRST)


def operator_table(trace: Trace, style: NameStyle, progress: Progress) -> CodeTable:
    """Returns a row for each operator, with the work for which it is the innermost: torch.profiler's "self" time."""
    charges = charges_of(trace, progress)
    rows = _rows_by(charges, lambda origin: origin.site.operator, NO_OPERATOR)
    for operator, row in rows.items():
        row.values.setdefault(c.CODE_NAME, operator)
        row.values |= _main_place(charges, row.members)
    columns = (c.CODE_NAME, *COSTS, *_PLACE)
    return code_table(charges, _with_ties_broken(charges, rows.values()), columns, _MOST_TIME_FIRST)


def module_table(trace: Trace, style: NameStyle, progress: Progress) -> CodeTree:
    """Returns a tree of modules for each model. A row's costs are its own, and a column adds those of its children."""
    charges = charges_of(trace, progress)
    rows = _module_rows(charges)
    work_names = _work_names(charges, style)
    for row in rows:
        row.values |= _main_place(charges, row.members or row.inclusive_members)
        row.values |= _main_work(charges, row.inclusive_members, work_names)
    columns = (c.CODE_NAME, c.MODULE_CLASS, *INCLUSIVE, *OWN_COSTS, *_MOSTLY, c.MODEL, *_PLACE)
    return code_tree(charges, rows, columns, Order(c.INCLUSIVE_TIME.key, descending=True))


def _module_rows(charges: Charges) -> list[Row]:
    """Returns the rows of the work outside any module, and then a row for each module, after its parent's."""
    leftovers: dict[str, list[int]] = defaultdict(list)
    for charge, origin in enumerate(charges.origins):
        if not origin.modules:
            leftovers[_leftover_name(origin, NO_MODULE)].append(charge)
    rows = [Row({c.CODE_NAME: name}, members, inclusive_members=members) for name, members in leftovers.items()]

    # The index in `rows`, by the modules from the model down to the row's own.
    row_indices: dict[tuple[Frame, ...], int] = {}
    for charge, origin in enumerate(charges.origins):
        parent = NO_PARENT
        for depth, module in enumerate(origin.modules):
            path = origin.modules[: depth + 1]
            if path not in row_indices:
                row_indices[path] = len(rows)
                values = {c.CODE_NAME: module.name, c.MODULE_CLASS: module.detail, c.MODEL: path[0].name}
                rows.append(Row(values, parent=parent))
            parent = row_indices[path]
            rows[parent].inclusive_members.append(charge)
        if origin.modules:
            rows[row_indices[origin.modules]].members.append(charge)
    return rows


def shape_table(trace: Trace, style: NameStyle, progress: Progress) -> CodeTable:
    """Returns a row for each operator with the shapes and type of its operands, from the calls that tell them."""
    rated = rated_work(trace, progress)
    charges = rated_charges(trace, rated, progress)
    rows: dict[Hashable, Row] = {}
    for charge, work in enumerate(rated):
        values = {
            c.CODE_NAME: work.signature.operator,
            c.OPERANDS: work.signature.operations.operands,
            c.ARITHMETIC: work.arithmetic or work.signature.operations.dtype,
            c.CALL_FLOPS: float(work.signature.operations.count),
        }
        rows.setdefault(tuple(values.values()), Row(values)).members.append(charge)

    for row in rows.values():
        calls = sum(rated[charge].calls for charge in row.members)
        kernel_ns = sum(rated[charge].kernel_ns for charge in row.members)
        row.values |= {c.KNOWN_CALLS: max(round(calls), 1), c.MEAN: kernel_ns / calls if calls else None}
        row.values |= _main_place(charges, row.members)
    signature = (c.CODE_NAME, c.OPERANDS, c.ARITHMETIC)
    costs = (c.KNOWN_CALLS, c.MEAN, c.KERNEL_TIME, *RATES, c.CALL_FLOPS, c.CODE_KERNELS, c.BACKWARD_TIME)
    return code_table(charges, list(rows.values()), (*signature, *costs, *_PLACE), _MOST_TIME_FIRST)


def why_only_leftovers(table: Table, by: CodeGrouping) -> str:
    """Explains a table that has only rows such as "(no module)". Returns "" for any other table."""
    names = set(table.data[c.CODE_NAME.key].dictionary.to_pylist())
    if not names or not names <= {NO_STACK, NO_LINE, NO_MODULE, NO_OPERATOR}:
        return ""
    if by is CodeGrouping.OPERATOR:
        return "No stack has an operator. Those come from PyTorch."
    return f"No stack has a {by} of yours. Try --by operator, or --flame --libraries."


def most_time_first(table: Table) -> Rows:
    """Returns the rows of one of these tables by their own kernel time, even where the table is a tree."""
    return Table.rows(table, _MOST_TIME_FIRST)


def _rows_by(charges: Charges, key_of: Callable[[Origin], Hashable], leftover: str) -> dict[Hashable, Row]:
    """Groups the charges by a key, into rows that have no values yet.

    Charges whose key is None are *leftovers*. Their rows do have a name, such as "(no operator)".
    """
    rows: dict[Hashable, Row] = defaultdict(lambda: Row({}))
    for charge, origin in enumerate(charges.origins):
        key = key_of(origin)
        if key is None:
            key = _leftover_name(origin, leftover)
            rows[key].values[c.CODE_NAME] = key
        rows[key].members.append(charge)
    return dict(rows)


def _leftover_name(origin: Origin, if_it_has_stack: str) -> str:
    return if_it_has_stack if origin.frames else NO_STACK


def _with_ties_broken(charges: Charges, rows: Iterable[Row]) -> list[Row]:
    """Orders the rows by their copies and waits. A table keeps that order among rows of equal kernel time."""
    others_ns = (charges.amounts[c.TRANSFER_TIME.key] + charges.amounts[c.WAIT_TIME.key]).tolist()
    return sorted(rows, key=lambda row: -sum(others_ns[charge] for charge in row.members))


def _main_place(charges: Charges, members: Members) -> dict[c.Column, Any]:
    """Returns the values of the user's line that has most of these charges' GPU time."""
    lines = []
    for charge in members:
        site = charges.origins[charge].site
        if site.user_function is not None:
            line = Site(site.user_function, site.user_file, site.user_line)  # This drops the module and the operator.
            lines.append((line, charge))
    heaviest = charges.heaviest(lines)
    if not heaviest:
        return {}
    line, _its_ns = heaviest
    return _place(charges, line)


def _place(charges: Charges, site: Site) -> dict[c.Column, Any]:
    return {
        c.SITE: charges.stacks.site_text(site),
        c.SOURCE_TEXT: charges.stacks.stripped_text(site.user_file, site.user_line),
        c.FUNCTION: site.user_function,
        c.FILE: site.user_file,
        c.LINE: site.user_line,
    }


def _work_names(charges: Charges, style: NameStyle) -> list[str | None]:
    """Returns for each charge its operator, or else its kernel or copy."""
    shown = styled(filter(None, charges.work_names), style)
    pairs = zip(charges.origins, charges.work_names, strict=True)
    return [origin.site.operator or shown.get(name or "") for origin, name in pairs]


def _main_work(charges: Charges, members: Members, work_names: list[str | None]) -> dict[c.Column, Any]:
    """Returns the operator, kernel or copy that has most of these charges' GPU time, and its share of that."""
    heaviest = charges.heaviest((work_names[charge], charge) for charge in members if work_names[charge])
    if not heaviest:
        return {}
    name, its_ns = heaviest
    gpu_ns = charges.gpu_time_ns(members)
    return {c.MAIN_WORK: name, c.MAIN_SHARE: 100 * its_ns / gpu_ns if gpu_ns else None}


def _main_module(charges: Charges, members: Members) -> str | None:
    """Returns the innermost module that holds, with its children, more than half of these charges' GPU time."""
    times_ns: dict[tuple[Frame, ...], int] = defaultdict(int)
    for charge in members:
        modules = charges.origins[charge].modules
        for depth in range(len(modules)):
            times_ns[modules[: depth + 1]] += charges.gpu_ns[charge]
    gpu_ns = charges.gpu_time_ns(members)
    holding_most = [path for path, its_ns in times_ns.items() if 2 * its_ns > gpu_ns]
    return max(holding_most, key=len)[-1].name if holding_most else None
