"""Snapshots of a server that generates from a CUDA graph, which was captured while the collector slept."""

import subprocess
import sys
import time
from pathlib import Path

import pytest
from long_jobs import query
from support import CUDAPROF, PROGRAMS, cudaprof_json, wait_for

import cudaprof

pytestmark = pytest.mark.gpu
SOURCE = PROGRAMS / "serving.py"
TOKENS = 24
SECONDS = 0.4
WHOLE_REQUESTS = """
    SELECT split_part(r.name, ' ', 2)::INT, count(*) FILTER (graph IS NOT NULL),
           count(DISTINCT correlation) FILTER (graph IS NOT NULL), max(grid_x) FILTER (k.name LIKE '%cos_kernel%')
    FROM ranges r JOIN kernels k ON launch_start_ns BETWEEN r.start_ns AND r.end_ns
    WHERE r.start_ns > (SELECT min(launch_start_ns) FROM kernels)
      AND r.end_ns < (SELECT max(launch_start_ns) FROM kernels)
    GROUP BY 1 ORDER BY 1"""
LINES = "SELECT DISTINCT user_line FROM kernels LEFT JOIN stacks USING (stack_id)"


@pytest.mark.alone
def test_ten_snapshots_each_hold_the_kernels_of_their_span_with_lines():
    with subprocess.Popen([*CUDAPROF, "record", "--standby", "--", sys.executable, SOURCE]) as recorder:
        try:
            wait_for(lambda: Path("requests").exists() and Path("requests").read_text())
            taken = [(time.time(), cudaprof.snapshot(seconds=SECONDS), time.time()) for _ in range(10)]
            by_steps = cudaprof.snapshot(steps=50)
        finally:
            Path("stop").touch()
    assert recorder.returncode == 0

    ends_s = {int(number): float(end) for number, end in map(str.split, Path("requests").read_text().splitlines())}
    marked = {n for n, text in enumerate(SOURCE.read_text().splitlines(), 1) if text.endswith(("# graph", "# prompt"))}
    kernels_of_requests = set()
    for asked_s, snapshot, returned_s in taken:
        assert (snapshot.warnings, {line for (line,) in query(snapshot, LINES)}) == ([], marked)
        requests = query(snapshot, WHOLE_REQUESTS)
        numbers = [number for number, *_ in requests]
        assert numbers == list(range(numbers[0], numbers[-1] + 1))
        assert asked_s < ends_s[numbers[0]] < ends_s[numbers[-1]] < returned_s
        # The two requests that the span cuts would take it beyond its length.
        assert ends_s[numbers[-1]] - ends_s[numbers[0] - 1] < SECONDS + 0.01
        assert ends_s[numbers[-1] + 1] - ends_s[numbers[0] - 2] > SECONDS - 0.01
        for number, kernels, replays, prompt_blocks in requests:
            assert replays == TOKENS
            kernels_of_requests.add((kernels, prompt_blocks / (number % 500 + 1)))
        assert snapshot.memory().peak_bytes > 2 * 8000 * 1024 * 4
    assert len(kernels_of_requests) == 1
    assert by_steps.steps().count == 50


HANGING = """import time, torch
x = torch.ones(1000, device="cuda")
torch.cuda._sleep(1)
for step in range(50):
    x.neg_().sum().item()
torch.cuda._sleep(25 * 10**9)
x.neg_()
torch.cuda.synchronize()
"""


def test_a_kernel_that_hangs_is_named_with_its_line():
    Path("hanging.py").write_text(HANGING)
    cudaprof.record([sys.executable, "hanging.py"], flight_recorder=5, hang_after=2, session="job")
    sessions = {session["name"]: session for session in cudaprof_json("sessions")["sessions"]}
    (_, whereabouts) = sessions["job-hang"]["note"].splitlines()
    assert whereabouts.endswith("from hanging.py:7, and waits for spin_kernel from hanging.py:6.")
