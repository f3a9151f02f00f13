"""Reads and writes what became of a session's timed runs and extra passes.

An *extra pass* is one more run of the program, for what would spoil the timings. Each has a fixed run number below 0.
"""

from lxml import etree
from lxml.etree import _Element as Element

from cudaprof.collector.ending import Ending
from cudaprof.collector.passes import COUNTERS, PASSES, pass_of
from cudaprof.hardware.gpu import Gpu
from cudaprof.project.cpj.elements import add, add_text, child_text, flag, integer, read_child, text_of
from cudaprof.project.model import Outcome
from cudaprof.trace.manifest import Manifest, Problem, StoredProcess

# The counter pass keeps the element that existing projects have for it. Any other pass is a <pass name="...">.
PASS_TAGS = ("counter-pass", "pass")


def read_outcome(element: Element) -> Outcome:
    """Reads an <outcome>, or an element with one of the `PASS_TAGS`."""
    checksum = element.get("capture-checksum")
    manifest = Manifest(
        processes=tuple(map(_read_process, element.iterfind("process"))),
        devices=tuple(map(_read_device, element.iterfind("device"))),
        problems=tuple(map(_read_problem, element.iterfind("problem"))),
        tool=element.get("tool"),
        capture_checksum=None if checksum is None else _parse_checksum(checksum),
    )
    return Outcome(
        run=_read_run(element),
        rank=integer(element, "rank"),
        pending=flag(element, "pending"),
        ending=read_child(element, "ending", _read_ending),
        manifest=manifest,
    )


def _read_run(element: Element) -> int:
    if element.tag == "outcome":
        return int(element.attrib["run"])
    if element.tag == "counter-pass":
        return COUNTERS.run
    name = element.attrib["name"]
    for extra_pass in PASSES:
        if extra_pass.name == name:
            return extra_pass.run
    raise ValueError(f'line {element.sourceline}: this version of cudaprof knows no pass "{name}"')


def _read_ending(element: Element) -> Ending:
    return Ending(int(element.attrib["status"]), int(element.attrib["wall-ns"]), element.get("stopped-by"))


def _read_problem(element: Element) -> Problem:
    return Problem(element.attrib["code"], text_of(element), flag(element, "incomplete"), integer(element, "pid"))


def _read_process(element: Element) -> StoredProcess:
    tables = tuple(element.attrib["tables"].split())
    checksums = [_parse_checksum(text) for text in element.get("checksums", "").split()]
    if checksums and len(checksums) != len(tables):
        raise ValueError(f"line {element.sourceline}: there is not one checksum for each table")
    return StoredProcess(
        key=element.attrib["key"],
        tables=tables,
        shift_ns=integer(element, "shift-ns") or 0,
        rank=integer(element, "rank"),
        checksums=tuple(zip(tables, checksums, strict=False)),
    )


def _read_device(element: Element) -> Gpu:
    attributes = {key: int(text) for key, text in _attributes_of_child(element, "attributes")}
    state: dict[str, int | str] = {}
    for key, text in _attributes_of_child(element, "state"):
        state[key] = text if key == "driver_version" else int(text)
    return Gpu(child_text(element, "identity") or "", child_text(element, "name"), attributes, state)


def _attributes_of_child(parent: Element, tag: str) -> list[tuple[str, str]]:
    child = parent.find(tag)
    return [] if child is None else child.items()


def _parse_checksum(text: str) -> int:
    return int(text, 16)


def add_outcome(parent: Element, outcome: Outcome) -> None:
    manifest = outcome.manifest
    attributes = {"rank": outcome.rank, "pending": outcome.pending, "tool": manifest.tool}
    extra_pass = pass_of(outcome.run)
    if extra_pass is None:
        element = add(parent, "outcome", run=outcome.run, **attributes)
    elif extra_pass is COUNTERS:
        element = add(parent, "counter-pass", **attributes)
    else:
        element = add(parent, "pass", name=extra_pass.name, **attributes)
    if manifest.capture_checksum is not None:
        element.set("capture-checksum", f"{manifest.capture_checksum:08x}")

    if ending := outcome.ending:
        add(element, "ending", status=ending.status, wall_ns=ending.wall_ns, stopped_by=ending.stopped_by)
    for device in manifest.devices:
        _add_device(element, device)
    for process in manifest.processes:
        _add_process(element, process)
    for problem in manifest.problems:
        add_text(element, "problem", problem.message, code=problem.code, incomplete=problem.incomplete, pid=problem.pid)


def _add_device(parent: Element, device: Gpu) -> None:
    element = add(parent, "device")
    add_text(element, "identity", device.identity)
    add_text(element, "name", device.name)
    for tag, values in (("attributes", device.attributes), ("state", device.state)):
        if values:  # Not through `add`, which would turn the underscores in these names into dashes.
            etree.SubElement(element, tag, {key: str(value) for key, value in values.items()})


def _add_process(parent: Element, process: StoredProcess) -> None:
    checksums = [f"{process.checksum(table):08x}" for table in process.tables if process.checksums]
    add(
        parent,
        "process",
        key=process.key,
        tables=" ".join(process.tables),
        rank=process.rank,
        shift_ns=process.shift_ns or None,
        checksums=" ".join(checksums) or None,
    )
