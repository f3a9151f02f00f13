"""Kernels lead to the user's lines, on a real GPU."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support import PROGRAMS, SAMPLE, query

import cudaprof

pytestmark = pytest.mark.gpu
STEPS = 10


def marked_lines(source, mark):
    return {number for number, text in enumerate(source.read_text().splitlines(), 1) if text.endswith(f" {mark}")}


def lines_of_the_loop(profile, source):
    """Returns the lines that launched a kernel in every step."""
    rows = query(
        profile,
        f"""SELECT user_line FROM kernels JOIN stacks USING (stack_id)
            WHERE user_file = '{source}' GROUP BY ALL HAVING count(*) >= {STEPS}""",
    )
    return {line for (line,) in rows}


@pytest.mark.parametrize("way", ["graph", "compiled", "jax", "cupy"])
def test_python_programs_give_their_lines(way):
    source = PROGRAMS / "lines.py"
    profile = cudaprof.record([sys.executable, source, way])
    assert (profile.exit_status, profile.warnings) == (0, [])
    marked = marked_lines(source, f"# {way}")
    assert marked
    assert lines_of_the_loop(profile, source) >= marked


WITH_CALLBACK = """import torch
x = torch.ones(1000, device="cuda", requires_grad=True)
x.register_hook(lambda _: torch.autograd.Variable._execution_engine.queue_callback(x.detach().cos))
for step in range(3):
    loss = (x * x).sum()
    loss.backward()
"""


def test_autograds_last_callbacks_belong_to_the_line_that_called_backward():
    Path("callback.py").write_text(WITH_CALLBACK)
    profile = cudaprof.record([sys.executable, "callback.py"])
    lines = "SELECT user_line FROM kernels JOIN stacks USING (stack_id) WHERE operator = 'aten::cos'"
    assert query(profile, lines) == [(6,)] * 3


@pytest.mark.parametrize("level", ["-O0", "-O3"])
def test_a_native_program_gives_its_lines(build_once, level):
    source = PROGRAMS / "lines.cu"
    profile = cudaprof.record([build_once(f"lines{level}", "nvcc", "-g", level, "-arch=native", source)])
    assert lines_of_the_loop(profile, source) == marked_lines(source, "// native")


@pytest.mark.alone
def test_a_model_has_the_users_lines_and_pytorchs_own_time_by_operator():
    model = [SAMPLE / "model.py", "fp32"]
    profile = cudaprof.record([sys.executable, *model])
    by_line = "SELECT sum(gpu_ns) FILTER (user_file LIKE '%model.py') / sum(gpu_ns)"
    [(share_with_line,)] = query(profile, f"{by_line} FROM kernels LEFT JOIN stacks USING (stack_id)")
    assert share_with_line >= 0.99

    ours = dict(
        query(profile, "SELECT operator, sum(gpu_ns)::BIGINT FROM work JOIN stacks USING (stack_id) GROUP BY 1")
    )
    theirs = json.loads(subprocess.check_output([sys.executable, PROGRAMS / "operators.py", *model]))
    # Copies from pageable memory take as long as the host lets them.
    del theirs["aten::copy_"]
    total_ns = sum(theirs.values())
    large = {name: time_ns for name, time_ns in theirs.items() if time_ns > total_ns / 100}
    assert {name: ours.get(name) for name in large} == pytest.approx(large, rel=0.02)
