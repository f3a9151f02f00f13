"""Locals, watches and registers, read afresh for the thread in focus."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from cudaprof.debugger.debugger import MOST_ELEMENTS, Debugger
from cudaprof.debugger.errors import Refused
from cudaprof.debugger.mi import Fields
from cudaprof.debugger.plan import require_harmless
from cudaprof.debugger.position import LaneState

# The names that lead to a value, such as ("point", "tags", "[2]").
ValuePath = tuple[str, ...]

_FOLDED = "{…}"  # Shown for a value that must be expanded to be seen.
# gdb gives a structure the value `{...}`, and an array its length in brackets.
_AGGREGATE = re.compile(r"\{\.\.\.\}|\[\w+\]")
_ACCESS_SPECIFIERS = ("public", "private", "protected")
_QUALIFIER_OR_SPACE = re.compile(r"@\w+|\b(const|volatile|restrict|__restrict__)\b|\s")
# Registers without a name, placeholders, and the constants RZ and PT.
_EMPTY_REGISTER = re.compile(r"$|\(dummy|U?[RP]Z$|U?PT$")
# xmm, ymm and zmm. These come as unions of every type, which take long to print and longer to read.
_VECTOR_REGISTER = re.compile(r".mm")


@dataclass(frozen=True)
class Value:
    """A variable, a watch or a member. `children` are read only if the value's path is among those `expanded`.

    If reading has `failed`, `text` says why.
    """

    name: str
    text: str
    type: str = ""
    expandable: bool = False
    children: tuple["Value", ...] = ()
    failed: bool = False


def watched(debugger: Debugger, expressions: Sequence[str], expanded: Collection[ValuePath]) -> list[Value]:
    """Returns the expressions' values, with children for those at the `expanded` paths."""
    return [_read(debugger, expression, expanded) for expression in expressions]


def local_values(debugger: Debugger, expanded: Collection[ValuePath]) -> list[Value]:
    """Returns the chosen frame's variables, with children for those at the `expanded` paths."""
    values = []
    for name, row in _local_rows(debugger).items():
        type_name = row.get("type", "")
        if "value" in row and (name,) not in expanded:
            values.append(Value(name, row["value"], type_name, expandable=_points_to_something(type_name)))
        else:
            values.append(_read(debugger, name, expanded, is_array=type_name.endswith("]")))
    return values


def registers(debugger: Debugger) -> list[Value]:
    """Returns the registers of the thread in focus, without the host's vector registers."""

    def read_names() -> list[str]:
        return list(debugger.gdb.ask("-data-list-register-names")["register-names"])

    on_gpu = bool(debugger.here.focus)
    names = debugger.remembered(("registers", on_gpu), read_names)
    numbers = [str(number) for number, name in enumerate(names) if _is_worth_showing(name)]
    # N asks for each register's natural format.
    answer = debugger.gdb.ask(f"-data-list-register-values --skip-unavailable N {' '.join(numbers)}")
    return [Value(names[int(row["number"])], row["value"]) for row in answer["register-values"]]


def across_lanes(debugger: Debugger, expressions: Sequence[str]) -> dict[str, dict[int, Value]]:
    """Returns the expressions and then the chosen frame's numeric variables, each with its value by lane.

    An inactive lane has no value, nor has a lane whose stack lacks the chosen frame.
    """
    warp = debugger.focus.warp_key
    local_names = [name for name, row in _local_rows(debugger).items() if _is_number(row)]
    values: dict[str, dict[int, Value]] = {name: {} for name in (*expressions, *local_names)}
    with debugger.looking_around() as position:
        for number, lane in enumerate(position.lanes):
            if lane.state is LaneState.INACTIVE:
                continue
            debugger.visit_lane(warp, number)
            try:
                if position.level:
                    debugger.gdb.ask(f"-stack-select-frame {position.level}")
                local_rows = _local_rows(debugger) if local_names else {}
            except Refused:  # A divergent lane may have a shorter stack.
                continue
            for name, by_lane in values.items():
                by_lane[number] = _read_flat(debugger, name, local_rows)
    return values


