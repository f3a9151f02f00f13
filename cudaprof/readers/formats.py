"""Declares the file formats of other tools, and reads a file or a folder in any of these formats.

A format is recognised by its signs, which declaration.py defines. Where several fit, the highest `certainty` wins.
"""

from pathlib import Path

from cudaprof.readers.declaration import (
    AllFiles,
    EachFile,
    Format,
    JsonSign,
    Magic,
    NearMiss,
    PickleKey,
    SqliteTable,
    TextSign,
)
from cudaprof.readers.destination import Destination, blaming
from cudaprof.readers.driver.reader import read_driver_logs
from cudaprof.readers.folders import choose_files, read_ranks
from cudaprof.readers.jax.reader import read_jax_trace
from cudaprof.readers.ncu.reader import read_ncu_csv, read_ncu_report, read_ncu_text
from cudaprof.readers.nsys.sqlite import read_nsys_report, read_nsys_sqlite
from cudaprof.readers.nsys.stats.reader import read_nsys_stats
from cudaprof.readers.nvprof.log import read_nvprof_log
from cudaprof.readers.nvprof.sqlite import read_nvprof_sqlite
from cudaprof.readers.pytorch.reader import read_kineto
from cudaprof.readers.recognising import recognise
from cudaprof.readers.snapshot.reader import read_snapshot
from cudaprof.readers.spool.env_folder import spools_in
from cudaprof.system.progress import Progress
from cudaprof.trace.manifest import Manifest

_TIME_UNIT = r"\([^()\n]{0,2}s\)"  # Such as (ns).
_CELL_END = r'"?\s{0,40}[,;\t|]'


def _line_with(*words: str, certainty: int) -> TextSign:
    """Returns the sign of a line that has all these patterns as whole words, in any order."""
    lookaheads = "".join(rf"(?=.*(?<![a-z]){word}(?![a-z]))" for word in words)
    return TextSign(f"(?m)^{lookaheads}", certainty=certainty)


# These two have names because other code refers to them.
_NSYS_DATABASE = Format(
    tool="nsys",
    reader=EachFile(read_nsys_sqlite),
    signs=(SqliteTable("StringIds", written_by="Nsight Systems", certainty=1),),
)
DRIVER_LOG = Format(
    tool="driver",
    reader=AllFiles(read_driver_logs),
    signs=(
        TextSign("_profile_log_version", certainty=70),
        _line_with("method", "gpu.?time", certainty=10),
    ),
    belongs_to_projects=True,
)

# A new format needs only an entry here. The order of the entries has no meaning.
FORMATS = (
    _NSYS_DATABASE,
    DRIVER_LOG,
    # The report of Nsight Systems, .nsys-rep.
    Format(
        tool="nsys",
        reader=EachFile(read_nsys_report),
        signs=(Magic(b"NVIDIA Tegra Profiler Report"),),
        exported_as=_NSYS_DATABASE,
    ),
    # What `nsys stats` prints.
    Format(
        tool="nsys (log)",
        reader=AllFiles(read_nsys_stats),
        signs=(
            _line_with(
                f"total time {_TIME_UNIT}",
                "(?:instances|num calls|count|operations)",
                "(?:name|operation)",
                certainty=30,
            ),
            _line_with(f"duration {_TIME_UNIT}", "corr.?id", certainty=30),
            _line_with(f"(?:kernel dur|kavg) {_TIME_UNIT}", "kernel name", certainty=30),
            _line_with(r"total \([kmg]?i?b\)", "operation", certainty=30),
            NearMiss(
                r"start \(ns\)|migration size \(",
                "a report of `nsys stats` without CUDA calls. Open its .nsys-rep or .sqlite",
            ),
        ),
        is_job_output=True,
    ),
    # The database of nvprof and nvvp.
    Format(
        tool="nvprof",
        reader=EachFile(read_nvprof_sqlite),
        signs=(SqliteTable("StringTable", written_by="nvprof"),),
    ),
    # What nvprof prints.
    Format(
        tool="nvprof (log)",
        reader=EachFile(read_nvprof_log),
        signs=(
            TextSign(r"==\d{0,9}==+ (?:nvprof is|profiling (?:application|result))", certainty=50),
            # With a unit after it, `Start` is a title of `nsys stats`.
            _line_with(r"start(?! \()", "duration", "name", "stream", certainty=20),
            _line_with(r"time\(%\)", "calls", "avg", "name", certainty=20),
            _line_with("invocations", "(?:metric|event).name", "avg", certainty=20),
        ),
    ),
    # The CSV of Nsight Compute.
    Format(
        tool="ncu",
        reader=EachFile(read_ncu_csv),
        signs=(
            _line_with("kernel.?name", "process.?id", certainty=60),
            NearMiss(
                rf'"?address{_CELL_END}\s*"?source',
                "the source page of Nsight Compute, which has no launches. Use --page raw or details",
                certainty=2,
            ),
            NearMiss(
                "==prof==",
                "output of Nsight Compute without results. If ncu wrote a report, open that",
                certainty=1,
            ),
        ),
    ),
    # The report of Nsight Compute, .ncu-rep.
    Format(
        tool="ncu",
        reader=EachFile(read_ncu_report),
        signs=(Magic(b"NVR\0"),),
    ),
    # What Nsight Compute prints without --csv.
    Format(
        tool="ncu",
        reader=EachFile(read_ncu_text),
        signs=(
            TextSign(r", context \d+, stream \d+", certainty=40),
            TextSign(r"(?:cc \d+\.\d|grid size \d+), invocations \d", certainty=40),
        ),
        is_job_output=True,
    ),
    # PyTorch's trace. Any Chrome trace that is no other tool's is taken for one.
    Format(
        tool="torch.profiler",
        reader=EachFile(read_kineto),
        signs=(JsonSign(""),),
    ),
    # PyTorch's memory snapshot, or only its list of segments.
    Format(
        tool="PyTorch (snapshot)",
        reader=EachFile(read_snapshot),
        signs=(PickleKey("segments"), PickleKey("total_size")),
        is_job_output=True,
    ),
    # JAX's trace.
    Format(
        tool="jax.profiler",
        reader=EachFile(read_jax_trace),
        signs=(JsonSign(r'"name": ?"[^"]{0,200}/(?:device:GPU:\d|host:CPU)', certainty=1),),
        run_folder="plugins/profile/*/",
        copy_name="perfetto_trace.json.gz",
        twin_suffix=".xplane.pb",
    ),
)


def files_in(folder: Path) -> list[Path]:
    """Lists the files to read for a folder: its spools (our collector's files), or else all visible files."""
    # A tool may put its run in a subfolder, which then takes the folder's place.
    for format in FORMATS:
        if format.run_folder:
            runs = list(folder.glob(format.run_folder))
            if len(runs) == 1:
                folder = runs[0]
    if spools := spools_in(folder):
        return spools
    visible = [path for path in folder.iterdir() if not path.name.startswith(".")]
    return sorted(path for path in visible if path.is_file())


def read_file(path: Path, folder: Path, progress: Progress, rank: int | None = None) -> Manifest:
    """Writes the tables of a file, or of a folder of ranks, into `folder`, which must exist."""
    to = Destination(folder, progress, rank)
    if path.is_dir():
        format, paths = choose_files(path, files_in(path), FORMATS, to)
    else:
        format = recognise(path, FORMATS, progress)
        paths = [path]
    if len(paths) > 1 and isinstance(format.reader, EachFile):
        return read_ranks(format, paths, folder, to)
    with blaming(path):
        format.reader.read(paths, to)
    return to.manifest(format.tool)
