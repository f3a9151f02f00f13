"""Times `cudaprof memory` on a made-up training run with 10 million allocations. docs/performance.md has the results.

The project is written first, unless it exists. Each tensor also has a kernel.
"""

import argparse
import sys
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow as pa
from reading import measure

from cudaprof.project.file import ProjectFile
from cudaprof.sessions.importing import Planned, add_sessions, new_session
from cudaprof.system.progress import Progress
from cudaprof.trace.manifest import Manifest
from cudaprof.trace.ownership import Owner
from cudaprof.trace.stacks import Frame, FrameKind
from cudaprof.trace.writer import Device, Process, ProcessWriter

TENSORS_OF_PASS = 1000
STEPS_OF_BATCH = 100
TENSOR_NS = 10_000
STEP_NS = 2 * (TENSORS_OF_PASS + 1) * TENSOR_NS


def stacks_of_step(writer):
    """Gives the stack of each tensor of a step: those of the forward pass, and then those of the backward pass."""
    forward = []
    for number in range(TENSORS_OF_PASS):
        line = Frame(FrameKind.PYTHON, "forward", "/model.py", 1 + number % 50, Owner.USER)
        forward.append(writer.stacks.add([line, Frame(FrameKind.MODULE, f"layers.{number}")]))
    backward = [writer.stacks.below(stack, Frame(FrameKind.BACKWARD, "MulBackward0")) for stack in reversed(forward)]
    return np.array(forward + backward)


def write_run(folder, allocations, leaks):
    """Forward tensors are freed in reverse by the backward pass. Rows come in the order of their frees, as recorded."""
    places = np.arange(2 * TENSORS_OF_PASS)
    ends = np.where(places < TENSORS_OF_PASS, places[::-1], places + 1) * TENSOR_NS + TENSOR_NS // 2
    by_end = np.argsort(ends)
    with ProcessWriter(folder, Process("host", 1, 0, 0), [Device(0, 0, "gpu", memory_bytes=80 << 30)]) as writer:
        stacks = stacks_of_step(writer)
        names = np.array([writer.kernel_name(f"kernel_{place % 97 if place else 'first'}") for place in places])
        for first in range(0, allocations // len(places), STEPS_OF_BATCH):
            steps_ns = (first + np.arange(STEPS_OF_BATCH))[:, None] * STEP_NS
            order = np.tile(by_end, STEPS_OF_BATCH)
            tensors = {
                "start_ns": (steps_ns + by_end * TENSOR_NS).ravel(),
                "end_ns": pa.array((steps_ns + ends[by_end]).ravel(), mask=(order == 0) & leaks),
                "bytes": (1 + order % 7) << 20,
                "stack_id": stacks[order],
                "kind": pa.repeat("tensor", len(order)),
                "device": np.zeros(len(order), np.int32),
            }
            writer.add("allocations", tensors)
            starts_ns = (steps_ns + places * TENSOR_NS).ravel()
            kernels = {"start_ns": starts_ns, "end_ns": starts_ns + TENSOR_NS - 1, "device": tensors["device"]}
            writer.add("kernels", kernels | {"name_id": np.tile(names, STEPS_OF_BATCH)})
        return Manifest((writer.finish()[0],), tool="benchmark")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("--allocations", type=int, default=10**7)
    parser.add_argument("--leak", action="store_true", help="Keep one tensor of each step.")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if not options.project.exists():
        session = new_session("large", imported_from="benchmark")
        planned = Planned(session, lambda folder, _: write_run(folder, options.allocations, options.leak))
        add_sessions(ProjectFile.named(options.project), [planned], None, Progress())
    runs = [measure([sys.executable, "-m", "cudaprof", "memory", options.project]) for _ in range(options.rounds)]
    seconds, gigabytes = map(median, zip(*runs, strict=True))
    print(f"{seconds:.1f} s, {gigabytes:.2f} GB")


if __name__ == "__main__":
    main()
