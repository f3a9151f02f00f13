"""A session of a small training script, whose file is on disk."""

from pathlib import Path

import pytest
from traces import event, launched, launches, process, user_line

from cudaprof.project.file import ProjectFile, new_session
from cudaprof.sessions.importing import Planned, add_sessions
from cudaprof.system.progress import Progress
from cudaprof.trace.manifest import Manifest
from cudaprof.trace.stacks import Frame, FrameKind

SCRIPT = """\
def forward(x):
    y = up(x)  # <b>
    return relu(y)

loss = forward(x)
load()
print(loss.item())
"""
STEPS = 8
STEP_NS = 10_000_000
LINEAR = [
    Frame(FrameKind.MODULE, "mlp.up", detail="Linear"),
    Frame(FrameKind.PYTHON, "forward", "/site-packages/torch/nn/linear.py", 134),
    Frame(FrameKind.OPERATOR, "aten::addmm"),
]
BACKWARD = [Frame(FrameKind.BACKWARD, "AddmmBackward0"), Frame(FrameKind.OPERATOR, "aten::mm")]


def tables_of(script, relu_us):
    """In each step, line 2 takes 200 µs forward and 400 µs backward, line 7 waits, and line 6 keeps the GPU idle."""
    top, load, item = (user_line(line, script, "<module>") for line in (5, 6, 7))
    up, relu = (user_line(line, script, "forward") for line in (2, 3))
    kernels = [
        ("gemm", 200, [top, up, *LINEAR]),
        ("relu", relu_us, [top, relu, Frame(FrameKind.OPERATOR, "aten::relu")]),
        ("gemm", 400, [top, up, *LINEAR, *BACKWARD]),
    ]
    pairs, waits, samples = [], [], []
    for start_ns in range(STEP_NS, STEP_NS * (STEPS + 1), STEP_NS):
        now_ns = start_ns + 1000
        for number, (name, us, stack) in enumerate(kernels):
            pairs.append(launched(name, start_ns + 10 * number, now_ns, now_ns + 1000 * us, stack=stack))
            now_ns += 1000 * us
        waits.append(event("cudaStreamSynchronize", start_ns + 1000, now_ns, stack=[item]))
        samples.append({"start_ns": now_ns + 1000, "end_ns": start_ns + STEP_NS - 1000, "stack": [load]})
    tables = launches(*pairs)
    tables["api_calls"] += waits
    texts = SCRIPT.splitlines()
    tables["source_lines"] = [{"file": script, "line": line, "text": texts[line - 1]} for line in (2, 3, 5, 6, 7)]
    return tables | {"host_samples": samples}


@pytest.fixture
def script():
    path = Path("train.py").resolve()
    path.write_text(SCRIPT)
    return path


@pytest.fixture
def add_session(script):
    def add(name, relu_us=100):
        def write(folder, progress):
            return Manifest(
                (process(folder=folder, recording_ns_per_call=5, **tables_of(str(script), relu_us)),), tool="nsys"
            )

        add_sessions(
            ProjectFile.named("p"), [Planned(new_session(name, imported_from="nowhere"), write)], None, Progress()
        )
        return "p.cpj"

    return add


@pytest.fixture
def window(add_session, open_window):
    return open_window(add_session("first"))
