"""Options that several commands share."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from cudaprof.results.name_styles import NameStyle
from cudaprof.system.remote.outputs import output_path


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


def output_option(*names: str, metavar: str = "FILE", help: str) -> Any:
    """Declares an option that names a file or folder to write. It refuses `HOST:PATH` before the command begins."""
    return typer.Option(*names, metavar=metavar, parser=output_path, help=help)


def output_argument(*, help: str) -> Any:
    """Declares an argument that names a file or folder to write. It refuses `HOST:PATH` before the command begins."""
    return typer.Argument(parser=output_path, help=help)


ProjectOption = Annotated[Path, output_option("--project", "-p", help="Created if it does not exist.")]
SourceArgument = Annotated[
    str,
    typer.Argument(
        metavar="SOURCE", help="A profile, a folder of ranks, project.cpj (its newest session) or project.cpj::session."
    ),
]
SessionArgument = Annotated[
    str, typer.Argument(metavar="SESSION", help="project.cpj::session, or project.cpj for its newest session.")
]
FormatOption = Annotated[Format, typer.Option("--format", help="csv and json keep exact values.")]
NamesOption = Annotated[
    NameStyle,
    typer.Option("--names", help="base merges a template's instances; suffix numbers them instead."),
]
RunOption = Annotated[int, typer.Option("--run", min=1, help="Which of the session's repeats.")]
SessionOption = Annotated[
    str | None, typer.Option("--session", "-s", metavar="NAME", help="A name for the new session.")
]
StepOption = Annotated[
    str | None, typer.Option("--range", metavar="NAME", help="The NVTX range that is the step. Else it is found out.")
]
CommandArgument = Annotated[
    list[str], typer.Argument(metavar="-- PROGRAM [ARG...]", help="The program and its arguments.")
]
CwdOption = Annotated[str | None, typer.Option(metavar="FOLDER", help="The program's working folder.")]
EnvOption = Annotated[
    list[str] | None, typer.Option("--env", "-e", metavar="NAME=VALUE", help="Set a variable. May be repeated.")
]
HostOption = Annotated[str | None, typer.Option("--host", metavar="HOST", help="Run it there, through your ssh.")]
SourceMapOption = Annotated[
    list[str] | None, typer.Option(metavar="THERE=HERE", help="Where a folder of its sources is on this machine.")
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Work on the ranks with this Dask cluster, not the local cores.")
]


def _name_wheels(wheels: list[Path] | None) -> None:
    if wheels:
        os.environ["CUDAPROF_WHEELS"] = os.pathsep.join(map(str, wheels))


# Its callback hands the wheels on through the environment, so a command that takes it never reads its value.
WheelOption = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="FILE", callback=_name_wheels, help="A Linux wheel of cudaprof or CUPTI, for the other machine."
    ),
]
