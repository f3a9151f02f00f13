"""Snapshots of a job whose collector sleeps, on the CUDA double."""

import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from long_jobs import PROGRAM, TWO_RANKS, line_of, lines_by_kernel, query, recorded, started, usual_lines
from support import CUDAPROF, cudaprof, cudaprof_json, problem_codes, wait_for

import cudaprof as api
from cudaprof.errors import CudaprofError

LAUNCHES = "SELECT min(launch_start_ns), max(launch_start_ns), count(*) - count(launch_start_ns) FROM kernels"
BLOCKS = "SELECT DISTINCT bytes, user_line FROM allocations LEFT JOIN stacks USING (stack_id) ORDER BY 1"


def test_snapshots_hold_their_span_with_lines_and_memory_and_the_job_runs_on(scripted):
    with recorded("--standby") as job:
        job.await_sleep()
        assert [session["state"] for session in cudaprof_json("sessions")["sessions"]] == ["standing by"]
        first = api.snapshot(seconds=0.5)
        job.await_sleep()
        second = api.snapshot(steps=7, session="seven")
        job.await_sleep()
        assert '"job" still stands by, and is left out.' in cudaprof("pack", "cudaprof.cpj", "-o", "two.cpz").stderr
        assert job.stop() == 0
    assert "cudaprof: The program stood by" in Path("job.log").read_text()

    for snapshot in (first, second):
        assert (lines_by_kernel(snapshot), snapshot.warnings) == (usual_lines(), [])
        assert query(snapshot, BLOCKS) == [(512, line_of("scratch")), (1 << 20, line_of("weights"))]
        assert snapshot.memory().peak_bytes == (1 << 20) + 512
    ((from_ns, until_ns, without_launch),) = query(first, LAUNCHES)
    assert without_launch == 0
    assert 0.25e9 < until_ns - from_ns <= 0.5e9
    assert until_ns < query(second, LAUNCHES)[0][0]
    assert set(query(second, "SELECT name, count(*) FROM kernels GROUP BY 1")) == {
        (name, 7) for name, _ in usual_lines()
    }

    states = {session["name"]: session["state"] for session in cudaprof_json("sessions")["sessions"]}
    assert states == {"job": "exit code 0", "job-snapshot": "snapshot", "seven": "snapshot"}
    assert problem_codes(api.open("cudaprof.cpj::job")) == {"stood_by"}
    assert not job.files("*.spool")
    assert cudaprof("delete", "cudaprof.cpj", "--all", "--yes").returncode == 0
    assert not Path("cudaprof.data").exists()


def test_all_ranks_are_taken_over_one_span_and_a_killed_one_is_named_once(scripted):
    with recorded("--standby", program=TWO_RANKS, ranks=2) as job:
        both = api.snapshot(seconds=0.5)
        job.await_sleep()
        pid = int(job.files("*.spool")[0].name.partition("-")[0])
        os.kill(pid, signal.SIGKILL)
        one = api.snapshot(seconds=0.2)
        assert not job.files(f"{pid}-*.state")
    spans = query(both, "SELECT rank, min(launch_start_ns), max(launch_start_ns) FROM kernels GROUP BY 1 ORDER BY 1")
    (_, first_from_ns, first_until_ns), (_, second_from_ns, second_until_ns) = spans
    assert max(first_until_ns, second_until_ns) - min(first_from_ns, second_from_ns) <= 0.5e9
    assert min(first_until_ns, second_until_ns) - max(first_from_ns, second_from_ns) > 0.2e9
    assert one.warnings == [f"No answer came from process {pid}, which is stopped or was killed."]


def test_a_process_that_execs_is_not_waited_for(scripted):
    with recorded("--standby") as job:
        Path("ready-0").unlink()
        job.order("exec")
        wait_for(Path("ready-0").exists)
        assert (len(job.files("*.spool")), len(job.files("*.state"))) == (2, 1)


def test_each_rank_may_have_a_recorder_of_its_own(scripted):
    command = [*TWO_RANKS[:4], *CUDAPROF, "record", "--standby", "--", *PROGRAM]
    with started(command, ranks=2) as job:
        snapshot = api.snapshot(seconds=0.3)
        job.stop()
    assert query(snapshot, "SELECT DISTINCT rank FROM kernels ORDER BY 1") == [(0,), (1,)]


def test_an_interrupted_snapshot_leaves_the_job_running_and_asleep(scripted):
    with recorded("--standby") as job:
        for number in (signal.SIGINT, signal.SIGKILL):
            with subprocess.Popen([*CUDAPROF, "snapshot", "--seconds", "1000"], stderr=subprocess.DEVNULL) as asker:
                wait_for(lambda: job.files("*.awake.*"))
                asker.send_signal(number)
            job.await_sleep()
        assert lines_by_kernel(api.snapshot(seconds=0.2)) == usual_lines()
        assert job.stop() == 0
    assert not Path("cudaprof.data/snapshot").exists()


