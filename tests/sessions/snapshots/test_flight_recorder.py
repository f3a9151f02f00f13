"""The flight recorder, on the CUDA double."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest
from long_jobs import PROGRAM, TWO_RANKS, line_of, lines_by_kernel, query, recorded, started, usual_lines
from support import cudaprof, cudaprof_json, problem_codes, wait_for

import cudaprof as api
from cudaprof.project.file import ProjectFile
from cudaprof.sessions.snapshots import gathering

SPAN = "SELECT min(start_ns), max(end_ns) FROM kernels"
WEIGHTS = f"SELECT user_line FROM allocations JOIN stacks USING (stack_id) WHERE bytes = {1 << 20}"
# The collector learns the loop's rhythm in this time.
LEARNING_S = 3


def place(name):
    return f"long_job.py:{line_of(name)}"


def ring_bytes(job):
    total = 0
    for path in job.files("*.events"):
        with suppress(FileNotFoundError):
            total += path.stat().st_size
    return total


def test_the_last_seconds_are_stored_on_request_and_on_a_crash(scripted):
    with recorded("--flight-recorder", 1) as job:
        (first_segment, *_) = job.files("*.events")
        wait_for(lambda: not first_segment.exists())
        past = api.snapshot()
        future = api.snapshot(seconds=1.5)
        time.sleep(2)
        job.order("crash")
        assert job.process.wait(60) == -signal.SIGABRT
    ended = api.open("cudaprof.cpj::job")
    for profile in (past, future, ended):
        assert lines_by_kernel(profile) == usual_lines()
        assert query(profile, WEIGHTS) == [(line_of("weights"),)]
        assert profile.memory().peak_bytes == (1 << 20) + 512
        ((from_ns, until_ns),) = query(profile, SPAN)
        assert 0.8e9 < until_ns - from_ns < 3e9
    assert (past.warnings, future.warnings, problem_codes(ended) - {"untimed"}) == ([], [], {"signal"})
    assert query(past, SPAN)[0][1] < query(future, SPAN)[0][0] < query(ended, SPAN)[0][0]


def test_the_ring_keeps_to_its_bound_on_disk(scripted):
    with recorded("--flight-recorder", 600, "--flight-mib", 4) as job:
        (first_segment, *_) = job.files("*.events")
        job.order("storm")  # 10 MB of kernels.
        sizes = []
        wait_for(lambda: sizes.append(ring_bytes(job)) or not first_segment.exists())
        job.stop()
    assert 2 << 20 < max(sizes) <= 4 << 20
    ended = api.open("cudaprof.cpj::job")
    assert 30_000 < query(ended, "SELECT count(*) FROM kernels WHERE name = 'storm'")[0][0] < 300_000
    assert query(ended, "SELECT count(*) FROM kernels WHERE name LIKE '%lost%'") == [(0,)]


@pytest.mark.parametrize(("order", "words"), [("stall", "The GPU was idle for 1."), ("grind", "Kernels took 1.5")])
def test_a_slow_step_is_stored_with_its_rank_and_line(scripted, order, words):
    with recorded("--flight-recorder", 30, program=TWO_RANKS, ranks=2) as job:
        time.sleep(LEARNING_S)
        job.order(order, rank=1)

        def caught():
            # A busy machine may make other steps slow as well.
            sessions = ProjectFile.named("cudaprof").read().sessions
            return [session for session in sessions if place(order) in session.note]

        wait_for(caught)
        (session,) = caught()
    assert session.name.startswith("job-slow-step")
    assert session.note.startswith("A step of rank 1 took 1.")
    assert words in session.note


def test_a_hang_says_what_each_rank_last_launched(scripted):
    with recorded("--flight-recorder", 1, "--hang-after", 3, program=TWO_RANKS, ranks=2) as job:
        job.order("hang", rank=0)
        job.order("sleep", rank=1)
        session = job.await_session("job-hang")
        on_request = cudaprof("snapshot", "-q")
    heading, *ranks = session.note.splitlines()
    assert heading.startswith("The GPU finished no kernel for ")
    assert ranks == [
        f"Rank 0 last launched behind from {place('behind')}, and waits for stuck from {place('stuck')}.",
        f"Rank 1 last launched update from {place('update')}, which finished. The host is at {place('sleep')}.",
    ]
    assert ranks[1] in on_request.stderr
    assert "had not finished them when the snapshot was taken." in on_request.stderr
    assert ranks[0] in Path("job.log").read_text()
    # What led to the hang is still there, though it was longer ago than the ring is long.
    assert lines_by_kernel(api.open("cudaprof.cpj::job-hang")) >= usual_lines()


def test_memory_that_runs_out_is_stored_although_the_program_survives(scripted):
    with recorded("--flight-recorder", 30) as job:
        job.order("fill")
        session = job.await_session("job-out-of-memory")
    assert session.note == f"Memory ran out on a request for 1.00 GiB at {place('fill')}."
    assert cudaprof_json("memory", "cudaprof.cpj::job-out-of-memory")["out_of_memory"]["line"] == line_of("fill")


def test_a_process_that_has_long_been_idle_is_left_out_unless_it_is_stuck(scripted, monkeypatch):
    monkeypatch.setattr(gathering, "_LONG_IDLE_NS", 0)
    three_ranks = [word.replace("0 1;", "0 1 2;").replace("SIZE=2", "SIZE=3") for word in TWO_RANKS]
    with recorded("--flight-recorder", 1, program=three_ranks, ranks=3) as job:
        job.order("sleep", rank=1)
        job.order("hang", rank=2)
        wait_for(lambda: not job.files("sleep-1") and not job.files("hang-2"))
        time.sleep(3)
        past = api.snapshot()
    assert query(past, "SELECT DISTINCT rank FROM kernels ORDER BY 1") == [(0,), (2,)]


def test_a_past_without_work_says_so(scripted):
    waiting = (
        "import ctypes, os, time; ctypes.CDLL('libcuda.so.1').cuInit(0); print(os.getpid(), file=open('pid', 'w'))"
    )
    program = [PROGRAM[0], "-c", f"{waiting}; os.rename('pid', 'ready-0'); time.sleep(600)"]
    with recorded("--flight-recorder", 1, program=program):
        (warning,) = api.snapshot().warnings
    assert warning.startswith("The flight recorder holds no kernel, copy or memset.")


def test_a_killed_job_under_env_leaves_its_last_seconds_to_import(cupti_double):
    variables = cudaprof_json("env", "held", "--flight-recorder", "1")["variables"]
    with started(PROGRAM, env=os.environ | variables) as job:
        (first_segment, *_) = job.files("*.events")
        wait_for(lambda: not first_segment.exists())
        job.process.kill()
    profile = api.open("held")
    assert (lines_by_kernel(profile), problem_codes(profile)) == (usual_lines(), {"cut_short"})
    assert query(profile, WEIGHTS) == [(line_of("weights"),)]
