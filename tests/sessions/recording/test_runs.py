"""Separate runs become separate sessions, and one run stays whole."""

import os
import pty
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from launching import TORCHRUN, WITHOUT_RUN_ID, calls_of_sessions, launch, run_script
from support import CUDAPROF, cudaprof, cudaprof_json, needs, wait_for

RECORD = [*CUDAPROF, "record", "-q", "--"]
both_kinds_of_ids = pytest.mark.parametrize("ids", [TORCHRUN, WITHOUT_RUN_ID], ids=["torchrun", "no run id"])


@pytest.fixture
def app(scripted):
    return f"{scripted} init launch:k sync"


@pytest.fixture
def variables(scripted, cupti_double):
    return cudaprof_json("env")["variables"]


def kernels_of_sessions(source="cudaprof-env"):
    return [sum(calls.values()) for calls in calls_of_sessions(source)]


def test_a_rerun_with_more_workers_leaves_the_finished_session_alone(app):
    launch([*RECORD, *app.split()], [0, 1], 2)
    launch([*RECORD, *app.split()], [2, 3, 0, 1], 4)
    assert kernels_of_sessions("cudaprof.cpj") == [2, 4]
    assert not list(Path("cudaprof.data").glob("*/ranks.json"))


@both_kinds_of_ids
def test_a_rerun_does_not_fill_the_gap_of_a_failed_job(app, ids):
    launch([*RECORD, *app.split()], [0], 2, ids)
    launch([*RECORD, *app.split()], [1, 0], 2, ids)
    assert kernels_of_sessions("cudaprof.cpj") == [1, 2]


def test_a_rerun_does_not_join_a_job_whose_recorder_was_killed(app):
    Path("job.sh").write_text(f'{app}; [ -e killed ] || {{ touch killed; kill -9 "$(cat recorder)"; }}')
    recorder = ["sh", "-c", 'echo $$ >recorder; exec "$@"', "sh", *RECORD, "sh", "job.sh"]
    launch(shlex.join(recorder) + " || true", [0], 2, WITHOUT_RUN_ID)
    launch(recorder, [1, 0], 2, WITHOUT_RUN_ID)
    assert kernels_of_sessions("cudaprof.cpj") == [1, 2]


def test_a_late_rank_with_a_command_of_its_own_joins_its_job(scripted):
    for number, kernel in enumerate(("server", "client")):
        step = {"SLURM_PROCID": str(number), "SLURM_STEP_NUM_TASKS": "2", "SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0"}
        cudaprof("record", "--", scripted, "init", f"launch:{kernel}", "sync", env=os.environ | step)
    assert calls_of_sessions("cudaprof.cpj") == [{"server": 1, "client": 1}]


def test_each_recording_in_a_ranks_script_meets_its_like(scripted):
    steps = [shlex.join([*RECORD, scripted, "init", f"launch:{kernel}", "sync"]) for kernel in ("first", "second")]
    launch(["sh", "-c", "; ".join([*steps, "true"])], [0, 1], 2)
    assert calls_of_sessions("cudaprof.cpj") == [{"first": 2}, {"second": 2}]


def test_two_runs_into_one_folder_are_two_sessions(scripted, variables):
    for calls in (2, 5):
        subprocess.run([scripted, "init", f"launch:k:{calls}", "sync"], env=os.environ | variables, check=True)
    assert kernels_of_sessions() == [2, 5]
    assert cudaprof("import", "cudaprof-env/spool", "-p", "p.cpj").returncode == 0
    assert kernels_of_sessions("p.cpj") == [2, 5]


@both_kinds_of_ids
def test_jobs_with_one_id_in_one_folder_are_told_apart(app, variables, ids):
    for ranks, size in (([0, 1], 2), ([2, 3, 0, 1], 4), ([0, 1, 2], 4), ([3, 2, 1, 0], 4)):
        launch(app, ranks, size, ids, variables)
    assert kernels_of_sessions() == [2, 4, 3, 4]


def test_a_rerun_by_the_same_script_does_not_fill_the_gap_of_a_failed_job(scripted, variables):
    script = f"""export WORLD_SIZE=2 MASTER_PORT=29500
        RANK=0 {scripted} init launch:failed sync
        RANK=1 {scripted} init launch:rerun sync once:started await:done &
        until [ -e started ]; do sleep 0.01; done
        RANK=0 {scripted} init launch:rerun sync once:done
        wait"""
    run_script(script, variables)
    assert calls_of_sessions("cudaprof-env") == [{"failed": 1}, {"rerun": 2}]


def test_a_restart_of_torchrun_is_another_run(app, variables):
    launch(f"TORCHELASTIC_RESTART_COUNT=$((RANK > 0)) {app}", [0, 1], 2, variables=variables)
    assert kernels_of_sessions() == [1, 1]


