"""What to run, and how to record it."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import pairwise
from pathlib import Path

from cudaprof.collector.counting import Counting
from cudaprof.errors import CudaprofError
from cudaprof.system.remote.sources import SourceMap, SourcePaths
from cudaprof.system.remote.ssh import Host
from cudaprof.trace.selection import Selection, require_seconds

# In place of a frame's number: the first frame after the user asks for one.
NEXT_FRAME = -1
LEAST_FLIGHT_MIB = 4
_MOST_FLIGHT_MIB = 1 << 20
_SCRIPT_SUFFIXES = (".py", ".sh", ".jl")


class Collector(StrEnum):
    """What records the events: our own library, or Nsight Systems."""

    CUPTI = "cupti"
    NSYS = "nsys"


class SystemTrace(StrEnum):
    """What nsys can record besides CUDA and NVTX. With `graphs`, a graph launch is one event, at less cost."""

    SCHEDULING = "scheduling"
    OS = "os"
    GRAPHS = "graphs"
    OPENGL = "opengl"
    VULKAN = "vulkan"
    DIRECTX = "directx"
    OPENCL = "opencl"


@dataclass(frozen=True)
class Settings:
    """A program, and how to record it. The recording options are declared in `options.catalogue`."""

    program: str
    arguments: tuple[str, ...] = ()
    working_folder: str | None = None
    # Only what the user set for the session. Other variables are inherited, and never stored.
    environment: tuple[tuple[str, str], ...] = ()
    collector: Collector = Collector.CUPTI
    time_limit_s: float | None = None
    repeats: int = 1
    all_api_calls: bool = False
    # What a recording is asked for. Whether a stored session has stacks is told only by its tables.
    stacks: bool = True
    memory: bool = True
    gpu_metrics: bool = False
    # With either of the first two, events are kept only for snapshots. The last two are the flight recorder's.
    standby: bool = False
    flight_recorder_s: float | None = None
    flight_mib: int | None = None
    hang_after_s: float | None = None
    selection: Selection = field(default_factory=Selection)
    traces: tuple[SystemTrace, ...] = ()
    counting: Counting | None = None
    # With a host, the program and the working folder are paths on that host.
    host: str | None = None
    source_map: SourceMap = ()
    # The graphics frame to capture, in place of CUDA work.
    frame: int | None = None
    # The names of environment variables whose values were left out when the session was packed or copied.
    withheld: tuple[str, ...] = ()
    # The name and value of each declared option that has no attribute above, and differs from its default.
    options_without_attribute: tuple[tuple[str, object], ...] = ()

    def __post_init__(self) -> None:
        if not self.program:
            raise CudaprofError("Name the program to record.")
        require_seconds("time limit", self.time_limit_s)
        self._check_combination()
        self._check_standby()
        if self.repeats < 1:
            raise CudaprofError(f"Repeats must be 1 or more, not {self.repeats}.")
        self._check_texts_for_program()

    def _check_combination(self) -> None:
        if self.traces and self.collector is not Collector.NSYS:
            raise CudaprofError(f"Only the nsys collector traces {', '.join(self.traces)}. Add --collector nsys.")
        if self.gpu_metrics and self.collector is Collector.NSYS:
            raise CudaprofError("Only our own collector samples GPU metrics. Leave out --collector nsys.")
        if self.remote and self.collector is Collector.NSYS:
            raise CudaprofError("Only our own collector records on another host. Run nsys there, and open HOST:REPORT.")
        if self.host and self.frame is not None:
            raise CudaprofError("A frame is captured only on this machine. Capture it there, and open HOST:FILE.rdc.")

    def _check_standby(self) -> None:
        require_seconds("flight recorder's span", self.flight_recorder_s)
        require_seconds("time until a hang", self.hang_after_s)
        if self.flight_mib is not None and not LEAST_FLIGHT_MIB <= self.flight_mib <= _MOST_FLIGHT_MIB:
            raise CudaprofError(
                f"--flight-mib must be from {LEAST_FLIGHT_MIB} to {_MOST_FLIGHT_MIB:,}, not {self.flight_mib:,}."
            )
        if (self.flight_mib or self.hang_after_s) and not self.flight_recorder_s:
            raise CudaprofError("--flight-mib and --hang-after are for the flight recorder. Add --flight-recorder 30.")
        if not self.stands_by:
            return
        conflicts = {
            "--collector nsys": self.collector is Collector.NSYS,
            "--counters": self.counting is not None,
            "--gpu-metrics": self.gpu_metrics,
            "--repeats": self.repeats > 1,
            f"recording only {self.selection}": not self.selection.is_everything,
        }
        for option, is_given in conflicts.items():
            if is_given:
                raise CudaprofError(f"A program that stands by is recorded in snapshots, which rules out {option}.")

    def _check_texts_for_program(self) -> None:
        texts = [self.program, *self.arguments, self.working_folder, self.selection.nvtx_range]
        for name, value in self.environment:
            if not name or "=" in name:
                raise CudaprofError(f'"{name}" cannot be the name of an environment variable.')
            texts += [name, value]
        if any(text and "\0" in text for text in texts):
            raise CudaprofError("A NUL character cannot be passed to a program.")

    def require_values(self) -> None:
        """Raises if the value of a variable is withheld, since the program would do other work without it.

        The value in the current user's environment is never used instead.
        """
        if self.withheld:
            flags = " ".join(f"-e {shlex.quote(name)}=VALUE" for name in self.withheld)
            raise CudaprofError(
                f"This copy of the session lacks the values of: {', '.join(self.withheld)}. Give them with "
                f"`cudaprof rerun {flags}`, or in the window's settings."
            )

    def with_values(self, variables: Iterable[tuple[str, str]]) -> "Settings":
        """Sets these variables, and puts withheld values back into the arguments that held them."""
        given = dict(variables)
        arguments = self.arguments
        for name in given.keys() & self.withheld:
            arguments = tuple(argument.replace(stand_in(name), given[name]) for argument in arguments)
        return replace(
            self,
            arguments=arguments,
            environment=tuple((dict(self.environment) | given).items()),
            withheld=tuple(name for name in self.withheld if name not in given),
        )

    def in_absolute_folder(self) -> "Settings":
        """Returns settings for this machine that no longer depend on our current folder."""
        return replace(self, working_folder=str(Path(self.working_folder or ".").absolute()))

    def of_snapshot(self, selection: Selection) -> "Settings":
        """Returns the settings of an ordinary recording that would hold what a snapshot holds."""
        return replace(
            self, standby=False, flight_recorder_s=None, flight_mib=None, hang_after_s=None, selection=selection
        )

    @property
    def stands_by(self) -> bool:
        return self.standby or self.flight_recorder_s is not None

    @property
    def remote(self) -> Host | None:
        return None if self.host is None else Host(self.host)

    @property
    def paths(self) -> SourcePaths:
        """Where the program's source files are on this machine."""
        return SourcePaths(self.remote, self.source_map)

    @property
    def subject(self) -> str:
        """A name for what is run, such as `train` for `python train.py` and for `python -m train`."""
        words = (self.program, *self.arguments)
        for word in words:
            if word.endswith(_SCRIPT_SUFFIXES):
                return Path(word).stem
        program_name = Path(self.program).name
        if program_name.startswith("python"):
            for flag, module in pairwise(words):
                if flag == "-m":
                    return module
        return program_name

    @property
    def command_line(self) -> str:
        return shlex.join([self.program, *self.arguments])


def stand_in(name: str) -> str:
    """Returns the text that takes the place of a variable's withheld value."""
    return f"<value of {name}>"


def parse_environment(assignments: Iterable[str]) -> tuple[tuple[str, str], ...]:
    """Returns the name and the value of each NAME=VALUE."""
    pairs = []
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals or len(name.split()) != 1:
            raise CudaprofError(f'"{assignment}" does not set an environment variable. Write NAME=VALUE.')
        pairs.append((name.strip(), value))
    return tuple(pairs)
