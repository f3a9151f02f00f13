"""What compute-sanitizer reports."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING

from cudaprof.debugger.radix import Coordinates, Radix
from cudaprof.errors import CudaprofError

if TYPE_CHECKING:
    from lxml.etree import _Element as Element

MOST_ERRORS = 1000
TITLES = {
    "Line": "Where it happened. For a CUDA call, that is on the host.",
    "Function": "The function that has the line.",
    "Block": "blockIdx.",
    "Thread": "threadIdx.",
    "Address": "What was accessed.",
    "Error": "In compute-sanitizer's words.",
}
NO_LINES = "Some errors have no line. Build the program with `nvcc -lineinfo`, and with -g for the host's lines."
_TOOLKITS_FILE = re.compile(r"/tmpxft_|/targets/[^/]+/include/|/cuda[^/]*/(bin/\.\./)?include/")
_AFTER_A_FAULT = re.compile("LaunchFailure|LAUNCH_FAILED|IllegalAddress|ILLEGAL_ADDRESS|MisalignedAddress|ErrorUnknown")


class Tool(StrEnum):
    MEMCHECK = "memcheck"
    RACECHECK = "racecheck"
    INITCHECK = "initcheck"


@dataclass(frozen=True)
class CheckError:
    """An error of a CUDA call has the host's place and no thread. In a race, `other_*` is the earlier access."""

    kind: str
    message: str
    file: str | None = None
    line: int | None = None
    function: str | None = None
    block: Coordinates | None = None
    thread: Coordinates | None = None
    address: str | None = None
    other_file: str | None = None
    other_line: int | None = None
    other_thread: Coordinates | None = None

    def with_files(self, change: Callable[[str], object]) -> "CheckError":
        file, other = (each and str(change(each)) for each in (self.file, self.other_file))
        return replace(self, file=file, other_file=other)

    def cells(self, radix: Radix) -> tuple[str, ...]:
        """For reading, under `TITLES`."""
        place, other_place = (
            f"{Path(file).name}:{line}" if file else ""
            for file, line in ((self.file, self.line), (self.other_file, self.other_line))
        )
        block, thread, other = (
            radix.show(each) if each else "" for each in (self.block, self.thread, self.other_thread)
        )
        detail = f", with thread {other}" + f" at {other_place}" * bool(other_place) if other else ""
        return place, self.function or "", block, thread, self.address or "", self.message + detail


@dataclass(frozen=True)
class Check:
    """Without errors, it vouches for the program only if it `is_complete`."""

    tool: Tool
    errors: list[CheckError]
    warnings: list[str]
    is_complete: bool


def read_check(tool: Tool, report: bytes, log: str, status: int) -> Check:
    near = dict(re.findall(r"Access to (0x\w+) .*\n=+ +(and is .* allocation .*)", log))  # The report lacks this.
    errors = [
        replace(each, message=f"{each.message} {near[each.address]}") if each.address in near else each
        for each in _without_echoes(list(_errors(report)))
    ]
    complaints = re.findall(
        r"^=+ (?:Error|Internal Sanitizer Error): (?!Potential|Race|\w+ hazard)(.*)", log, re.MULTILINE
    )
    if any("before first instrumented" in complaint for complaint in complaints):
        raise CudaprofError("Nothing was checked: the program ended before it used CUDA. Its output may say why.")
    if not errors and "SUMMARY" not in log:
        said = " ".join(log.replace("=========", "").split()[-60:]) or "nothing"
        raise CudaprofError(f"compute-sanitizer could not check the program (exit code {status}). It said: {said}")
    warnings = [f"compute-sanitizer said: {complaint}" for complaint in complaints]
    counted = re.search(r"SUMMARY: (\d+)", log)
    if not errors and counted and int(counted[1]):
        warnings.append(f"compute-sanitizer counted {counted[1]} errors, but reported none of them.")
    if status and not errors:
        warnings.append(f"The program failed with exit code {status}, so only what it did until then was checked.")
    is_complete = not warnings
    if "not printed" in log or "Maximum number of" in log:
        warnings.append(f"There are more errors. compute-sanitizer reports the first {MOST_ERRORS:,}.")
    return Check(tool, errors, warnings + [NO_LINES] * any(not each.line for each in errors), is_complete)


def _without_echoes(errors: list[CheckError]) -> list[CheckError]:
    """After a fault every CUDA call fails, and a race is reported for each of its bytes."""
    kept: dict[object, CheckError] = {}
    has_faulted = False
    for at, each in enumerate(errors):
        if not (has_faulted and each.kind == "api" and _AFTER_A_FAULT.search(each.message)):
            race = each.block, each.thread, each.file, each.line, each.other_thread, each.other_file, each.other_line
            kept.setdefault(race if each.kind == "race" else at, each)
        has_faulted = has_faulted or each.kind != "api"
    return list(kept.values())


def _errors(report: bytes) -> Iterator[CheckError]:
    """A report is cut short if the program was killed."""
    from lxml import etree

    root = etree.fromstring(report, etree.XMLParser(recover=True, resolve_entities=False)) if report.strip() else None
    for record in () if root is None else root.iterfind("record"):
        message, kind = record.findtext("what/text"), record.findtext("kind", "")
        if message:
            yield _race(record, message) if kind == "Hazard" else _error(record, _kind(kind, message), message)


def _kind(theirs: str, message: str) -> str:
    if theirs == "Precise":
        return (
            "misaligned"
            if "misaligned" in message
            else "invalid write"
            if " write " in message
            else "invalid read"
            if " read " in message
            else "invalid access"
        )
    return {"Initcheck": "uninitialised read"}.get(
        theirs, "uninitialised read" if "ninitialized" in message else theirs.lower()
    )


def _coordinates(element: "Element | None") -> Coordinates | None:
    return None if element is None else tuple(int(element.findtext(axis) or 0) for axis in "xyz")


def _place(element: "Element | None") -> tuple[str | None, int | None, str | None]:
    if element is None:
        return None, None, None
    return element.findtext("path"), int(element.findtext("line") or 0) or None, element.findtext("func")


def _error(record: "Element", kind: str, message: str) -> CheckError:
    callers = (f for f in record.iterfind("hostStack/frame[path]") if not _TOOLKITS_FILE.search(f.findtext("path", "")))
    where = record.find("where")
    block, thread = (_coordinates(record.find(f".//{tag}")) for tag in ("blockIdx", "threadIdx"))
    place = _place(next(callers, None) if where is None else where)
    return CheckError(kind, message, *place, block, thread, record.findtext("what/address"))


def _race(record: "Element", message: str) -> CheckError:
    first, second = (record.find(f".//thread{n}") for n in (0, 1))
    assert first is not None
    assert second is not None
    return CheckError(
        *("race", message, *_place(second.find(".//where"))),
        *(
            _coordinates(record.find(".//blockIdx")),
            _coordinates(second.find(".//threadIdx")),
            record.findtext(".//address"),
        ),
        *(*_place(first.find(".//where"))[:2], _coordinates(first.find(".//threadIdx"))),
    )
