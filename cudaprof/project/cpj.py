"""A project as XML. resources/cpj-5.xsd defines the format."""

import re
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote, unquote

from lxml import etree
from lxml.etree import _Element as Element

from cudaprof.collector.counting import Counting
from cudaprof.collector.ending import Ending
from cudaprof.collector.settings import Collector, Settings, parse_traces
from cudaprof.debugger.plan import Breakpoint, Plan
from cudaprof.errors import CudaprofError
from cudaprof.hardware.gpu import Gpu
from cudaprof.project.model import COUNTER_PASS, Outcome, Project, Session
from cudaprof.readers.classic.signs import is_classic
from cudaprof.resources import RESOURCES
from cudaprof.trace.manifest import Manifest, Problem, StoredProcess
from cudaprof.trace.selection import Selection

VERSION = "5"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
T = TypeVar("T")


class BrokenProject(CudaprofError):
    pass


def parse(data: bytes, path: Path) -> Project:
    if is_classic(path, data):
        raise CudaprofError(
            f"{path} is a project of NVIDIA's CUDA Visual Profiler, which is never changed. Save it in our "
            f"format with `cudaprof copy {path.name} new.cpj`, or under another name in the window."
        )
    if not data.strip() or data.startswith(b"version https://git-lfs"):
        cause = "a Git LFS pointer, not the file itself. Run `git lfs pull`" if data.strip() else "it is empty"
        raise BrokenProject(f"{path} is not a valid project: {cause}.")
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(data, parser)
        _check_version(root, path)
        if next(root.iter(etree.Entity), None) is not None:
            raise ValueError("it uses XML entities")
        etree.XMLSchema(etree.fromstring((RESOURCES / f"cpj-{VERSION}.xsd").read_bytes())).assertValid(root)
        return Project(
            _child(root, "settings", _read_settings),
            tuple(map(_read_session, root.iterfind("session"))),
            _child(root, "debugging", _read_plan) or Plan(),
        )
    except (etree.LxmlError, ValueError) as error:
        raise BrokenProject(f"{path} is not a valid project: {error}. It was left as it is.") from error


def _check_version(root: Element, path: Path) -> None:
    version = root.get("version", "")
    if root.tag != "cpj" or version == VERSION:
        return
    if version.isdecimal() and int(version) > int(VERSION):
        raise CudaprofError(
            f"{path} is from a newer version of cudaprof (format {version}). Update cudaprof to open it."
        )


def _child(parent: Element, tag: str, read: Callable[[Element], T]) -> T | None:
    child = parent.find(tag)
    return None if child is None else read(child)


def _text(element: Element) -> str:
    text = element.text or ""
    return unquote(text, errors="surrogateescape") if element.get("encoding") else text


def _attribute(element: Element, name: str, convert: Callable[[str], T]) -> T | None:
    value = element.get(name)
    return None if value is None else convert(value.strip())


def _flag(element: Element, name: str) -> bool:
    return _attribute(element, name, str) in ("true", "1")


def _read_settings(element: Element) -> Settings:
    variables = (_text(variable).partition("=") for variable in element.iterfind("variable"))
    try:
        return Settings(
            program=_child(element, "program", _text) or "",
            arguments=tuple(map(_text, element.iterfind("argument"))),
            working_folder=_child(element, "working-folder", _text),
            environment=tuple((name, value) for name, _, value in variables),
            withheld=tuple(map(_text, element.iterfind("withheld-variable"))),
            collector=_attribute(element, "collector", Collector) or Collector.CUPTI,
            time_limit_s=_attribute(element, "time-limit-s", float),
            repeats=_attribute(element, "repeats", int) or 1,
            all_api_calls=_flag(element, "all-api-calls"),
            traces=parse_traces(element.get("trace", "").split()),
            counting=_child(element, "counters", _read_counting),
            host=element.get("host"),
            frame=_attribute(element, "frame", int),
            source_map=tuple(
                (_child(pair, "there", _text) or "", _child(pair, "here", _text) or "")
                for pair in element.iterfind("source-map")
            ),
            selection=Selection(
                delay_s=_attribute(element, "delay-s", float) or 0,
                duration_s=_attribute(element, "duration-s", float),
                nvtx_range=_child(element, "nvtx-range", _text),
                profiler_api=_flag(element, "profiler-api"),
                skip_kernels=_attribute(element, "skip-kernels", int) or 0,
                take_kernels=_attribute(element, "take-kernels", int),
            ),
        )
    except CudaprofError as error:
        raise ValueError(f"line {element.sourceline}: {error}".removesuffix(".")) from error


