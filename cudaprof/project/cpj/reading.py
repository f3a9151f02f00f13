"""Reads a .cpj, in the present version of our format or an older one."""

from datetime import datetime
from pathlib import Path

from lxml import etree
from lxml.etree import _Element as Element

from cudaprof.debugger.plan import Breakpoint, Plan
from cudaprof.errors import CudaprofError
from cudaprof.project.cpj.elements import child_text, child_texts, flag, integer, read_child
from cudaprof.project.cpj.outcomes import PASS_TAGS, read_outcome
from cudaprof.project.cpj.schema import VERSION, schema
from cudaprof.project.cpj.settings import read_settings
from cudaprof.project.model import Occasion, Project, Session
from cudaprof.readers.classic.signs import is_classic


class BrokenProject(CudaprofError):
    """A file that should be a project of ours, and is not a valid one."""


def parse(data: bytes, path: Path) -> Project:
    """Returns the project that a .cpj holds. `path` names the file in messages."""
    _refuse_other_contents(data, path)
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(data, parser)
        _refuse_newer_format(root, path)
        has_entities = next(root.iter(etree.Entity), None) is not None
        if has_entities:
            raise ValueError("it uses XML entities")
        schema().assertValid(root)
        return Project(
            settings=read_child(root, "settings", read_settings),
            sessions=tuple(map(_read_session, root.iterfind("session"))),
            debugging=read_child(root, "debugging", _read_plan) or Plan(),
        )
    except (etree.LxmlError, ValueError) as error:
        raise BrokenProject(f"{path} is not a valid project: {error}. It was left as it is.") from error


def _refuse_other_contents(data: bytes, path: Path) -> None:
    if is_classic(path, data):
        raise CudaprofError(
            f"{path} is a project of NVIDIA's CUDA Visual Profiler, which is never changed. Save it in our "
            f"format with `cudaprof copy {path.name} new.cpj`, or under another name in the window."
        )
    if not data.strip():
        raise BrokenProject(f"{path} is not a valid project: it is empty.")
    if data.startswith(b"version https://git-lfs"):
        cause = "a Git LFS pointer, not the file itself"
        raise BrokenProject(f"{path} is not a valid project: {cause}. Run `git lfs pull`.")


def _refuse_newer_format(root: Element, path: Path) -> None:
    version = root.get("version", "")
    if root.tag == "cpj" and version.isdecimal() and int(version) > int(VERSION):
        raise CudaprofError(
            f"{path} is from a newer version of cudaprof (format {version}). Update cudaprof to open it."
        )


def _read_plan(element: Element) -> Plan:
    breakpoints = tuple(map(_read_breakpoint, element.iterfind("breakpoint")))
    return Plan(breakpoints, child_texts(element, "watch"), flag(element, "at-every-launch"))


def _read_breakpoint(element: Element) -> Breakpoint:
    return Breakpoint(
        file=child_text(element, "file") or "",
        line=int(element.findtext("line", "0")),
        function=child_text(element, "function") or "",
        condition=child_text(element, "condition") or "",
        enabled=not flag(element, "disabled"),
    )


def _read_session(element: Element) -> Session:
    session = Session(
        id=element.attrib["id"],
        name=child_text(element, "name") or "",
        created=datetime.fromisoformat(element.attrib["created"].strip()).astimezone(),
        settings=read_child(element, "settings", read_settings),
        imported_from=child_text(element, "imported-from"),
        job=element.get("job"),
        host_folder=element.get("host-folder"),
        snapshot=Occasion(element.attrib["snapshot"]) if "snapshot" in element.attrib else None,
        ranks=integer(element, "ranks") or 1,
        outcomes=tuple(map(read_outcome, element.iterfind("outcome"))),
        note=child_text(element, "note") or "",
    )
    for child in element.iterchildren(*PASS_TAGS):
        outcome = read_outcome(child)
        if session.outcomes_of(outcome.run):
            raise ValueError(f"line {child.sourceline}: the session has this pass twice")
        session = session.with_outcome(outcome)
    return session
