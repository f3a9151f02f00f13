"""Runs the text of a Python program on the made-up GPU, so that its calls have their real stacks and lines."""

import inspect
import textwrap

from lined import TORCH, LinedProgram, module
from running import GEMM, NORM
from traces import user_line

from cudaprof.trace.stacks import Frame, FrameKind

SCRIPT = user_line(1).file
BACKWARD = Frame(FrameKind.BACKWARD, "MmBackward0")
SGD = Frame(FrameKind.PYTHON, "_single_tensor_sgd", f"{TORCH}/optim/sgd.py", 375)


def beneath(frame, function, *arguments):
    """Calls a function with one more frame in the stack, such as a module's."""
    function(*arguments)


class ScriptedProgram(LinedProgram):
    def __init__(self, has_stacks, kernel_us):
        super().__init__()
        self.has_stacks = has_stacks
        self.kernel_us = kernel_us
        self.named_lines = set()

    def launch_all(self, *names):
        for name in names:
            self.launch(name, self.kernel_us)

    def fetch(self):
        """Downloads as JAX does, from a thread that runs no Python."""
        with self.on_thread(2):
            self.read_back()

    def _call(self, function, until_ns, **fields):
        self.stack = list(self._frames())[::-1] if self.has_stacks and self.thread == 1 else []
        super()._call(function, until_ns, **fields)

    def _frames(self):
        running = inspect.currentframe()
        while running := running.f_back:
            if running.f_code is beneath.__code__:
                yield running.f_locals["frame"]
            elif running.f_code.co_filename == SCRIPT:
                self.named_lines.add(running.f_lineno)
                yield user_line(running.f_lineno, function=running.f_code.co_name)


def trace_of_script(text, has_stacks=True, kernel_us=20):
    """Like a recording, the trace keeps only the lines that its stacks name."""
    program = ScriptedProgram(has_stacks, kernel_us)
    source = textwrap.dedent(text)
    names = {"gpu": program, "launch": program.launch_all, "beneath": beneath, "module": module}
    exec(compile(source, SCRIPT, "exec"), names | {"GEMM": GEMM, "NORM": NORM, "BACKWARD": BACKWARD, "SGD": SGD})
    lines = source.splitlines()
    return program.trace({line: lines[line - 1] for line in program.named_lines})
