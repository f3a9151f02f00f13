"""Recognises a file by its content, and hands it to its reader."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from cudaprof.errors import CudaprofError
from cudaprof.readers.classic.driver_log import read_driver_logs
from cudaprof.readers.destination import Destination, blaming
from cudaprof.readers.input.limits import MOST_BYTES_BEFORE_HEADER
from cudaprof.readers.input.sqlite_file import SqliteFile, open_sqlite
from cudaprof.readers.input.text_file import TextFile
from cudaprof.readers.jax.reader import read_jax_trace
from cudaprof.readers.ncu.reader import note_ncu_date, read_ncu_csv, read_ncu_text
from cudaprof.readers.nsys.sqlite import read_nsys_sqlite
from cudaprof.readers.nsys.stats import read_nsys_stats
from cudaprof.readers.nvidia_programs import export_csv, export_sqlite, report_date
from cudaprof.readers.nvprof.log import read_nvprof_log
from cudaprof.readers.nvprof.sqlite import read_nvprof_sqlite
from cudaprof.readers.parts import merged, read_parts
from cudaprof.readers.pytorch.reader import read_kineto
from cudaprof.readers.spool.env_folder import spools_in
from cudaprof.readers.spool.header import MAGIC
from cudaprof.system.progress import Progress
from cudaprof.text.log_lines import split_prefix
from cudaprof.trace.manifest import Manifest

Read = Callable[[Sequence[Path], Destination], None]

_READABLE = "`cudaprof manual` lists the formats that it reads."
_PIECE_BYTES = 1 << 20
_START_CHARACTERS = 4096
# A program may print a stray one, but a file that begins with more is no text.
_MOST_ZEROS = 4


class UnknownFormat(CudaprofError):
    """It may be no profile at all."""


@dataclass(frozen=True)
class Format:
    tool: str
    read: Read


def _each(read: Callable[[Path, Destination], None]) -> Read:
    def read_all(paths: Sequence[Path], to: Destination) -> None:
        for path in paths:
            with blaming(path):
                read(path, to)

    return read_all


def _database(read: Callable[[SqliteFile, Destination], None]) -> Callable[[Path, Destination], None]:
    def read_one(path: Path, to: Destination) -> None:
        with open_sqlite(path) as file:
            read(file, to)

    return read_one


def _exported(
    export: Callable[[Path, Path, Progress], None], suffix: str, read: Callable[[Path, Destination], None]
) -> Read:
    def read_one(path: Path, to: Destination) -> None:
        with TemporaryDirectory(prefix="cudaprof-") as scratch:
            export(path, target := Path(scratch, f"export{suffix}"), to.progress)
            try:
                read(target, to)
            except CudaprofError as error:
                raise CudaprofError(str(error).replace(str(target), f"The export of {path}")) from error

    return _each(read_one)


def _read_ncu_export(path: Path, to: Destination) -> None:
    read_ncu_csv(path, to)
    note_ncu_date(report_date(path, to.progress), to)


NSYS = Format("nsys", _each(_database(read_nsys_sqlite)))
NSYS_REPORT = Format("nsys", _exported(export_sqlite, ".sqlite", _database(read_nsys_sqlite)))
NVPROF = Format("nvprof", _each(_database(read_nvprof_sqlite)))
NVPROF_LOG = Format("nvprof (log)", _each(read_nvprof_log))
NCU = Format("ncu", _each(read_ncu_csv))
NCU_REPORT = Format("ncu", _exported(export_csv, ".csv", _read_ncu_export))
NCU_TEXT = Format("ncu", _each(read_ncu_text))
NSYS_STATS = Format("nsys (log)", read_nsys_stats)
JAX = Format("jax.profiler", _each(read_jax_trace))
KINETO = Format("torch.profiler", _each(read_kineto))
DRIVER_LOG = Format("driver", read_driver_logs)
# Those with a file for each rank. A worker is told which by its place here.
_OF_RANKS = (NSYS, NSYS_REPORT, NVPROF, NVPROF_LOG, NCU, NCU_REPORT, NCU_TEXT, KINETO, JAX)
# A job's log often lies beside the files that it tells of.
_PRINTED = (NSYS_STATS, NCU_TEXT)
_JAX_COPY = "perfetto_trace.json.gz"

_JSON = re.compile(r'\s*(\[\s*[{\]]|\{\s*["}]|[\[{]\s*$)')
_XLA_PROCESS = re.compile(r'"name": ?"[^"]{0,200}/(?:device:GPU:\d|host:CPU)')
_CELL_END = rb'"?\s{0,40}[,;\t|]'
_TIME_UNIT = r"\([^()\n]{0,2}s\)"


def _line_with(*words: str) -> bytes:
    return ("(?m)^" + "".join(rf"(?=.*(?<![a-z]){word}(?![a-z]))" for word in words)).encode()


# A line of each that the others lack, for text in lower case. The surest come first.
_SIGNS = {
    rb"_profile_log_version": DRIVER_LOG,
    _line_with("kernel.?name", "process.?id"): NCU,
    rb"==\d{0,9}==+ (?:nvprof is|profiling (?:application|result))": NVPROF_LOG,
    rb", context \d+, stream \d+|(?:cc \d+\.\d|grid size \d+), invocations \d": NCU_TEXT,
    _line_with(
        rf"total time {_TIME_UNIT}", "(?:instances|num calls|count|operations)", "(?:name|operation)"
    ): NSYS_STATS,
    _line_with(rf"duration {_TIME_UNIT}", "corr.?id"): NSYS_STATS,
    _line_with(rf"(?:kernel dur|kavg) {_TIME_UNIT}", "kernel name"): NSYS_STATS,
    _line_with(r"total \([kmg]?i?b\)", "operation"): NSYS_STATS,
    _line_with(r"start(?! \()", "duration", "name", "stream"): NVPROF_LOG,
    _line_with(r"time\(%\)", "calls", "avg", "name"): NVPROF_LOG,
    _line_with("invocations", "(?:metric|event).name", "avg"): NVPROF_LOG,
    _line_with("method", "gpu.?time"): DRIVER_LOG,
}
_NEAR_MISSES = {
    rb'"?address'
    + _CELL_END
    + rb'\s*"?source': "the source page of Nsight Compute, which has no launches. Use --page raw or details",
    rb"==prof==": "output of Nsight Compute without results. If ncu wrote a report, open that",
    rb"start \(ns\)|migration size \(": "a report of `nsys stats` without CUDA calls. Open its .nsys-rep or .sqlite",
}


def recognise(path: Path, progress: Progress) -> Format:
    with path.open("rb") as file:
        start = file.read(512)
    if start.startswith(b"SQLite format 3"):
        with open_sqlite(path) as database:
            if "StringIds" in database.tables:
                return NSYS
            if "StringTable" in database.tables:
                return NVPROF
        raise UnknownFormat(f"{path} is a SQLite database, but not one from Nsight Systems or nvprof. {_READABLE}")
    if start.startswith(b"NVIDIA Tegra Profiler Report"):
        return NSYS_REPORT
    if start.startswith(b"NVR\0"):
        return NCU_REPORT
    if start.startswith(MAGIC):
        raise CudaprofError(f"{path} is one process's part of a recording. Name its folder.")
    if b"<cpj" in start:
        raise UnknownFormat(f"{path} is a project. Open it under a name that ends in .cpj, or use `cudaprof copy`.")
    if start.startswith(b"version https://git-lfs"):
        raise CudaprofError(f"{path} is a Git LFS pointer, not the file itself. Run `git lfs pull`.")
    return _recognise_text(path, progress)


def _recognise_text(path: Path, progress: Progress) -> Format:
    with TextFile(path, progress).open() as (file, stream):
        text = file.read(_PIECE_BYTES).removeprefix("\ufeff")
        if not text.strip():
            cause = "is cut short" if stream.is_cut else "is empty"
            raise UnknownFormat(f"{path} {cause}. The profiler that wrote it may have been interrupted.")
        start = "\n".join(split_prefix(line)[1] for line in text.lstrip("\n")[:_START_CHARACTERS].split("\n"))
        if (is_json := _JSON.match(start)) and ('"traceEvents"' in text or '"ph"' in text):
            return JAX if _XLA_PROCESS.search(text) else KINETO
        if text.startswith("SQLite format 3"):
            raise CudaprofError(f"{path} is a packed database. Unpack it with gunzip.")
        cause = "in a format that cudaprof does not know"
        if text.count("\0", 0, _START_CHARACTERS) > _MOST_ZEROS:
            raise UnknownFormat(f"{path} is {cause}. {_READABLE}")
        for _ in range(MOST_BYTES_BEFORE_HEADER // _PIECE_BYTES):
            lowered = text.lower().replace("\xa0", " ").encode()
            if found := next((own for sign, own in _SIGNS.items() if re.search(sign, lowered)), None):
                return found
            cause = next((what for sign, what in _NEAR_MISSES.items() if re.search(sign, lowered)), cause)
            if not (more := file.read(_PIECE_BYTES)):
                break
            text = text[-1024:] + more
    if is_json:
        return KINETO
    raise UnknownFormat(f"{path} is {cause}. {_READABLE}")


def files_in(folder: Path) -> list[Path]:
    if len(jax_runs := list(folder.glob("plugins/profile/*/"))) == 1:
        folder = jax_runs[0]
    return spools_in(folder) or sorted(
        path for path in folder.iterdir() if path.is_file() and not path.name.startswith(".")
    )


def read_file(path: Path, folder: Path, progress: Progress, rank: int | None = None) -> Manifest:
    """Writes the tables of a file, or of a folder of ranks, into `folder`, which must exist."""
    to = Destination(folder, progress, rank)
    own, paths = _recognise_folder(path, to) if path.is_dir() else (recognise(path, progress), [path])
    if len(paths) == 1 or own not in _OF_RANKS:
        with blaming(path):
            own.read(paths, to)
        return to.manifest(own.tool)
    manifest, parts = read_parts(partial(_read_rank, _OF_RANKS.index(own)), paths, folder, progress)
    ranks, size = {rank for own, _ in parts for rank in own} - {None}, max(size for _, size in parts)
    if len(ranks) < len(paths):
        message = "Some files have the same rank, or none. If they are separate runs, open each by itself."
        to.warn("not_ranks", message)
    elif len(ranks) < size:
        to.warn("some_ranks", f"The folder holds only {len(ranks):,} of the job's {size:,} ranks.")
    return merged([manifest, to.manifest(own.tool)])


def _read_rank(
    format: int, path: Path, number: int, folder: Path, progress: Progress
) -> tuple[Manifest, tuple[set[int | None], int]]:
    own, to = _OF_RANKS[format], Destination(folder, progress, part=number)
    own.read([path], to)
    return to.manifest(own.tool), ({process.rank for process in to.processes}, to.job_size)


def _recognise_folder(folder: Path, to: Destination) -> tuple[Format, list[Path]]:
    found: dict[Format, list[Path]] = {}
    others = []
    for path in files_in(folder):
        try:
            found.setdefault(recognise(path, to.progress), []).append(path)
        except UnknownFormat:
            others.append(path.name)
    if NSYS in found and {path.stem for path in found.get(NSYS_REPORT, ())} <= {path.stem for path in found[NSYS]}:
        found.pop(NSYS_REPORT, None)  # They have been exported already.
    if found.keys() - _PRINTED:
        others += [path.name for printed in _PRINTED for path in found.pop(printed, ())]
    if len(found.get(JAX, ())) > 1:
        found[JAX] = [path for path in found[JAX] if path.name != _JAX_COPY]
    if JAX in found:
        others = [name for name in others if not name.endswith(".xplane.pb")]  # JAX writes the same events there.
    projects = [name for name in others if name.lower().endswith((".cpj", ".cvp"))]
    if projects and found.keys() <= {DRIVER_LOG}:
        raise CudaprofError(f"{folder} is a folder with projects. Name one of them, such as {folder / projects[0]}.")
    if len(found) != 1:
        some = " and ".join(paths[0].name for paths in list(found.values())[:2])
        cause = f"files of different kinds, such as {some}" if found else "no profile"
        raise CudaprofError(f"{folder} is a folder with {cause}. Name one file, or a folder with the ranks of one run.")
    if others:
        to.warn(
            "other_files",
            f"Empty and unknown files were passed over: {', '.join(others[:5])}{', …' * (len(others) > 5)}.",
        )
    return next(iter(found.items()))
