"""The sessions in a project of NVIDIA's Visual Profiler.

The sessions' events are in logs beside the project file. That file does not name the logs, so they are found by name.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path, PureWindowsPath

from lxml import etree
from lxml.etree import _Element as Element

from cudaprof.errors import CudaprofError
from cudaprof.readers.classic.signs import is_classic_xml, read_bounded
from cudaprof.readers.destination import Destination, blaming, numbered_device
from cudaprof.readers.driver.reader import ProjectLog, read_project_logs
from cudaprof.readers.folders import PROJECT_SUFFIXES
from cudaprof.readers.formats import DRIVER_LOG, FORMATS, files_in
from cudaprof.readers.input.months import month_number
from cudaprof.readers.recognising import recognise
from cudaprof.system.progress import Progress
from cudaprof.text.decoding import decoded_xml
from cudaprof.trace.manifest import Manifest
from cudaprof.trace.writer import Device

_VERSION_1_0 = (
    "This is a plain-text project of the Visual Profiler 1.0. No sample of that format is known, so "
    "neither it nor its .csn files are read. Sessions are recovered from the profiler logs and CSVs "
    "beside it, under those files' names and without their settings."
)
_DEVICE_ATTRIBUTES = {
    "clock_rate": "clockFreq",
    "warp_size": "warpSize",
    "total_constant_memory": "totalConstMem",
    "max_registers_per_block": "maxRegPerBlock",
    "max_threads_per_block": "maxThreadPerBlock",
    "max_shared_memory_per_block": "maxShareMemPerBlock",
    "texture_alignment": "textureAlignment",
}
# A number with more digits might not fit a column of 32 bits.
_MOST_DIGITS = 9


@dataclass(frozen=True)
class ClassicSession:
    """A session of such a project. `missing` names the logs that should lie beside the project, and do not."""

    name: str
    logs: tuple[ProjectLog, ...]
    missing: tuple[str, ...] = ()
    program: str | None = None
    note: str = ""
    created: datetime | None = None
    # Whether the session was made from a log alone, because the project cannot be read.
    is_recovered: bool = False

    def read(self, folder: Path, progress: Progress) -> Manifest:
        """Writes the session's tables into `folder`."""
        to = Destination(folder, progress)
        if self.logs:
            with blaming(self.logs[0].path):
                read_project_logs(self.logs, self.program, to)
        for name in self.missing:
            to.warn("missing_file", f"{name} is not beside the project.", incomplete=True)
        if self.is_recovered:
            to.warn("version_1_0", _VERSION_1_0)
        return to.manifest(DRIVER_LOG.tool)


def classic_sessions(path: Path, progress: Progress) -> list[ClassicSession]:
    """Lists a project's sessions. No name in the project, and no link, leads to a file outside its folder."""
    folder = path.absolute().parent
    neighbours = [other for other in files_in(folder) if other.resolve().parent == folder.resolve()]
    data = read_bounded(path)
    if not is_classic_xml(data):  # Version 1.0 wrote plain text, which we cannot read.
        return _recovered_sessions(path, neighbours, progress)

    files_by_name = {other.name.lower(): other for other in neighbours}
    elements = _parse(path, data).iterfind("session")
    sessions = [_session(element, path.stem, files_by_name) for element in elements]
    if any(session.logs for session in sessions):
        return sessions
    missing = [session.missing[0] for session in sessions if session.missing]
    cause = f"{missing[0]} and any others must lie beside it" if missing else "it has none"
    raise CudaprofError(f"{path} is a project of the Visual Profiler without its sessions' data: {cause}.")


def _parse(path: Path, data: bytes) -> Element:
    parser = etree.XMLParser(encoding="utf-8", resolve_entities=False, no_network=True, remove_comments=True)
    try:
        return etree.fromstring(decoded_xml(data).encode(), parser)
    except (etree.LxmlError, ValueError) as error:
        message = f"{path} is a damaged or cut project of the Visual Profiler: {error}."
        raise CudaprofError(message) from error


