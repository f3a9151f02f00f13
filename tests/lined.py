"""A made-up program whose CUDA calls have stacks, and whose host is sampled as the collector does."""

from contextlib import contextmanager
from dataclasses import replace

from running import US, Program
from traces import HOPPER, process, trace_of, user_line

from cudaprof.trace.stacks import Frame, FrameKind

TORCH = "/venv/lib/python3.12/site-packages/torch"
LOADER = Frame(FrameKind.PYTHON, "__next__", f"{TORCH}/utils/data/dataloader.py", 734)
SAVE = Frame(FrameKind.PYTHON, "save", f"{TORCH}/serialization.py", 967)
SAMPLED_FROM_US = 2000


def operator(name):
    return Frame(FrameKind.OPERATOR, name)


def module(path):
    return Frame(FrameKind.MODULE, path)


class LinedProgram(Program):
    def __init__(self, is_sampled=True, **options):
        super().__init__(**options)
        self.is_sampled = is_sampled
        self.stack = []

    @contextmanager
    def at(self, *frames):
        """Runs the block beneath these frames. A number is a line of the user's."""
        outer = self.stack
        self.stack = outer + [user_line(frame) if isinstance(frame, int) else frame for frame in frames]
        yield
        self.stack = outer

    def _call(self, function, until_ns, **fields):
        super()._call(function, until_ns, stack=self.stack, **fields)

    def host(self, us):
        if self.is_sampled and us >= SAMPLED_FROM_US:
            seen = [frame for frame in self.stack if frame.kind is not FrameKind.OPERATOR]
            sample = {"start_ns": self.now_ns, "end_ns": self.now_ns + US * us, "stack": seen, "thread": self.thread}
            self.tables["host_samples"].append(sample)
        super().host(us)

    def trace(self, texts=None, **facts):
        """`texts` has the text of some of the user's lines, by their numbers."""
        kept = [{"file": user_line(1).file, "line": line, "text": text} for line, text in (texts or {}).items()]
        devices = [replace(HOPPER, multiprocessors=132)]
        return trace_of(process(devices=devices, source_lines=kept, **self.tables, **facts))


def in_steps(step, count=20, program=None):
    """Gives a program that calls `step` with itself and the step's number, each time in a range that ends in a wait."""
    program = program or LinedProgram()
    for number in range(count):
        with program.range("step"):
            step(program, number)
            with program.at(99):
                program.wait()
    return program
