"""The installed Nsight Systems, which alone can read its .nsys-rep files."""

import os
import shutil
import subprocess
from pathlib import Path

from cudaprof.errors import CudaprofError
from cudaprof.progress import Progress

_USUAL_PLACES = (
    "opt/nvidia/nsight-systems*/*/bin/nsys",
    "usr/local/cuda/bin/nsys",
    "opt/nvidia/nsight-compute/*/host/target-linux-*/nsys",
)


def find_nsys() -> Path:
    if chosen := os.environ.get("CUDAPROF_NSYS"):
        if not shutil.which(chosen):
            raise CudaprofError(f"CUDAPROF_NSYS names {chosen}, which is not a program. Point it at nsys.")
        return Path(chosen)
    if on_path := shutil.which("nsys"):
        return Path(on_path)
    for pattern in _USUAL_PLACES:
        if found := max(Path("/").glob(pattern), default=None):
            return found
    raise CudaprofError("Nsight Systems was not found. Install it and put nsys on PATH, or set CUDAPROF_NSYS to it.")


def export_sqlite(report: Path, target: Path, progress: Progress) -> None:
    try:
        nsys = find_nsys()
    except CudaprofError as error:
        raise CudaprofError(f"Only Nsight Systems can read {report}. {error}") from error
    progress.report("Exporting with nsys")
    command = [str(nsys), "export", "--type=sqlite", f"--output={target}", str(report.absolute())]
    with (
        subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
        ) as export,
        progress.interruptible(export.kill),
    ):
        output = export.communicate()[0]
    if export.returncode or not target.exists():
        said = " ".join(output.split()[-60:])
        raise CudaprofError(
            f"nsys could not export {report}. It may be damaged, or from a newer nsys. nsys said: {said}"
        )