def test_a_script_with_several_programs_is_one_run(app, variables):
    for _ in range(2):
        run_script(f"{app}; {app}; {app}", variables)
    assert kernels_of_sessions() == [3, 3]


def test_a_rank_with_several_programs_is_one_rank(app, variables):
    for _ in range(2):
        launch(["sh", "-c", f"{app}; {app}"], [0, 1], 2, variables=variables)
    assert kernels_of_sessions() == [4, 4]
    assert [row["rank"] for row in cudaprof_json("ranks", "cudaprof-env")["ranks"]] == [0, 1]


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_each_command_of_a_script_that_exports_the_variables_is_a_run(scripted, cupti_double, shell):
    sweep = "; ".join(f"{scripted} init launch:k:{size} sync" for size in (1, 2, 2, 4))
    run_script(cudaprof("env").stdout + sweep, shell=shell)
    assert kernels_of_sessions() == [1, 2, 2, 4]


@pytest.mark.parametrize("inherits", [False, True])
def test_each_command_at_a_prompt_is_a_run(scripted, variables, inherits):
    typed = "" if inherits else cudaprof("env").stdout
    Path("typed").write_text(f"{typed}{scripted} init launch:k:2 sync\n{scripted} init launch:k:5 sync\nexit\n")
    ours, terminal = pty.openpty()
    shell = ["setsid", "--ctty", "--wait", "bash", "--norc", "-i", "typed"]
    environment = os.environ | variables if inherits else os.environ
    subprocess.run(shell, env=environment, stdin=terminal, stdout=terminal, stderr=terminal, check=True)
    os.close(terminal)
    os.close(ours)
    assert kernels_of_sessions() == [2, 5]


def test_two_jobs_with_one_id_at_the_same_time_stay_apart(scripted, variables):
    """As in two containers, which both have port 29500. Their ranks start in the order A0, B1, A1, B0."""
    exported = " ".join(f"{name}={value}" for name, value in TORCHRUN.items())
    starts = f"while read rank; do {exported} WORLD_SIZE=2 RANK=$rank {scripted} init launch:$0 sync; echo; done"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0, "env": os.environ | variables}
    with (
        subprocess.Popen(["sh", "-c", starts, "a"], **pipes) as a,
        subprocess.Popen(["sh", "-c", starts, "b"], **pipes) as b,
    ):
        for launcher, rank in ((a, b"0\n"), (b, b"1\n"), (a, b"1\n"), (b, b"0\n")):
            launcher.stdin.write(rank)
            launcher.stdout.readline()
    assert calls_of_sessions("cudaprof-env") == [{"a": 2}, {"b": 2}]


def test_hosts_that_call_the_first_by_different_names_are_one_job(scripted, variables):
    first = TORCHRUN | {"MASTER_ADDR": "localhost", "RANK": "0", "WORLD_SIZE": "2"}
    waiting = [scripted, "init", "launch:k", "launch-input", "sync"]
    with subprocess.Popen(waiting, env=os.environ | variables | first, stdin=subprocess.PIPE):
        wait_for(lambda: list(Path("cudaprof-env/spool").glob("*.spool")))
        launch([scripted, "init", "launch:k", "sync"], [1], 2, TORCHRUN | {"GROUP_RANK": "1"}, variables)
    assert kernels_of_sessions() == [2]


@pytest.mark.parametrize("launcher", ["mpirun --oversubscribe", "mpiexec.hydra -launcher fork -hosts a,b"])
def test_a_real_launcher_twice_gives_two_sessions(app, variables, launcher):
    if not shutil.which(launcher.split()[0]):
        pytest.skip("needs that launcher")
    os.mkfifo("silence")  # MPICH's launcher may die of SIGPIPE if its input ends.
    job = f"{launcher} -n 2 {app} 0<>silence"
    run_script(f"set -e; {job}; {job}", variables)
    assert kernels_of_sessions() == [2, 2]


@needs("mpiexec.hydra")
def test_a_host_that_mpich_reaches_after_the_others_have_ended_is_of_their_job(app, variables):
    """Unlike other launchers, it starts the ranks of each host without waiting for the rest."""
    shell = Path("slow-shell")
    shell.write_text('#!/bin/sh\nwhile [ "$1" = b ] && [ ! -e ended ]; do sleep 0.05; done; shift; sh -c "$*"\n')
    shell.chmod(0o755)
    launcher = f"mpiexec.hydra -launcher rsh -launcher-exec {shell.absolute()} -localhost 127.0.0.1 -hosts a,b"
    os.mkfifo("silence")  # MPICH's launcher may die of SIGPIPE if its input ends.
    run_script(f"{launcher} -n 2 sh -c '{app}; touch ended' 0<>silence", variables)
    assert kernels_of_sessions() == [2]
