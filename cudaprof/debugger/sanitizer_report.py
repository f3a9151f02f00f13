"""Reads compute-sanitizer's XML report and its log."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from lxml import etree
from lxml.etree import _Element as Element

from cudaprof.debugger.radix import Coordinates
from cudaprof.debugger.sanitizer import MOST_ERRORS, Check, CheckError, Tool
from cudaprof.errors import CudaprofError

_NO_LINES = "Some errors have no line. Build the program with `nvcc -lineinfo`, and with -g for the host's lines."
_MOST_QUOTED_WORDS = 60
# Two values of `CheckError.kind`.
_API_ERROR = "api"
_RACE = "race"

_LOG_PREFIX = "========="
# Its groups are an address, and the remark in the next line on where the address lies.
_NEAREST_ALLOCATION = re.compile(r"Access to (0x\w+) .*\n=+ +(and is .* allocation .*)")
# An error of compute-sanitizer itself. Races are logged in the same form, and are left out.
_COMPLAINT = re.compile(r"^=+ (?:Error|Internal Sanitizer Error): (?!Potential|Race|\w+ hazard)(.*)", re.MULTILINE)
_SUMMARY = re.compile(r"SUMMARY: (?P<count>\d+)")
_TOOLKIT_FILE = re.compile(r"/tmpxft_|/targets/[^/]+/include/|/cuda[^/]*/(bin/\.\./)?include/")
# The errors that CUDA calls return once a kernel has faulted.
_ECHO_OF_FAULT = re.compile("LaunchFailure|LAUNCH_FAILED|IllegalAddress|ILLEGAL_ADDRESS|MisalignedAddress|ErrorUnknown")


@dataclass(frozen=True)
class _Place:
    file: str | None = None
    line: int | None = None
    function: str | None = None


def read_check(tool: Tool, report: bytes, log: str, exit_code: int) -> Check:
    """Returns what a run of compute-sanitizer found. Raises if the run checked nothing."""
    errors = _without_repeats(_read_errors(report))
    errors = _with_nearest_allocations(errors, log)
    complaints = _COMPLAINT.findall(log)
    if any("before first instrumented" in complaint for complaint in complaints):
        raise CudaprofError("Nothing was checked: the program ended before it used CUDA. Its output may say why.")
    if not errors and "SUMMARY" not in log:
        last_words = log.replace(_LOG_PREFIX, "").split()[-_MOST_QUOTED_WORDS:]
        said = " ".join(last_words) or "nothing"
        raise CudaprofError(f"compute-sanitizer could not check the program (exit code {exit_code}). It said: {said}")

    warnings = [f"compute-sanitizer said: {complaint}" for complaint in complaints]
    if not errors:
        warnings += _doubts_about_clean_run(log, exit_code)
    is_complete = not warnings  # The warnings below cast no doubt on what was checked.
    if "not printed" in log or "Maximum number of" in log:
        warnings.append(f"There are more errors. compute-sanitizer reports the first {MOST_ERRORS:,}.")
    if any(not error.line for error in errors):
        warnings.append(_NO_LINES)
    return Check(tool, errors, warnings, is_complete)


def _doubts_about_clean_run(log: str, exit_code: int) -> list[str]:
    """Returns the reasons why a report without errors may not vouch for the program."""
    doubts = []
    summary = _SUMMARY.search(log)
    if summary and int(summary["count"]) > 0:
        doubts.append(f"compute-sanitizer counted {summary['count']} errors, but reported none of them.")
    if exit_code:
        doubts.append(f"The program failed with exit code {exit_code}, so only what it did until then was checked.")
    return doubts


def _with_nearest_allocations(errors: list[CheckError], log: str) -> list[CheckError]:
    """Adds to each message how far the error's address lies from an allocation, which only the log says."""
    remarks_by_address = dict(_NEAREST_ALLOCATION.findall(log))
    completed = []
    for error in errors:
        if remark := remarks_by_address.get(error.address):
            error = replace(error, message=f"{error.message} {remark}")
        completed.append(error)
    return completed


def _without_repeats(errors: Iterator[CheckError]) -> list[CheckError]:
    """Drops what only repeats an error: every CUDA call fails after a fault, and a race is reported for each byte."""
    kept = []
    known_races = set()
    has_faulted = False
    for error in errors:
        if error.kind != _API_ERROR:
            has_faulted = True
        elif has_faulted and _ECHO_OF_FAULT.search(error.message):
            continue
        if error.kind == _RACE:
            later_access = (error.thread, error.file, error.line)
            earlier_access = (error.other_thread, error.other_file, error.other_line)
            race = (error.block, later_access, earlier_access)
            if race in known_races:
                continue
            known_races.add(race)
        kept.append(error)
    return kept


def _read_errors(report: bytes) -> Iterator[CheckError]:
    if not report.strip():
        return
    # A report is cut short if the program was killed.
    parser = etree.XMLParser(recover=True, resolve_entities=False)
    root: Element | None = etree.fromstring(report, parser)
    if root is None:
        return
    for record in root.iterfind("record"):
        message = record.findtext("what/text")
        if not message:
            continue
        if record.findtext("kind") == "Hazard":
            yield _read_race(record, message)
        else:
            yield _read_error(record, message)


def _read_error(record: Element, message: str) -> CheckError:
    where = record.find("where")
    if where is None:
        where = _innermost_user_frame(record)
    place = _read_place(where)
    return CheckError(
        kind=_error_kind(record.findtext("kind", ""), message),
        message=message,
        file=place.file,
        line=place.line,
        function=place.function,
        block=_read_coordinates(record.find(".//blockIdx")),
        thread=_read_coordinates(record.find(".//threadIdx")),
        address=record.findtext("what/address"),
    )


def _read_race(record: Element, message: str) -> CheckError:
    earlier = record.find(".//thread0")
    later = record.find(".//thread1")
    if earlier is None or later is None:  # The report was cut short within this record.
        return CheckError(kind=_RACE, message=message)
    earlier_place = _read_place(earlier.find(".//where"))
    later_place = _read_place(later.find(".//where"))
    return CheckError(
        kind=_RACE,
        message=message,
        file=later_place.file,
        line=later_place.line,
        function=later_place.function,
        block=_read_coordinates(record.find(".//blockIdx")),
        thread=_read_coordinates(later.find(".//threadIdx")),
        address=record.findtext(".//address"),
        other_file=earlier_place.file,
        other_line=earlier_place.line,
        other_thread=_read_coordinates(earlier.find(".//threadIdx")),
    )


def _error_kind(reported_kind: str, message: str) -> str:
    """Returns our name for a kind of error. The report calls every bad access Precise."""
    if reported_kind == "Precise":
        if "misaligned" in message:
            return "misaligned"
        if " write " in message:
            return "invalid write"
        if " read " in message:
            return "invalid read"
        return "invalid access"
    if reported_kind == "Initcheck" or "uninitialized" in message.lower():
        return "uninitialised read"
    return reported_kind.lower()


def _innermost_user_frame(record: Element) -> Element | None:
    """Returns the first frame of the host's stack that has a source outside the CUDA toolkit."""
    for frame in record.iterfind("hostStack/frame[path]"):
        if not _TOOLKIT_FILE.search(frame.findtext("path", "")):
            return frame
    return None


def _read_place(element: Element | None) -> _Place:
    if element is None:
        return _Place()
    line = int(element.findtext("line") or 0)
    return _Place(file=element.findtext("path"), line=line or None, function=element.findtext("func"))


def _read_coordinates(element: Element | None) -> Coordinates | None:
    if element is None:
        return None
    return tuple(int(element.findtext(axis) or 0) for axis in "xyz")
