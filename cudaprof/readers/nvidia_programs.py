"""The installed Nsight Systems and Nsight Compute, which alone can read their reports."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress


@dataclass(frozen=True)
class Program:
    title: str
    command: str
    usual_places: tuple[str, ...]

    @property
    def variable(self) -> str:
        return f"CUDAPROF_{self.command.upper().replace('-', '_')}"

    def find(self) -> Path:
        variable = self.variable
        if chosen := os.environ.get(variable):
            if not (named := shutil.which(chosen)):
                raise CudaprofError(f"{variable} names {chosen}, which is not a program. Point it at {self.command}.")
            return Path(named)
        if on_path := shutil.which(self.command):
            return Path(on_path)
        for pattern in self.usual_places:
            if found := max(Path("/").glob(pattern), default=None):
                return found
        raise CudaprofError(
            f"{self.title} was not found. Install it and put {self.command} on PATH, or set {variable} to it."
        )

    def export(self, report: Path, arguments: list[str], target: Path, progress: Progress) -> None:
        """`arguments` make it write `target`."""
        try:
            command = [str(self.find()), *arguments]
        except CudaprofError as error:
            raise CudaprofError(f"Only {self.title} can read {report}. {error}") from error
        progress.report(f"Exporting with {self.command}")
        succeeded, output = progress.run(command, {"LC_ALL": "C"})
        if not succeeded or not target.exists():
            if not output.strip() and target.exists():
                output = target.read_text(errors="replace")
            said, name = " ".join(output.split()[-60:]), self.command
            raise CudaprofError(
                f"{name} could not export {report}. It may be damaged, or from a newer {name}. {name} said: {said}"
            )


NSYS = Program(
    "Nsight Systems",
    "nsys",
    (
        "opt/nvidia/nsight-systems*/*/bin/nsys",
        "usr/local/cuda/bin/nsys",
        "opt/nvidia/nsight-compute/*/host/target-linux-*/nsys",
    ),
)
NCU = Program("Nsight Compute", "ncu", ("usr/local/cuda/bin/ncu", "opt/nvidia/nsight-compute/*/ncu"))


def export_sqlite(report: Path, target: Path, progress: Progress) -> None:
    NSYS.export(report, ["export", "--type=sqlite", f"--output={target}", str(report.absolute())], target, progress)


def export_csv(report: Path, target: Path, progress: Progress) -> None:
    """ncu goes by a report's suffix, so it gets a link that has one."""
    link = target.with_suffix(".ncu-rep")
    link.symlink_to(report.absolute())
    page = ["--csv", "--page=raw", "--print-units=base", "--print-kernel-base=mangled"]
    NCU.export(report, ["--import", str(link), *page, "--log-file", str(target)], target, progress)


def report_date(target: Path, progress: Progress) -> str:
    """Returns when the report that `export_csv` made `target` from was created, as ncu words it, or nothing."""
    page = target.with_name("session.csv")
    command = [str(NCU.find()), "--import", str(target.with_suffix(".ncu-rep")), "--csv", "--page=session"]
    progress.run([*command, "--log-file", str(page)], {"LC_ALL": "C"})
    created = re.search(rb'(?m)^"Created","([\w :-]*)"', page.read_bytes()) if page.exists() else None
    return created[1].decode() if created else ""
