"""The installed Nsight Systems and Nsight Compute, which are the only programs that can read their own reports."""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress

_PLAIN_LOCALE = {"LC_ALL": "C"}
# The blobs hold the sizes of NCCL's operations. An older nsys refuses the flag.
_BLOBS_FLAG = "--include-blobs"
_MOST_QUOTED_WORDS = 60


@dataclass(frozen=True)
class Program:
    """One of NVIDIA's programs. `usual_places` are patterns for its path, below the root folder."""

    title: str
    command: str
    usual_places: tuple[str, ...]

    @property
    def variable(self) -> str:
        """The environment variable by which the user gives the program's path."""
        return f"CUDAPROF_{self.command.upper().replace('-', '_')}"

    def find(self) -> Path:
        """Returns the program's path, from `variable`, PATH or `usual_places`. Raises if it is not found."""
        if chosen := os.environ.get(self.variable):
            path = shutil.which(chosen)
            if not path:
                raise CudaprofError(
                    f"{self.variable} names {chosen}, which is not a program. Point it at {self.command}."
                )
            return Path(path)
        if on_path := shutil.which(self.command):
            return Path(on_path)
        for pattern in self.usual_places:
            if newest := max(Path("/").glob(pattern), default=None):
                return newest
        raise CudaprofError(
            f"{self.title} was not found. Install it and put {self.command} on PATH, or set {self.variable} to it."
        )

    def knows(self, verb: str, flag: str, progress: Progress) -> bool:
        """Tells whether the program's help for a verb lists a flag. A program that is not found knows none."""
        try:
            _, output = progress.run([str(self.find()), verb, "--help"], _PLAIN_LOCALE)
        except CudaprofError:
            return False
        return flag in output

    def export(self, report: Path, arguments: list[str], target: Path, progress: Progress) -> None:
        """Runs the program with `arguments`, which must make it write `target` from `report`. Raises on failure."""
        try:
            command = [str(self.find()), *arguments]
        except CudaprofError as error:
            raise CudaprofError(f"Only {self.title} can read {report}. {error}") from error
        progress.report(f"Exporting with {self.command}")
        succeeded, output = progress.run(command, _PLAIN_LOCALE)
        if succeeded and target.exists():
            return
        if not output.strip() and target.exists():  # For ncu, the target is also the log that has its errors.
            output = target.read_text(errors="replace")
        said = " ".join(output.split()[-_MOST_QUOTED_WORDS:])
        raise CudaprofError(
            f"{self.command} could not export {report}. "
            f"It may be damaged, or from a newer {self.command}. {self.command} said: {said}"
        )


NSYS = Program(
    title="Nsight Systems",
    command="nsys",
    usual_places=(
        "opt/nvidia/nsight-systems*/*/bin/nsys",
        "usr/local/cuda/bin/nsys",
        "opt/nvidia/nsight-compute/*/host/target-linux-*/nsys",
    ),
)
NCU = Program(
    title="Nsight Compute", command="ncu", usual_places=("usr/local/cuda/bin/ncu", "opt/nvidia/nsight-compute/*/ncu")
)


@contextmanager
def exported(
    report: Path, export: Callable[[Path, Path, Progress], None], suffix: str, progress: Progress
) -> Iterator[Path]:
    """Gives a temporary export of the report. Errors that name the export are reworded to name the report."""
    with TemporaryDirectory(prefix="cudaprof-") as scratch:
        target = Path(scratch, f"export{suffix}")
        export(report, target, progress)
        try:
            yield target
        except CudaprofError as error:
            raise CudaprofError(str(error).replace(str(target), f"The export of {report}")) from error


def export_sqlite(report: Path, target: Path, progress: Progress) -> None:
    """Writes a report of Nsight Systems as a database."""
    flags = ["--type=sqlite", f"--output={target}"]
    if NSYS.knows("export", _BLOBS_FLAG, progress):
        flags.append(f"{_BLOBS_FLAG}=true")
    NSYS.export(report, ["export", *flags, str(report.absolute())], target, progress)


def export_csv(report: Path, target: Path, progress: Progress) -> None:
    """Writes the raw page of a report of Nsight Compute."""
    link = target.with_suffix(".ncu-rep")  # ncu goes by a report's suffix.
    link.symlink_to(report.absolute())
    page = ["--csv", "--page=raw", "--print-units=base", "--print-kernel-base=mangled"]
    NCU.export(report, ["--import", str(link), *page, "--log-file", str(target)], target, progress)


def report_date(target: Path, progress: Progress) -> str:
    """Returns the date of the report that `export_csv` wrote to `target`, as ncu prints it, or an empty text."""
    page = target.with_name("session.csv")
    link = target.with_suffix(".ncu-rep")  # `export_csv` has made it.
    arguments = ["--import", str(link), "--csv", "--page=session", "--log-file", str(page)]
    progress.run([str(NCU.find()), *arguments], _PLAIN_LOCALE)
    if not page.exists():
        return ""
    created = re.search(rb'(?m)^"Created","([\w :-]*)"', page.read_bytes())
    return created[1].decode() if created else ""