def test_a_job_that_ends_during_a_snapshot_leaves_it_what_there_is(scripted):
    command = [*CUDAPROF, "snapshot", "--seconds", "1000", "-q"]
    with recorded("--standby") as job, subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as asker:
        wait_for(lambda: job.files("*.awake.*"))
        time.sleep(0.4)
        assert job.stop() == 0
        assert "The program ended before the snapshot did." in asker.communicate()[1]
    assert lines_by_kernel(api.open("cudaprof.cpj::job-snapshot")) == usual_lines()


def test_a_full_disk_fails_the_snapshot_alone(scripted, small_disk):
    project = small_disk / "p.cpj"
    with recorded("--standby", "-p", project) as job:
        (small_disk / "filler").write_bytes(bytes(3_700_000))
        with pytest.raises(CudaprofError, match=r"No space left on device\. The program runs on"):
            api.snapshot(project, seconds=30)
        job.await_sleep()
        (small_disk / "filler").unlink()
        snapshot = api.snapshot(project, seconds=0.2)
        assert (lines_by_kernel(snapshot), snapshot.warnings) == (usual_lines(), [])
        assert job.stop() == 0


def under_env(*options):
    variables = cudaprof_json("env", "held", *options)["variables"]
    return started(PROGRAM, env=os.environ | variables)


def test_a_job_under_env_is_named_by_its_folder_and_two_projects_take_turns(cupti_double):
    with under_env("--standby") as job, ThreadPoolExecutor() as pool:
        first = pool.submit(api.snapshot, "other", seconds=1.5, folder="held")
        wait_for(lambda: job.files("*.awake.*") or first.done())
        done = cudaprof("snapshot", "held", "--seconds", "0.3")
        assert (lines_by_kernel(first.result()), first.result().warnings) == (usual_lines(), [])
    assert done.returncode == 0, done.stderr
    assert f"long_job.py:{line_of('forward')}" in done.stderr
    assert lines_by_kernel(api.open("cudaprof.cpj::held-snapshot")) == usual_lines()


@pytest.mark.skipif(os.geteuid() != 0, reason="needs the right to give files away")
def test_only_the_owner_can_ask(cupti_double):
    request = Path("held/spool/request")
    with under_env("--standby") as job:
        for owner, mode in ((12345, 0o644), (0, 0o664)):
            os.chown(request, owner, -1)
            request.chmod(mode)
            for beat in range(8):
                request.write_text(f"7 record {beat}")
                time.sleep(0.05)
            assert (len(job.files("*.idle.*")), job.files("*.events")) == (1, [])
        request.chmod(0o644)
        request.write_text("7 record 9")
        wait_for(lambda: job.files("*.events"))
        descriptors = [str(path.readlink()) for path in Path(f"/proc/{job.process.pid}/fd").iterdir() if path.exists()]
        assert not any(target.startswith("socket:") for target in descriptors)


def test_over_ssh(server):
    with recorded("--standby", "--host", server.name, folder=server.home) as job:
        snapshot = api.snapshot(seconds=0.3)
        job.await_sleep()
        (run,) = server.runs
        (run / "1-1.spool").touch()
        (run / "1-1.done.5.1.1.1.0.0.state").touch()  # As a process leaves it that has ended during a snapshot.
        by_folder = api.snapshot("other", seconds=0.3, folder=f"{server.name}:{run}")
        assert [path.name for path in run.glob("1-1.*")] == ["1-1.spool"]
        job.await_sleep()
        assert job.stop() == 0
    assert lines_by_kernel(snapshot) == lines_by_kernel(by_folder) == usual_lines()
    assert server.runs == []


def test_a_flight_recorder_that_keeps_allocating_is_copied_over_ssh(server):
    with recorded("--flight-recorder", 5, "--host", server.name, folder=server.home):
        snapshot = api.snapshot()
    assert snapshot.memory().peak_bytes == (1 << 20) + 512


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["snapshot", "--seconds", "0"], "more than 0 seconds"),
        (["snapshot", "--seconds", "1", "--steps", "2"], "not both"),
        (["snapshot", "."], "is no folder of `cudaprof env --standby`"),
        (["record", "--standby", "--delay", "2", "--", "true"], "rules out recording only after a delay of 2 s"),
        (["record", "--flight-recorder", "5", "--counters", "basic", "--", "true"], "rules out --counters"),
        (["record", "--hang-after", "5", "--", "true"], "Add --flight-recorder"),
    ],
)
def test_bad_requests_are_explained(arguments, complaint):
    done = cudaprof(*arguments)
    assert (done.returncode, complaint in done.stderr) == (2, True), done.stderr


def test_a_project_whose_program_has_ended_has_nothing_to_ask(scripted):
    api.record([scripted, "init", "launch:k"], standby=True, session="job")
    with pytest.raises(CudaprofError, match="No program stands by"):
        api.snapshot()
    with pytest.raises(CudaprofError, match='"job" does not stand by, or has ended'):
        api.snapshot(job="job")
