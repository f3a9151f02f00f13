"""Programs that something else starts: container engines, batch scripts, launchers on many hosts."""

import os
import shlex
import shutil
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path, PurePosixPath

import pytest
import yaml
from support import CUDAPROF, calls_by_name, cudaprof, cudaprof_json, problem_codes, query, wait_for

import cudaprof as api
from cudaprof.collector.prepared import Starter, instructions
from cudaprof.errors import CudaprofError
from cudaprof.system import locks

needs_namespaces = pytest.mark.skipif(
    subprocess.run("unshare --uts --pid --mount --fork true", shell=True, capture_output=True).returncode != 0,
    reason="needs the right to make namespaces",
)


@pytest.fixture
def program(scripted, cupti_double):
    return scripted


def rank(number, size, step=0):
    slurm = {"SLURM_PROCID": number, "SLURM_STEP_NUM_TASKS": size, "SLURM_JOB_ID": 7, "SLURM_STEP_ID": step}
    return os.environ | {key: str(value) for key, value in slurm.items()}


def test_a_batch_script_records_with_the_printed_lines_alone(program):
    lines = cudaprof("env", "it's-$here", "--nvtx-range", "my step").stdout
    with pytest.raises(CudaprofError, match="Nothing was recorded into"):
        api.open("it's-$here/spool")
    subprocess.run(["sh", "-c", f"{lines}{program} init launch:early 'push:my step' launch:add:3 pop sync"], check=True)
    assert cudaprof("import", "it's-$here/spool", "-p", "p.cpj").returncode == 0
    assert calls_by_name(api.open("p.cpj")) == {"add": 3}
    assert "another selection" in cudaprof("env", "it's-$here").stderr


@needs_namespaces
def test_containers_with_one_pid_and_one_name_stay_apart(program, tmp_path):
    words = shlex.split(cudaprof("env", "shared", "--for", "docker", "--mount", tmp_path / "inside").stdout)
    assert words[::2] == ["--volume", *["--env"] * (len(words) // 2 - 1)]
    Path("inside").mkdir()
    script = 'mount --bind "$1" "$2" && shift 2 && exec env "$@"'
    container = ["unshare", "--pid", "--mount", "--fork", "sh", "-c", script, "sh", *words[1].split(":"), *words[3::2]]
    with ExitStack() as running:  # Each waits for the end of its input, so they run at the same time.
        for started, calls in enumerate((2, 5), 1):
            command = [*container, program, "init", f"launch:k:{calls}", "launch-input", "sync"]
            running.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE))
            wait_for(lambda started=started: len(list(Path("shared/spool").glob("*.spool"))) == started)
    profile = api.open("shared")
    assert query(profile, "SELECT pid FROM processes") == [(1,), (1,)]
    assert query(profile, "SELECT count(*) FROM kernels GROUP BY process ORDER BY 1") == [(2,), (5,)]


def test_ranks_without_a_recorder_are_counted(program, open_window):
    variables = cudaprof_json("env")["variables"]
    for number in (0, 1, 1):
        subprocess.run([program, "init", "launch:k", "sync"], env=rank(number, 2) | variables, check=True)
    assert [session["ranks"] for session in cudaprof_json("sessions", "cudaprof-env")["sessions"]] == [2]
    assert ", 2 ranks\n" in cudaprof("summary", "cudaprof-env").stdout
    assert "imported" in cudaprof("sessions", "cudaprof-env").stdout
    assert "2 ranks" in open_window("cudaprof-env").view.header.facts.text()
    cudaprof("import", "cudaprof-env", "-p", "p.cpj")
    shutil.rmtree("p.data")
    assert [session["ranks"] for session in cudaprof_json("sessions", "p.cpj")["sessions"]] == [2]


@pytest.mark.skipif(not shutil.which("mpiexec.hydra"), reason="needs MPICH")
def test_mpich_gives_one_session_from_two_hosts(scripted):
    record = ["sh", "-c", '"$@"; true', "sh", *CUDAPROF, "record", "-q", "--", scripted, "init", "launch:k:5", "sync"]
    os.mkfifo("silence")  # The launcher may die of SIGPIPE if its input ends.
    with Path("silence").open("r+b", buffering=0) as silence:
        launcher = ["mpiexec.hydra", "-launcher", "fork", "-hosts", "a,b", "-n", "2"]
        subprocess.run([*launcher, *record], stdin=silence, check=True)
    assert [(each["ranks"], each["warnings"]) for each in cudaprof_json("sessions")["sessions"]] == [(2, [])]
    assert calls_by_name(api.open("cudaprof.cpj")) == {"k": 10}


