"""Runs a program under Nsight Systems."""

from dataclasses import replace

from cudaprof.collector.command import Command
from cudaprof.collector.ending import Ending
from cudaprof.collector.settings import Settings, SystemTrace
from cudaprof.collector.spool_folder import SpoolFolder
from cudaprof.errors import CudaprofError
from cudaprof.readers.nvidia_programs import NSYS
from cudaprof.trace.manifest import Problem

LOG_NAME = "nsys.log"
_QUOTED_WORDS = 50
_APIS = {
    SystemTrace.OS: "osrt",
    SystemTrace.OPENGL: "opengl,opengl-annotations",
    SystemTrace.VULKAN: "vulkan,vulkan-annotations",
    SystemTrace.DIRECTX: "dx11,dx11-annotations,dx12,dx12-annotations",
    SystemTrace.OPENCL: "opencl",
}

# nsys mixes its own messages into the program's output and hides its pid. This shell undoes both.
# It also exports the *mark*, the variable by which a Stop finds the program and its children (`system/family.py`).
# nsys itself gets no mark, since it must outlive a Stop to write its report.
# The shell's arguments are the mark, the pid's file, the descriptors for stdout and stderr, and then the program.
_UNWRAP = 'export "$1=1"; echo $$ >"$2"; exec >"/dev/fd/$3" 2>"/dev/fd/$4"; shift 4; exec "$@"'


def under_nsys(
    command: Command, settings: Settings, spool: SpoolFolder, outputs: tuple[int, int], mark: str
) -> Command:
    """Returns the command that runs the program under nsys, with `outputs` as its stdout and stderr.

    nsys records the whole run. The part that the user selected is cut out afterwards, as with our own collector.
    """
    nsys = NSYS.find().absolute()
    pid_file = spool.path.absolute() / "pid"
    shell = ["/bin/sh", "-c", _UNWRAP, "sh", mark, str(pid_file), *map(str, outputs)]
    program = [str(command.executable), *command.arguments[1:]]
    arguments = (str(nsys), "profile", *_flags(settings, spool), *shell, *program)
    return replace(command, executable=nsys, arguments=arguments, pid_file=pid_file)


def _flags(settings: Settings, spool: SpoolFolder) -> list[str]:
    apis = ["cuda", "nvtx"] + [_APIS[trace] for trace in settings.traces if trace in _APIS]
    scheduling = "process-tree" if SystemTrace.SCHEDULING in settings.traces else "none"
    graph_detail = "graph" if SystemTrace.GRAPHS in settings.traces else "node"
    report = str(spool.nsys_report.absolute()).replace("%", "%%")  # nsys expands patterns such as %p.
    flags = [
        f"--trace={','.join(apis)}",
        "--sample=none",
        f"--cpuctxsw={scheduling}",
        f"--cuda-graph-trace={graph_detail}",
        "--show-output=false",
        "--wait=all",
        f"--output={report}",
    ]
    if settings.all_api_calls:
        flags.append("--cuda-trace-all-apis=true")
    return flags


def _last_words(spool: SpoolFolder) -> str:
    log = spool.path / LOG_NAME
    if not log.exists():
        return "nothing"
    words = log.read_text(errors="replace").split()
    return " ".join(words[-_QUOTED_WORDS:]) or "nothing"


def start_error(spool: SpoolFolder, ending: Ending) -> CudaprofError:
    """Returns the error for an nsys that ended without having started the program."""
    said = _last_words(spool)
    return CudaprofError(f"Nsight Systems failed ({ending}) before it started the program. It said: {said}")


def missing_report(spool: SpoolFolder) -> Problem:
    """Returns the problem of a run for which nsys wrote no report."""
    said = _last_words(spool)
    message = "Nsight Systems wrote no report."
    if "qdstrm" in said:  # It left its raw stream unconverted.
        message += " It needs libdw.so.1 for that: install libdw1 or elfutils-libs."
    return Problem("nsys_failed", f"{message} It said: {said}", incomplete=True)
