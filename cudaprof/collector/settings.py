"""What to run, and how to record it."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import pairwise
from pathlib import Path

from cudaprof.collector.counting import Counting
from cudaprof.errors import CudaprofError, choice
from cudaprof.system.remote.sources import SourceMap, SourcePaths
from cudaprof.system.remote.ssh import Host
from cudaprof.trace.selection import Selection, require_seconds

# For a frame: the one after the user asks.
NEXT_FRAME = -1


class Collector(StrEnum):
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
    """`environment` holds only what the user set for the session; the rest is inherited and never stored.

    With a `host`, the program and the working folder are that one's. With a `frame`, that one is captured,
    and no CUDA work. `withheld` names the variables whose values a pack or a copy has left out.
    """

    program: str
    arguments: tuple[str, ...] = ()
    working_folder: str | None = None
    environment: tuple[tuple[str, str], ...] = ()
    collector: Collector = Collector.CUPTI
    time_limit_s: float | None = None
    repeats: int = 1
    all_api_calls: bool = False
    selection: Selection = field(default_factory=Selection)
    traces: tuple[SystemTrace, ...] = ()
    counting: Counting | None = None
    host: str | None = None
    source_map: SourceMap = ()
    frame: int | None = None
    withheld: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.program:
            raise CudaprofError("Name the program to record.")
        require_seconds("time limit", self.time_limit_s)
        if self.traces and self.collector is not Collector.NSYS:
            raise CudaprofError(f"Only the nsys collector traces {', '.join(self.traces)}. Add --collector nsys.")
        if self.remote and self.collector is Collector.NSYS:
            raise CudaprofError("Only our own collector records on another host. Run nsys there, and open HOST:REPORT.")
        if self.host and self.frame is not None:
            raise CudaprofError("A frame is captured only on this machine. Capture it there, and open HOST:FILE.rdc.")
        if self.repeats < 1:
            raise CudaprofError(f"Repeats must be 1 or more, not {self.repeats}.")
        for name, _ in self.environment:
            if not name or "=" in name:
                raise CudaprofError(f'"{name}" cannot be the name of an environment variable.')
        passed = (
            self.program,
            *self.arguments,
            self.working_folder,
            self.selection.nvtx_range,
            *sum(self.environment, ()),
        )
        if any(text and "\0" in text for text in passed):
            raise CudaprofError("A NUL character cannot be passed to a program.")

    def require_values(self) -> None:
        """Without its variables the program would do other work. This user's own are not sent in their place."""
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

    @property
    def remote(self) -> Host | None:
        return None if self.host is None else Host(self.host)

    @property
    def paths(self) -> SourcePaths:
        return SourcePaths(self.remote, self.source_map)

    @property
    def for_timing(self) -> "Settings":
        return replace(self, counting=None)

    @property
    def for_counting(self) -> "Settings":
        """That pass is far slower, and sees no graph's kernels, so neither a duration nor a count would fit it."""
        selection = replace(self.selection, duration_s=None, skip_kernels=0, take_kernels=None)
        return replace(self, collector=Collector.CUPTI, traces=(), selection=selection)

    @property
    def subject(self) -> str:
        """`train` for `python train.py` and for `python -m train`."""
        words = (self.program, *self.arguments)
        scripts = [Path(word).stem for word in words if word.endswith((".py", ".sh", ".jl"))]
        modules = [
            word for flag, word in pairwise(words) if flag == "-m" and Path(self.program).name.startswith("python")
        ]
        return next(iter(scripts + modules), Path(self.program).name)

    @property
    def command_line(self) -> str:
        return shlex.join([self.program, *self.arguments])


def stand_in(name: str) -> str:
    """The text that takes the place of a variable's withheld value."""
    return f"<value of {name}>"


def parse_environment(assignments: Iterable[str]) -> tuple[tuple[str, str], ...]:
    pairs = []
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals or len(name.split()) != 1:
            raise CudaprofError(f'"{assignment}" does not set an environment variable. Write NAME=VALUE.')
        pairs.append((name.strip(), value))
    return tuple(pairs)


def parse_traces(lists: Iterable[str]) -> tuple[SystemTrace, ...]:
    """Each may name several, with commas between them."""
    named = {choice(SystemTrace, word.strip().lower(), "trace") for words in lists for word in words.split(",")}
    return tuple(trace for trace in SystemTrace if trace in named)
