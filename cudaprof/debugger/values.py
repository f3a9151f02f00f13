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

Path = tuple[str, ...]
_ACCESS = ("public", "private", "protected")
_UNNAMED_REGISTER = re.compile(r"$|\(dummy|U?[RP]Z$|U?PT$")


@dataclass(frozen=True)
class Value:
    """`children` are there if it was asked for expanded. If it has `failed`, `text` says why."""

    name: str
    text: str
    type: str = ""
    expandable: bool = False
    children: tuple["Value", ...] = ()
    failed: bool = False


def watched(debugger: Debugger, expressions: Sequence[str], expanded: Collection[Path]) -> list[Value]:
    return [_read(debugger, expression, expanded) for expression in expressions]


def local_values(debugger: Debugger, expanded: Collection[Path]) -> list[Value]:
    return [
        Value(name, row["value"], row["type"], _is_pointer(row["type"]))
        if "value" in row and (name,) not in expanded
        else _read(debugger, name, expanded, is_array=row["type"].endswith("]"))
        for name, row in _locals(debugger).items()
    ]


def _is_pointer(type: str) -> bool:
    bare = re.sub(r"@\w+|\b(const|volatile|restrict|__restrict__)\b|\s", "", type)
    return bare.endswith("*") and bare != "void*"


def _locals(debugger: Debugger) -> dict[str, Fields]:
    """Of several with one name, the innermost, which is listed first."""
    found: dict[str, Fields] = {}
    for row in debugger.gdb.ask("-stack-list-variables --simple-values")["variables"]:
        found.setdefault(row["name"], {"type": ""} | row)
    return found


@contextmanager
def variable(debugger: Debugger, expression: str) -> Iterator[Fields]:
    """gdb's object for an expression. One that was kept would stay bound to the thread that it was made in."""
    made = debugger.gdb.ask("-var-create v * {}", f"({expression})")
    try:
        yield made
    finally:
        debugger.gdb.ask("-var-delete v")


def _read(debugger: Debugger, expression: str, expanded: Collection[Path], is_array: bool = False) -> Value:
    """A local array may be all of shared memory, so it is read only when it is expanded."""
    try:
        text = "{…}" if is_array else _evaluated(debugger, expression)
        with variable(debugger, expression) as made:
            return replace(_value(debugger, made, (expression,), expanded), text=text)
    except Refused as error:
        return Value(expression, str(error), failed=True)


def _evaluated(debugger: Debugger, expression: str) -> str:
    try:
        return debugger.evaluate(f"({require_harmless(expression)})")
    except Refused as error:
        if "max-value-size" in str(error):
            return "{…}"
        raise


def _value(debugger: Debugger, made: Fields, path: Path, expanded: Collection[Path]) -> Value:
    count = int(made.get("numchild", 0))
    children = tuple(_children(debugger, made, path, expanded)) if count and path in expanded else ()
    text = re.sub(r"^(\{\.\.\.\}|\[\w+\])$", "{…}", made.get("value", ""))
    return Value(path[-1], text or "cannot be read", made.get("type", ""), bool(count), children, not text)


def _children(debugger: Debugger, parent: Fields, path: Path, expanded: Collection[Path]) -> Iterator[Value]:
    """An element is named by its index in brackets, in decimal."""
    listed = debugger.gdb.ask(f"-var-list-children --all-values {{}} 0 {MOST_ELEMENTS}", parent["name"])
    for at, child in enumerate(listed.get("children", ())):
        if child["exp"] in _ACCESS and "type" not in child:
            yield from _children(debugger, child, path, expanded)
        else:
            name = child["exp"] + f" {at}" * child["exp"].startswith("<anonymous")
            yield _value(debugger, child, (*path, f"[{name}]" if name.isdecimal() else name), expanded)
    if listed.get("has_more") == "1":
        yield Value("…", f"To see the elements after these, watch NAME[{MOST_ELEMENTS}]@{MOST_ELEMENTS}.")


def registers(debugger: Debugger) -> list[Value]:
    gdb, on_gpu = debugger.gdb, bool(debugger.here.focus)
    names = debugger.remembered(("registers", on_gpu), lambda: gdb.ask("-data-list-register-names")["register-names"])
    # Vector registers come as unions of every type, which take long to print and longer to read.
    wanted = [n for n, name in enumerate(names) if not _UNNAMED_REGISTER.match(name) and not re.match(".mm|tmm", name)]
    rows = gdb.ask(f"-data-list-register-values --skip-unavailable N {' '.join(map(str, wanted))}")["register-values"]
    return [Value(names[int(row["number"])], row["value"]) for row in rows]


def across_lanes(debugger: Debugger, expressions: Sequence[str]) -> dict[str, dict[int, Value]]:
    """The watches, and then the chosen frame's numbers, by lane. An inactive lane has none."""
    focus, rows = debugger.focus, _locals(debugger)
    own = [name for name, row in rows.items() if "value" in row and not re.search(r"[*&]", row["type"])]
    found: dict[str, dict[int, Value]] = {name: {} for name in (*expressions, *own)}
    with debugger.looking_around() as here:
        for number, lane in enumerate(here.lanes):
            if lane.state is LaneState.INACTIVE:
                continue
            debugger.visit(focus.warp_key, number)
            try:
                if here.level:
                    debugger.gdb.ask(f"-stack-select-frame {here.level}")
                rows = _locals(debugger) if own else {}
            except Refused:
                continue
            for name, by_lane in found.items():
                by_lane[number] = (
                    Value(name, rows[name]["value"]) if "value" in rows.get(name, ()) else _plain(debugger, name)
                )
    return found


def _plain(debugger: Debugger, expression: str) -> Value:
    try:
        return Value(expression, _evaluated(debugger, expression))
    except Refused as error:
        return Value(expression, str(error), failed=True)
