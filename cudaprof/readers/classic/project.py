"""The sessions in a project of NVIDIA's Visual Profiler. Their events lie beside it, in files that it does not name."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path, PureWindowsPath

from lxml import etree
from lxml.etree import _Element as Element

from cudaprof.errors import CudaprofError
from cudaprof.readers.classic.driver_log import ProjectLog, read_project_logs
from cudaprof.readers.classic.signs import is_classic_xml, read_bounded
from cudaprof.readers.destination import Destination, blaming
from cudaprof.readers.formats import DRIVER_LOG, files_in, recognise
from cudaprof.system.progress import Progress
from cudaprof.trace.manifest import Manifest
from cudaprof.trace.writer import Device

VERSION_1_0 = (
    "This is a plain-text project of the Visual Profiler 1.0. No sample of that format is known, so neither it nor its "
    ".csn files are read. Sessions are recovered from the profiler logs and CSVs beside it, under those files' names "
    "and without their settings."
)
_PROJECTS = (".cpj", ".cvp")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_ATTRIBUTES = {
    "clock_rate": "clockFreq",
    "warp_size": "warpSize",
    "total_constant_memory": "totalConstMem",
    "max_registers_per_block": "maxRegPerBlock",
    "max_threads_per_block": "maxThreadPerBlock",
    "max_shared_memory_per_block": "maxShareMemPerBlock",
    "texture_alignment": "textureAlignment",
}


@dataclass(frozen=True)
class ClassicSession:
    name: str
    logs: tuple[ProjectLog, ...]
    missing: tuple[str, ...] = ()
    program: str | None = None
    note: str = ""
    created: datetime | None = None
    recovered: bool = False

    def read(self, folder: Path, progress: Progress) -> Manifest:
        to = Destination(folder, progress)
        if self.logs:
            with blaming(self.logs[0].path):
                read_project_logs(self.logs, self.program, to)
        for name in self.missing:
            to.warn("missing_file", f"{name} is not beside the project.", incomplete=True)
        if self.recovered:
            to.warn("version_1_0", VERSION_1_0)
        return to.manifest(DRIVER_LOG.tool)


def classic_sessions(path: Path, progress: Progress) -> list[ClassicSession]:
    """Only files in the project's own folder are read, whatever its sessions are called."""
    folder = path.absolute().parent
    beside = [other for other in files_in(folder) if other.resolve().parent == folder.resolve()]
    data = read_bounded(path)
    if not is_classic_xml(data):
        if not (recovered := list(_recovered(path, beside, progress))):
            raise CudaprofError(f"{path}: {VERSION_1_0} There are none.")
        return recovered
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True)
    try:
        root = etree.fromstring(data if data.startswith(b"<?xml") else data.decode("utf-8-sig", "replace"), parser)
    except (etree.LxmlError, ValueError) as error:
        raise CudaprofError(f"{path} is a damaged or cut project of the Visual Profiler: {error}.") from error
    by_name = {other.name.lower(): other for other in beside}
    sessions = [_session(element, path.stem, by_name) for element in root.iterfind("session")]
    if not any(session.logs for session in sessions):
        wanted = next(
            (f"{name} and any others must lie beside it" for s in sessions for name in s.missing), "it has none"
        )
        raise CudaprofError(f"{path} is a project of the Visual Profiler without its sessions' data: {wanted}.")
    return sessions


def _recovered(path: Path, beside: list[Path], progress: Progress) -> Iterator[ClassicSession]:
    """A file whose name begins with another project's belongs to that one."""
    stems = [other.stem for other in beside if other.suffix.lower() in _PROJECTS]
    for other in beside:
        owner = max((stem for stem in stems if other.name.startswith(f"{stem}_")), key=len, default=path.stem)
        with suppress(CudaprofError):
            if (
                owner == path.stem
                and other.suffix.lower() not in _PROJECTS
                and recognise(other, progress) is DRIVER_LOG
            ):
                yield ClassicSession(other.stem.removeprefix(f"{path.stem}_"), (ProjectLog(other),), recovered=True)


def _whole(text: str | None) -> int | None:
    return int(text) if text and text.strip().isdecimal() and len(text) < 10 else None


def _session(element: Element, project: str, by_name: dict[str, Path]) -> ClassicSession:
    name, program, arguments, folder, when = (
        element.findtext(tag, "").strip() for tag in ("name", "progpath", "cmdlineargs", "workdirpath", "datetime")
    )
    logs: dict[Path, ProjectLog] = {}
    missing = []
    for described in element.findall("device") or [etree.Element("device")]:
        device = _device(described)
        listed = [_whole(context.get("id") or context.findtext("number")) for context in described.iterfind("context")]
        for context in listed or [None]:
            on_device, in_context = f"_Device_{device.number}", f"_Context_{context or 0}"
            endings = (on_device, in_context) if context is None else (in_context, on_device)
            names = [f"{project}_{name}{ending}.csv" for ending in (*endings, on_device + in_context, "")]
            found = next((by_name[each.lower()] for each in names if each.lower() in by_name), None)
            if found and found not in logs:
                logs[found] = ProjectLog(found, device, context)
            else:
                missing.append(names[0])
    command = f"{program} {arguments}".strip()
    note = ", ".join(filter(None, [command, folder and f"in {folder}", when and f"recorded {when}"]))
    stem = PureWindowsPath(program.strip('"')).name or None
    return ClassicSession(name, tuple(logs.values()), tuple(missing), stem, note, _date(when))


def _device(element: Element) -> Device:
    number = _whole(element.get("id") or element.findtext("number")) or 0
    major, _, minor = element.get("computeCapability", "").partition(".")
    attributes = {ours: value for ours, key in _ATTRIBUTES.items() if (value := _whole(element.get(key))) is not None}
    device = Device(number, number, f"device:{number}", element.get("name"), _whole(major), _whole(minor))
    return replace(device, multiprocessors=_whole(element.get("multProcessorCount")), further_attributes=attributes)


def _date(text: str) -> datetime | None:
    """The month is in the user's language. The note keeps the text in any case."""
    with suppress(ValueError, OverflowError):
        day, month, year, time = text.lower().split()
        numbered = f"{day} {_MONTHS.index(month[:3]) + 1} {year} {time}"
        return datetime.strptime(numbered, "%d %m %Y %H:%M:%S").astimezone()
    return None
