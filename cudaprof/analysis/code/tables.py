"""Time by line, function, module, operator and shape. No kernel counts twice in a table, so the rows add up."""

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
    RATES,
    CodeTable,
    CodeTree,
    Row,
    code_table,
    code_tree,
)
from cudaprof.results import columns as c
from cudaprof.results.name_styles import NameStyle, styled
from cudaprof.results.table import Order, Rows, Table
from cudaprof.results.tree import NO_PARENT
from cudaprof.system.progress import Progress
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
    rows = _rows_by(charges, lambda origin: _line_key(origin.site), NO_LINE)
    work_names = _work_names(charges, style)
    for row in rows.values():
        row.values |= _main_place(charges, row.members) | _main_work(charges, row.members, work_names)
        row.values.setdefault(c.CODE_NAME, row.values.get(c.SITE))
        row.values[c.MAIN_MODULE] = _main_module(charges, row.members)
    columns = (c.CODE_NAME, c.SOURCE_TEXT, *COSTS, *_MOSTLY, c.MAIN_MODULE, c.FUNCTION, c.FILE, c.LINE)
    return code_table(charges, _heaviest_first(charges, rows.values()), columns, _MOST_TIME_FIRST)


def function_table(trace: Trace, style: NameStyle, progress: Progress) -> CodeTable:
    """Returns a row for each of the user's functions. Its costs are those of the work for which it is the innermost."""
    charges = charges_of(trace, progress)
    rows = _rows_by(charges, lambda origin: _function_key(origin.site), NO_LINE)
    for row in rows.values():
        row.values |= _main_place(charges, row.members)

    for charge, origin in enumerate(charges.origins):
        # A function that calls itself counts once.
        callers = {(frame.file, frame.name): frame for frame in origin.own_frames if is_function(frame)}
        for key, frame in callers.items():
            if key not in rows:
                rows[key] = Row(_place(charges, Site(frame.name, frame.file, frame.line)))
            rows[key].inclusive_members.append(charge)

    work_names = _work_names(charges, style)
    for row in rows.values():
        row.values.setdefault(c.CODE_NAME, row.values.get(c.FUNCTION))
        row.values |= _main_work(charges, row.members, work_names)
    columns = (c.CODE_NAME, *INCLUSIVE, *COSTS, *_MOSTLY, *_PLACE)
    return code_table(charges, _heaviest_first(charges, rows.values()), columns, _MOST_TIME_FIRST)


def operator_table(trace: Trace, style: NameStyle, progress: Progress) -> CodeTable:
    """Returns a row for each operator, with the work for which it is the innermost: torch.profiler's "self" time."""
    charges = charges_of(trace, progress)
    rows = _rows_by(charges, lambda origin: origin.site.operator, NO_OPERATOR)
    for operator, row in rows.items():
        row.values.setdefault(c.CODE_NAME, operator)
        row.values |= _main_place(charges, row.members)
    columns = (c.CODE_NAME, *COSTS, *_PLACE)
    return code_table(charges, _heaviest_first(charges, rows.values()), columns, _MOST_TIME_FIRST)


def module_table(trace: Trace, style: NameStyle, progress: Progress) -> CodeTree:
    """Returns a tree of modules for each model. A row's costs are its own, and a column adds those of its children."""
    charges = charges_of(trace, progress)
    own_rows = _rows_by(charges, lambda origin: origin.modules or None, NO_MODULE)
    rows = [row for row in own_rows.values() if c.CODE_NAME in row.values]
    for row in rows:
        row.inclusive_members = row.members

    numbers: dict[tuple[Frame, ...], int] = {}
    for charge, origin in enumerate(charges.origins):
        parent = NO_PARENT
        for depth, module in enumerate(origin.modules):
            path = origin.modules[: depth + 1]
            if path not in numbers:
                numbers[path] = len(rows)
                values = {c.CODE_NAME: module.name, c.MODULE_CLASS: module.detail, c.MODEL: path[0].name}
                rows.append(Row(values, own_rows[path].members if path in own_rows else [], parent=parent))
            parent = numbers[path]
            rows[parent].inclusive_members.append(charge)

    work_names = _work_names(charges, style)
    for row in rows:
        row.values |= _main_place(charges, row.members or row.inclusive_members)
        row.values |= _main_work(charges, row.inclusive_members, work_names)
    columns = (c.CODE_NAME, c.MODULE_CLASS, *INCLUSIVE, *COSTS, *_MOSTLY, c.MODEL, *_PLACE)
    return code_tree(charges, rows, columns, Order(c.INCLUSIVE_TIME.key, descending=True))