def _read_counting(element: Element) -> Counting:
    skip, take = (int(element.attrib[key]) for key in ("skip", "take"))
    return Counting(tuple(element.attrib["read"].split()), _child(element, "kernels", _text) or "", skip, take)


def _read_plan(element: Element) -> Plan:
    def read_breakpoint(each: Element) -> Breakpoint:
        file, function, condition = (_child(each, tag, _text) or "" for tag in ("file", "function", "condition"))
        return Breakpoint(file, int(each.findtext("line", "0")), function, condition, not _flag(each, "disabled"))

    breakpoints = tuple(map(read_breakpoint, element.iterfind("breakpoint")))
    return Plan(breakpoints, tuple(map(_text, element.iterfind("watch"))), _flag(element, "at-every-launch"))


def _read_session(element: Element) -> Session:
    return Session(
        id=element.attrib["id"],
        name=_child(element, "name", _text) or "",
        created=datetime.fromisoformat(element.attrib["created"].strip()).astimezone(),
        settings=_child(element, "settings", _read_settings),
        imported_from=_child(element, "imported-from", _text),
        job=element.get("job"),
        host_folder=element.get("host-folder"),
        ranks=_attribute(element, "ranks", int) or 1,
        outcomes=tuple(map(_read_outcome, element.iterfind("outcome"))),
        note=_child(element, "note", _text) or "",
        counter_pass=_child(element, "counter-pass", _read_outcome),
    )


def _read_outcome(element: Element) -> Outcome:
    manifest = Manifest(
        tuple(map(_read_process, element.iterfind("process"))),
        tuple(map(_read_device, element.iterfind("device"))),
        tuple(
            Problem(p.attrib["code"], _text(p), _flag(p, "incomplete"), _attribute(p, "pid", int))
            for p in element.iterfind("problem")
        ),
        element.get("tool"),
        capture_checksum=_attribute(element, "capture-checksum", _read_checksum),
    )
    ending = _child(
        element, "ending", lambda e: Ending(int(e.attrib["status"]), int(e.attrib["wall-ns"]), e.get("stopped-by"))
    )
    run = COUNTER_PASS if element.tag == "counter-pass" else int(element.attrib["run"])
    return Outcome(run, _attribute(element, "rank", int), _flag(element, "pending"), ending, manifest)


def _read_process(element: Element) -> StoredProcess:
    shift_ns, rank = (_attribute(element, name, int) for name in ("shift-ns", "rank"))
    tables = tuple(element.attrib["tables"].split())
    checksums = [_read_checksum(text) for text in element.get("checksums", "").split()]
    if checksums and len(checksums) != len(tables):
        raise ValueError(f"line {element.sourceline}: there is not one checksum for each table")
    return StoredProcess(
        element.attrib["key"], tables, shift_ns or 0, rank, tuple(zip(tables, checksums, strict=False))
    )


def _read_checksum(text: str) -> int:
    return int(text, 16)


def _read_device(element: Element) -> Gpu:
    attributes, state = (_child(element, tag, lambda e: dict(e.items())) or {} for tag in ("attributes", "state"))
    return Gpu(
        _child(element, "identity", _text) or "",
        _child(element, "name", _text),
        {key: int(value) for key, value in attributes.items()},
        {key: value if key == "driver_version" else int(value) for key, value in state.items()},
    )


def serialize(project: Project) -> bytes:
    root = etree.Element("cpj", version=VERSION)
    _add_settings(root, project.settings)
    _add_plan(root, project.debugging)
    for session in project.sessions:
        created = session.created.isoformat(timespec="seconds")
        ranks = session.ranks if session.job else None
        element = _add(
            root,
            "session",
            id=session.id,
            created=created,
            job=session.job,
            ranks=ranks,
            host_folder=session.host_folder,
        )
        _add_text(element, "name", session.name)
        _add_text(element, "note", session.note or None)
        _add_settings(element, session.settings)
        _add_text(element, "imported-from", session.imported_from)
        for outcome in session.passes:
            _add_outcome(element, outcome)
    return etree.tostring(root, xml_declaration=True, encoding="UTF-8", pretty_print=True)