@contextmanager
def variable_object(debugger: Debugger, expression: str) -> Iterator[Fields]:
    """Provides gdb's object for an expression, and deletes it afterwards.

    An object that was kept would stay bound to the thread that it was made in.
    """
    variable = debugger.gdb.ask("-var-create v * {}", f"({expression})")  # Named v, in the current frame.
    try:
        yield variable
    finally:
        debugger.gdb.ask("-var-delete v")


def _local_rows(debugger: Debugger) -> dict[str, Fields]:
    """Returns gdb's row for each local variable, by name. Only variables of simple types have a value."""
    rows: dict[str, Fields] = {}
    for row in debugger.gdb.ask("-stack-list-variables --simple-values")["variables"]:
        rows.setdefault(row["name"], row)  # Of several with one name, the innermost is listed first.
    return rows


def _points_to_something(type_name: str) -> bool:
    bare = _QUALIFIER_OR_SPACE.sub("", type_name)
    return bare.endswith("*") and bare != "void*"


def _is_number(local_row: Fields) -> bool:
    type_name = local_row.get("type", "")
    return "value" in local_row and "*" not in type_name and "&" not in type_name


def _is_worth_showing(register: str) -> bool:
    return not _EMPTY_REGISTER.match(register) and not _VECTOR_REGISTER.match(register)


def _read(debugger: Debugger, expression: str, expanded: Collection[ValuePath], is_array: bool = False) -> Value:
    """Returns an expression's value, with its type and its expanded children."""
    try:
        # A local array may be all of shared memory, so it is read only when it is expanded.
        text = _FOLDED if is_array else _evaluate(debugger, expression)
        with variable_object(debugger, expression) as variable:
            value = _value_of(debugger, variable, (expression,), expanded)
    except Refused as error:
        return Value(expression, str(error), failed=True)
    return replace(value, text=text)


def _read_flat(debugger: Debugger, expression: str, local_rows: dict[str, Fields]) -> Value:
    """Returns only an expression's text. gdb is not asked again for a variable that is in `local_rows`."""
    row = local_rows.get(expression, {})
    if "value" in row:
        return Value(expression, row["value"])
    try:
        return Value(expression, _evaluate(debugger, expression))
    except Refused as error:
        return Value(expression, str(error), failed=True)


def _evaluate(debugger: Debugger, expression: str) -> str:
    try:
        return debugger.evaluate(f"({require_harmless(expression)})")
    except Refused as error:
        if "max-value-size" in str(error):  # The value is too large to print, but can be expanded.
            return _FOLDED
        raise


def _value_of(debugger: Debugger, variable: Fields, path: ValuePath, expanded: Collection[ValuePath]) -> Value:
    """Returns the value of one of gdb's variable objects."""
    has_children = int(variable.get("numchild", 0)) > 0
    children: tuple[Value, ...] = ()
    if has_children and path in expanded:
        children = tuple(_children(debugger, variable, path, expanded))
    text = variable.get("value", "")
    if _AGGREGATE.fullmatch(text):
        text = _FOLDED
    return Value(
        name=path[-1],
        text=text or "cannot be read",
        type=variable.get("type", ""),
        expandable=has_children,
        children=children,
        failed=not text,
    )


def _children(debugger: Debugger, parent: Fields, path: ValuePath, expanded: Collection[ValuePath]) -> Iterator[Value]:
    answer = debugger.gdb.ask(f"-var-list-children --all-values {{}} 0 {MOST_ELEMENTS}", parent["name"])
    for index, child in enumerate(answer.get("children", ())):
        # gdb puts a class's members below a child for each access specifier.
        if child["exp"] in _ACCESS_SPECIFIERS and "type" not in child:
            yield from _children(debugger, child, path, expanded)
        else:
            child_path = (*path, _child_name(child["exp"], index))
            yield _value_of(debugger, child, child_path, expanded)
    if answer.get("has_more") == "1":
        yield Value("…", f"To see the elements after these, watch NAME[{MOST_ELEMENTS}]@{MOST_ELEMENTS}.")


def _child_name(gdb_name: str, index: int) -> str:
    """Returns a name that no sibling has. An element is named by its index in brackets, in decimal."""
    if gdb_name.isdecimal():
        return f"[{gdb_name}]"
    if gdb_name.startswith("<anonymous"):
        return f"{gdb_name} {index}"
    return gdb_name