def _recovered_sessions(path: Path, neighbours: Sequence[Path], progress: Progress) -> list[ClassicSession]:
    """Makes a session of each log beside a project, unless the log's name begins with another project's name."""
    projects = [other for other in neighbours if other.suffix.lower() in PROJECT_SUFFIXES]
    sessions = []
    for other in neighbours:
        # A log belongs to the project with the longest name that its own name begins with, or else to this project.
        claimants = [project.stem for project in projects if other.name.startswith(f"{project.stem}_")]
        owner = max(claimants, key=len, default=path.stem)
        if owner == path.stem and other not in projects and _is_driver_log(other, progress):
            name = other.stem.removeprefix(f"{path.stem}_")
            sessions.append(ClassicSession(name, (ProjectLog(other),), is_recovered=True))
    if not sessions:
        raise CudaprofError(f"{path}: {_VERSION_1_0} There are none.")
    return sessions


def _is_driver_log(path: Path, progress: Progress) -> bool:
    try:
        return recognise(path, FORMATS, progress) is DRIVER_LOG
    except CudaprofError:
        return False  # Any file may lie beside a project.


def _session(element: Element, project: str, files_by_name: dict[str, Path]) -> ClassicSession:
    """Reads a session's element. `files_by_name` has the files beside the project, by their lower-case names."""
    name = _text(element, "name")
    logs: dict[Path, ProjectLog] = {}
    missing = []
    for device, context in _contexts(element):
        file_names = _log_names(f"{project}_{name}", device, context)
        present = [file_name.lower() for file_name in file_names if file_name.lower() in files_by_name]
        path = files_by_name[present[0]] if present else None
        if path and path not in logs:  # One file cannot be the log of two contexts.
            logs[path] = ProjectLog(path, device, context)
        else:
            missing.append(file_names[0])
    return ClassicSession(
        name=name,
        logs=tuple(logs.values()),
        missing=tuple(missing),
        program=PureWindowsPath(_text(element, "progpath").strip('"')).name or None,
        note=_note(element),
        created=_date(_text(element, "datetime")),
    )


def _contexts(session: Element) -> list[tuple[Device, int | None]]:
    """Returns the device and the context of each log that a session should have."""
    contexts = []
    for element in session.findall("device") or [etree.Element("device")]:  # With no <device>, device 0 is meant.
        device = _device(element)
        numbers = [_number(context) for context in element.iterfind("context")] or [None]
        contexts += [(device, number) for number in numbers]
    return contexts


def _log_names(stem: str, device: Device, context: int | None) -> list[str]:
    """Returns the names that versions of the Visual Profiler give a log, the likeliest first."""
    on_device = f"_Device_{device.number}"
    in_context = f"_Context_{context or 0}"
    endings = [on_device, in_context] if context is None else [in_context, on_device]
    endings += [on_device + in_context, ""]
    return [f"{stem}{ending}.csv" for ending in endings]


def _note(session: Element) -> str:
    parts = []
    if command := f"{_text(session, 'progpath')} {_text(session, 'cmdlineargs')}".strip():
        parts.append(command)
    if folder := _text(session, "workdirpath"):
        parts.append(f"in {folder}")
    if when := _text(session, "datetime"):
        parts.append(f"recorded {when}")
    return ", ".join(parts)


def _device(element: Element) -> Device:
    major, _, minor = element.get("computeCapability", "").partition(".")
    attributes = {}
    for key, xml_key in _DEVICE_ATTRIBUTES.items():
        value = _integer(element.get(xml_key))
        if value is not None:
            attributes[key] = value
    return replace(
        numbered_device(_number(element) or 0, element.get("name")),
        major=_integer(major),
        minor=_integer(minor),
        multiprocessors=_integer(element.get("multProcessorCount")),
        further_attributes=attributes,
    )


def _text(element: Element, tag: str) -> str:
    return element.findtext(tag, "").strip()


def _number(element: Element) -> int | None:
    """Returns the number of a device or a context, which is an attribute or a child."""
    return _integer(element.get("id") or element.findtext("number"))


def _integer(text: str | None) -> int | None:
    if text and text.strip().isdecimal() and len(text) <= _MOST_DIGITS:
        return int(text)
    return None


def _date(text: str) -> datetime | None:
    """Returns None for a date whose month is not in English. The note keeps the text in any case."""
    try:
        day, month, year, time = text.split()
        return datetime.strptime(f"{day} {month_number(month)} {year} {time}", "%d %m %Y %H:%M:%S").astimezone()
    except (ValueError, OverflowError):
        return None