def _add(parent: Element, tag: str, **attributes: object) -> Element:
    """Attributes that are None or False are left out."""
    given = {key: value for key, value in attributes.items() if value is not None and value is not False}
    return etree.SubElement(
        parent, tag, {k.replace("_", "-"): "true" if v is True else str(v) for k, v in given.items()}
    )


def _add_text(parent: Element, tag: str, text: str | None, **attributes: object) -> None:
    if text is not None:
        encoding = "percent" if _NOT_XML.search(text) else None
        element = _add(parent, tag, encoding=encoding, **attributes)
        element.text = quote(text, errors="surrogateescape") if encoding else text


def _add_settings(parent: Element, settings: Settings | None) -> None:
    if settings is None:
        return
    selection = settings.selection
    element = _add(
        parent,
        "settings",
        host=settings.host,
        frame=settings.frame,
        collector=settings.collector.value,
        repeats=settings.repeats,
        time_limit_s=settings.time_limit_s,
        all_api_calls=settings.all_api_calls,
        trace=" ".join(settings.traces) or None,
        delay_s=selection.delay_s or None,
        duration_s=selection.duration_s,
        profiler_api=selection.profiler_api,
        skip_kernels=selection.skip_kernels or None,
        take_kernels=selection.take_kernels,
    )
    _add_text(element, "program", settings.program)
    for argument in settings.arguments:
        _add_text(element, "argument", argument)
    _add_text(element, "working-folder", settings.working_folder)
    for name, value in settings.environment:
        _add_text(element, "variable", f"{name}={value}")
    for name in settings.withheld:
        _add_text(element, "withheld-variable", name)
    _add_text(element, "nvtx-range", selection.nvtx_range)
    if counting := settings.counting:
        counters = _add(element, "counters", read=" ".join(counting.counters), skip=counting.skip, take=counting.take)
        _add_text(counters, "kernels", counting.kernels or None)
    for theirs, ours in settings.source_map:
        _add_text(pair := _add(element, "source-map"), "there", theirs)
        _add_text(pair, "here", ours)


def _add_plan(parent: Element, plan: Plan) -> None:
    if plan == Plan():
        return
    element = _add(parent, "debugging", at_every_launch=plan.at_every_launch)
    for each in plan.breakpoints:
        listed = _add(element, "breakpoint", disabled=not each.enabled)
        place = {"function": each.function} if each.function else {"file": each.file, "line": str(each.line)}
        for tag, text in (*place.items(), ("condition", each.condition or None)):
            _add_text(listed, tag, text)
    for watch in plan.watches:
        _add_text(element, "watch", watch)


def _add_outcome(parent: Element, outcome: Outcome) -> None:
    tag, run = ("counter-pass", None) if outcome.run == COUNTER_PASS else ("outcome", outcome.run)
    element = _add(parent, tag, run=run, rank=outcome.rank, pending=outcome.pending, tool=outcome.manifest.tool)
    if outcome.manifest.capture_checksum is not None:
        element.set("capture-checksum", f"{outcome.manifest.capture_checksum:08x}")
    if ending := outcome.ending:
        _add(element, "ending", status=ending.status, wall_ns=ending.wall_ns, stopped_by=ending.stopped_by)
    for device in outcome.manifest.devices:
        listed = _add(element, "device")
        _add_text(listed, "identity", device.identity)
        _add_text(listed, "name", device.name)
        for tag, values in (("attributes", device.attributes), ("state", device.state)):
            if values:
                etree.SubElement(listed, tag, {key: str(value) for key, value in values.items()})
    for process in outcome.manifest.processes:
        _add_process(element, process)
    for problem in outcome.manifest.problems:
        _add_text(
            element, "problem", problem.message, code=problem.code, incomplete=problem.incomplete, pid=problem.pid
        )


def _add_process(parent: Element, process: StoredProcess) -> None:
    tables = " ".join(process.tables)
    element = _add(
        parent, "process", key=process.key, tables=tables, rank=process.rank, shift_ns=process.shift_ns or None
    )
    if process.checksums:
        element.set("checksums", " ".join(f"{process.checksum(table):08x}" for table in process.tables))
