"""A made-up program that allocates memory, directly or as PyTorch does."""

from dataclasses import replace
from pathlib import Path

from lined import TORCH, LinedProgram, module, operator
from running import ADAM, ARGMAX, GEMM, US
from traces import HOPPER, process, trace_of, user_line

from cudaprof.project.file import ProjectFile
from cudaprof.sessions.importing import Planned, add_sessions, new_session
from cudaprof.system.progress import Progress
from cudaprof.trace.manifest import Manifest
from cudaprof.trace.stacks import Frame, FrameKind

MIB = 1 << 20
GIB = 1 << 30
GPU_BYTES = 80 * GIB
TO_GPU = Frame(FrameKind.PYTHON, "Module._apply", f"{TORCH}/nn/modules/module.py", 930)
UPDATE = Frame(FrameKind.PYTHON, "Adam.step", f"{TORCH}/optim/adam.py", 237)
BACKWARD = Frame(FrameKind.BACKWARD, "AddmmBackward0")


class AllocatingProgram(LinedProgram):
    def __init__(self, **options):
        super().__init__(**options)
        self.next_address = 1 << 40
        self.device = 0

    def _tick(self):
        self.now_ns += US
        return self.now_ns

    def malloc(self, size, kind="device", allocator=None, address=None):
        block = {"start_ns": self._tick(), "end_ns": None, "bytes": size, "kind": kind, "allocator": allocator}
        block |= {"address": address or self.next_address, "stack": self.stack, "thread": self.thread}
        block["device"] = None if kind == "pinned" else self.device
        self.next_address += size
        self.tables["allocations"].append(block)
        return block

    def segment(self, size):
        return self.malloc(size, allocator="PyTorch")

    def tensor(self, size, within=None):
        return self.malloc(size, "tensor", "PyTorch", address=within and within["address"])

    def free(self, *blocks):
        for block in blocks:
            block["end_ns"] = self._tick()
            block["free_thread"] = self.thread

    def free_segment(self, segment):
        self.free(segment)
        segment["free_stack"] = self.stack

    def fail(self, size, kind="device", **fields):
        failure = {"time_ns": self._tick(), "requested_bytes": size, "kind": kind, "stack": self.stack}
        self.tables["allocation_failures"].append(failure | {"device": self.device} | fields)

    def read_driver(self, used, own=None):
        reading = {"time_ns": self._tick(), "used_bytes": used, "process_bytes": own, "total_bytes": GPU_BYTES}
        self.tables["device_memory"].append(reading | {"device": self.device})

    def stored(self, texts=None, **facts):
        kept = [{"file": user_line(1).file, "line": line, "text": text} for line, text in (texts or {}).items()]
        devices = [replace(HOPPER, multiprocessors=132, memory_bytes=GPU_BYTES)]
        devices.append(replace(devices[0], ordinal=1, number=1, identity="second"))
        return process(devices=devices, source_lines=kept, **self.tables, **facts)

    def trace(self, texts=None, **facts):
        return trace_of(self.stored(texts, **facts))


def session_of(name, write, project="played.cpj"):
    """Adds a session to a project, and gives its source. `write` takes a `folder`, and stores a process there."""
    planned = Planned(
        new_session(name, imported_from=name), lambda folder, _: Manifest((write(folder=folder),), tool="test")
    )
    add_sessions(ProjectFile.named(Path(project)), [planned], None, Progress())
    return f"{project}::{name}"


def looping(step, count=24, program=None):
    """Gives a program that calls `step` with itself and the step's number, and then keeps the GPU busy."""
    program = program or AllocatingProgram()
    for number in range(count):
        with program.range("step"):
            step(program, number)
            program.launch(GEMM, 2000)
            program.wait()
    return program


def training(steps=12, activation_bytes=GIB, each_step=None, first_line=1):
    """Trains two layers of 64 MiB with Adam. Its peak is in the backward pass. `each_step` runs after the update."""
    program = AllocatingProgram()
    with program.at(first_line, TO_GPU):
        program.segment(20 * GIB)
        for _ in range(2):
            program.tensor(64 * MIB)
    for number in range(steps):
        with program.at(first_line + 1):
            batch = program.tensor(MIB)
        activations = []
        for layer in range(2):
            with program.at(first_line + 2, module(f"layers.{layer}"), operator("aten::linear")):
                activations.append(program.tensor(activation_bytes))
                program.launch(GEMM, 2000)
        gradients = []
        for layer in (1, 0):
            with program.at(first_line + 2, module(f"layers.{layer}"), operator("aten::linear"), BACKWARD):
                passed_on = program.tensor(8 * MIB)
                gradients.append(program.tensor(64 * MIB))
                program.launch(GEMM, 4000)
                program.free(passed_on, activations.pop())
        with program.at(first_line + 3, UPDATE):
            if number == 0:
                with program.at(operator("aten::zeros_like")):
                    program.tensor(256 * MIB)
            program.free(program.tensor(64 * MIB))
            program.launch(ADAM, 300, blocks=320)
        program.free(batch, *gradients)
        if each_step:
            each_step(program, number)
    return program


def leaking(steps=12):
    """Keeps 64 MiB from line 6 and 448 MiB from line 8 in each step."""

    def keep_the_graph(program, _):
        with program.at(6):
            program.tensor(64 * MIB)
        for layer in range(7):
            with program.at(8, module(str(layer))):
                program.tensor(64 * MIB)

    return training(steps, each_step=keep_the_graph)


def generating(calls, tokens=30, *, appends=False, keeps_caches=False):
    """Its KV cache is replaced by a larger one for each token or, if it `appends`, gets another block."""
    program = AllocatingProgram()
    for _ in range(calls):
        cache = []
        for token in range(tokens):
            with program.at(5, module("attention")):
                if appends:
                    cache.append(program.tensor(4 * MIB))
                else:
                    cache.append(program.tensor((100 + token) * 4 * MIB))
                    program.free(*cache[:-1])
                    del cache[:-1]
                program.forward(size=20 if token == 0 else 1)
                program.launch(ARGMAX, 10)
                program.read_back()
        if not keeps_caches:
            program.free(*cache)
    return program
