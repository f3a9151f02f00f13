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
_APIS = {
    SystemTrace.OS: "osrt",
    SystemTrace.OPENGL: "opengl,opengl-annotations",
    SystemTrace.VULKAN: "vulkan,vulkan-annotations",
    SystemTrace.DIRECTX: "dx11,dx11-annotations,dx12,dx12-annotations",
    SystemTrace.OPENCL: "opencl",
}

# nsys mixes its own messages into the program's output and hides its pid. This shell undoes both.
# It also marks the program's family, of which nsys is no member: it must outlive a Stop to write its report.
_UNWRAP = 'export "$1=1"; echo $$ >"$2"; exec >"/dev/fd/$3" 2>"/dev/fd/$4"; shift 4; exec "$@"'


def under_nsys(
    command: Command, settings: Settings, spool: SpoolFolder, outputs: tuple[int, int], mark: str
) -> Command:
    """nsys records the whole run. The selection is cut out afterwards, to mean the same for both collectors."""
    nsys = NSYS.find().absolute()
    pid_file = spool.path.absolute() / "pid"
    report = str(spool.nsys_report.absolute()).replace("%", "%%")
    apis = ["cuda", "nvtx", *(_APIS[trace] for trace in settings.traces if trace in _APIS)]
    options = [
        f"--trace={','.join(apis)}",
        "--sample=none",
        f"--cpuctxsw={'process-tree' if SystemTrace.SCHEDULING in settings.traces else 'none'}",
        f"--cuda-graph-trace={'graph' if SystemTrace.GRAPHS in settings.traces else 'node'}",
        "--show-output=false",
    ]
    options += ["--wait=all", f"--output={report}"] + ["--cuda-trace-all-apis=true"] * settings.all_api_calls
    shell = ["/bin/sh", "-c", _UNWRAP, "sh", mark, str(pid_file), *map(str, outputs)]
    arguments = (str(nsys), "profile", *options, *shell, str(command.executable), *command.arguments[1:])
    return replace(command, executable=nsys, arguments=arguments, pid_file=pid_file)


def _last_words(spool: SpoolFolder) -> str:
    log = spool.path / LOG_NAME
    return " ".join(log.read_text(errors="replace").split()[-50:]) if log.exists() else ""


def start_error(spool: SpoolFolder, ending: Ending) -> CudaprofError:
    said = _last_words(spool) or "nothing"
    return CudaprofError(f"Nsight Systems failed ({ending}) before it started the program. It said: {said}")


def missing_report(spool: SpoolFolder) -> Problem:
    said = _last_words(spool)
    unfinished = "qdstrm" in said
    remedy = "It needs libdw.so.1 for that: install libdw1 or elfutils-libs. " if unfinished else ""
    return Problem(
        "nsys_failed", f"Nsight Systems wrote no report. {remedy}It said: {said or 'nothing'}", incomplete=True
    )