@pytest.mark.parametrize(("workers", "size", "ranks"), [("0 1", 4, 4), ("1", 1, 2)])
def test_a_launcher_inside_the_recorder_numbers_the_ranks_if_it_has_several(program, workers, size, ranks):
    node = f"""for worker in {workers}; do
        TORCHELASTIC_RUN_ID=x WORLD_SIZE={size} RANK=$(((SLURM_PROCID * 2 + worker) % {size})) \\
        {program} init launch:k:20:$((SLURM_PROCID * 2 + worker == 3 ? 2000 : 1000)) sync
    done"""
    for number in (0, 1):
        assert cudaprof("record", "--", "sh", "-c", node, env=rank(number, 2)).returncode == 0
    found = cudaprof_json("ranks", "cudaprof.cpj")
    assert ([row["rank"] for row in found["ranks"]], found["straggler"]["rank"]) == ([*range(ranks)], ranks - 1)
    assert [(each["ranks"], each["warnings"]) for each in cudaprof_json("sessions")["sessions"]] == [(ranks, [])]


def test_lost_ranks_are_named_for_each_job(program):
    variables = cudaprof_json("env")["variables"]
    for number in (0, 2):
        subprocess.run([program, "init", "launch:k", "sync"], env=rank(number, 3) | variables, check=True)
    profile = api.open("cudaprof-env")
    assert (query(profile, "SELECT rank FROM processes ORDER BY 1"), problem_codes(profile)) == (
        [(0,), (2,)],
        {"missing_ranks"},
    )
    for number in (0, 1):
        subprocess.run([program, "init", "launch:k", "sync"], env=rank(number, 3, 1) | variables, check=True)
    warnings = [session["warnings"] for session in cudaprof_json("sessions", "cudaprof-env")["sessions"]]
    assert warnings == [["The session is incomplete. 1 of its 3 ranks did not record into this folder."]] * 2


def test_a_rank_does_not_join_an_ended_job_with_another_command(program):
    for number, kernel in ((0, "old"), (1, "new"), (0, "new")):
        launched = os.environ | {"PMI_RANK": str(number), "PMI_SIZE": "2", "PMI_JOBID": "7"}
        assert cudaprof("record", "--", program, "init", f"launch:{kernel}", "sync", env=launched).returncode == 0
    assert calls_by_name(api.open("cudaprof.cpj")) == {"new": 2}


def test_each_engine_gets_its_own_quoting():
    given = Path("/my data"), PurePosixPath("/cudaprof"), {"A": 'a "b" $(C) #', "B": "c=d,e"}
    assert shlex.split(instructions(Starter.DOCKER, *given)) == [
        *("--volume", "/my data:/cudaprof", "--env", 'A=a "b" $(C) #', "--env", "B=c=d,e")
    ]
    assert shlex.split(instructions(Starter.APPTAINER, *given)) == [
        *("--bind", "/my data:/cudaprof", "--no-eval", "--env", '"A=a ""b"" $(C) #","B=c=d,e"')
    ]
    pod = yaml.safe_load(instructions(Starter.KUBERNETES, *given))
    assert pod["volumes"][0]["hostPath"]["path"] == "/my data"
    assert pod["containers"][0]["env"][0] == {"name": "A", "value": 'a "b" $$(C) #'}
    odd = "/🚀 ö\x7f\x85\u2028 \n\\n'"
    pod = yaml.safe_load(instructions(Starter.KUBERNETES, Path(odd), given[1], {"A": f"a$$b{odd}"}))
    assert pod["volumes"][0]["hostPath"]["path"] == odd
    assert pod["containers"][0]["env"][0]["value"] == f"a$$$$b{odd}"
    with pytest.raises(CudaprofError, match="colon or a comma"):
        instructions(Starter.DOCKER, Path("/a:b"), *given[1:])


@needs_namespaces
def test_ranks_on_many_hosts_share_a_session_where_locks_fail(scripted, build_once):
    Path("locks.c").write_text("#include <errno.h>\nint flock(int fd, int how) { errno = ENOLCK; return -1; }")
    failing = {"LD_PRELOAD": str(build_once("no-locks.so", "cc", "-shared", "-fPIC", Path("locks.c").absolute()))}
    host = ["unshare", "--uts", "sh", "-c", 'hostname "node$SLURM_PROCID" && exec "$@"', "sh"]
    command = [*host, *CUDAPROF, "record", "-q", "--", scripted, "init", "launch:k:5", "sync"]
    assert [each.wait() for each in [subprocess.Popen(command, env=rank(n, 3) | failing) for n in range(3)]] == [0] * 3
    profile = api.open("cudaprof.cpj")
    assert (calls_by_name(profile), problem_codes(profile) - {"unaligned_clocks"}) == ({"k": 15}, set())
    assert query(profile, "SELECT rank, host FROM processes ORDER BY 1") == [(n, f"node{n}") for n in range(3)]


def test_another_hosts_claim_holds_until_it_is_stale():
    Path("run.claim").write_text("elsewhere")
    with pytest.raises(TimeoutError), locks.claimed(Path("run.lock")):
        pass
    os.utime("run.claim", (0, time.time() - locks.FRESH_S))
    with locks.claimed(Path("run.lock")):
        assert Path("run.claim").read_text() != "elsewhere"