def shape_table(trace: Trace, style: NameStyle, progress: Progress) -> CodeTable:
    """Returns a row for each operator with the shapes and type of its operands, from the calls that tell them."""
    rated = rated_work(trace, progress)
    charges = rated_charges(trace, rated, progress)
    rows: dict[Hashable, Row] = {}
    for charge, work in enumerate(rated):
        values = {
            c.CODE_NAME: work.operator,
            c.OPERANDS: work.operations.operands,
            c.ARITHMETIC: work.arithmetic or work.operations.dtype,
            c.CALL_FLOPS: float(work.operations.count),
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
    """Tells the user why all rows are of work that lacks what the table is by, or returns "" if not all are."""
    names = set(table.data[c.CODE_NAME.key].dictionary.to_pylist())
    if not names or not names <= {NO_STACK, NO_LINE, NO_MODULE, NO_OPERATOR}:
        return ""
    if by is CodeGrouping.OPERATOR:
        return "No stack has an operator. Those come from PyTorch."
    return f"No stack has a {by} of yours. Try --by operator, or --flame --libraries."


def most_time_first(table: Table) -> Rows:
    """Returns the rows of one of these tables by their own kernel time, even where the table is a tree."""
    return Table.rows(table, _MOST_TIME_FIRST)


def _line_key(site: Site) -> Hashable:
    if site.user_line is None:
        return _function_key(site)
    return (site.user_file, site.user_line)


def _function_key(site: Site) -> Hashable:
    if site.user_function is None:
        return None
    return (site.user_file, site.user_function)


def _rows_by(charges: Charges, key_of: Callable[[Origin], Hashable], without_key: str) -> dict[Hashable, Row]:
    """Groups the charges. Only the rows of those whose key is None have a name as yet."""
    rows: dict[Hashable, Row] = defaultdict(lambda: Row({}))
    for charge, origin in enumerate(charges.origins):
        key = key_of(origin)
        if key is None:
            key = without_key if origin.frames else NO_STACK
            rows[key].values[c.CODE_NAME] = key
        rows[key].members.append(charge)
    return dict(rows)


def _heaviest_first(charges: Charges, rows: Iterable[Row]) -> list[Row]:
    """Orders the rows by their copies and waits, which then decide among rows of equal kernel time."""
    others_ns = (charges.amounts[c.TRANSFER_TIME.key] + charges.amounts[c.WAIT_TIME.key]).tolist()
    return sorted(rows, key=lambda row: -sum(others_ns[charge] for charge in row.members))


def _main_place(charges: Charges, members: Members) -> dict[c.Column, Any]:
    """Returns the values of the user's line that has most of these charges' GPU time."""
    sites = [(charges.origins[charge].site, charge) for charge in members]
    lines = [(Site(site.user_function, site.user_file, site.user_line), charge) for site, charge in sites]
    heaviest = charges.heaviest((line, charge) for line, charge in lines if line.user_function is not None)
    return _place(charges, heaviest[0]) if heaviest else {}


def _place(charges: Charges, site: Site) -> dict[c.Column, Any]:
    text = charges.stacks.text(site.user_file, site.user_line)
    return {
        c.SITE: charges.stacks.site_text(site),
        c.SOURCE_TEXT: text and text.strip(),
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
    heaviest = charges.heaviest((work_names[charge], charge) for charge in members if work_names[charge])
    if not heaviest:
        return {}
    name, its_ns = heaviest
    gpu_ns = sum(charges.gpu_ns[charge] for charge in members)
    return {c.MAIN_WORK: name, c.MAIN_SHARE: 100 * its_ns / gpu_ns if gpu_ns else None}


def _main_module(charges: Charges, members: Members) -> str | None:
    """Returns the innermost module that holds, with its children, more than half of these charges' GPU time."""
    times_ns: dict[tuple[Frame, ...], int] = defaultdict(int)
    for charge in members:
        modules = charges.origins[charge].modules
        for depth in range(len(modules)):
            times_ns[modules[: depth + 1]] += charges.gpu_ns[charge]
    gpu_ns = sum(charges.gpu_ns[charge] for charge in members)
    holding_most = [path for path, its_ns in times_ns.items() if 2 * its_ns > gpu_ns]
    return max(holding_most, key=len)[-1].name if holding_most else None
