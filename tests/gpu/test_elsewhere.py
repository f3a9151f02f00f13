"""A real GPU behind ssh, and behind the variables of `cudaprof env`."""

import importlib.util
import os
import shutil
import subprocess
import sys

import hosts
import pytest
from debugging import User
from support import CUDAPROF, PROGRAMS, ROOT, calls_by_name, cudaprof, cudaprof_json, processes_in, query, wait_for

import cudaprof as api
from cudaprof.collector.settings import Settings
from cudaprof.debugger.plan import Breakpoint
from cudaprof.gui.debug.launching import Target
from cudaprof.project.consent import Request
from cudaprof.system.remote.sources import shown_path

pytestmark = pytest.mark.gpu
MIXED = {"scale": 15, "blur": 4, "node": 24}
TORCHRUN = [
    sys.executable,
    "-m",
    "torch.distributed.run",
    "--standalone",
    "--local-addr=127.0.0.1",
    "--nproc-per-node=2",
]


@pytest.fixture
def host(tmp_path, monkeypatch):
    if not hosts.SSHD:
        pytest.skip("needs sshd")
    with hosts.serving(
        tmp_path / "server", {"LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", "/absent")}
    ) as server:
        monkeypatch.setenv("PATH", str(server.folder), prepend=":")
        yield server


def kernels(profile):
    return {name: calls for name, calls in calls_by_name(profile).items() if not name.startswith("mem")}


def test_mixed_through_ssh(program, host):
    profile = api.record([program("mixed")], host=host.name)
    assert (kernels(profile), profile.warnings, host.runs) == (MIXED, [], [])
    (here,) = cudaprof_json("devices")["devices"][:1]
    (there,) = cudaprof_json("devices", "cudaprof.cpj")["devices"]
    assert (there["name"], there["identity"]) == (here["name"], here["identity"])
    assert there["attributes"].items() <= here["attributes"].items()


def test_counters_and_the_memory_check_through_ssh(program, host):
    profile = api.record([program("kernels")], host=host.name, counters="basic", counters_for="burn")
    burn = next(row for row in profile.table("kernels", names="base").to_pylist() if row["name"] == "burn")
    assert (burn["sm_percent"] > 80, profile.warnings) == (True, [])
    checked = cudaprof("check", "--host", host.name, "--", program("lanes"))
    assert (checked.returncode, "memcheck found no errors" in checked.stderr) == (0, True)


@pytest.mark.alone
def test_a_kernel_is_debugged_through_ssh(host, qtbot, open_window):
    shutil.copy(PROGRAMS / "lanes.cu", host.home)
    subprocess.run(["nvcc", "-g", "-G", "-arch=native", "lanes.cu", "-o", "lanes"], cwd=host.home, check=True)
    user = User(qtbot, open_window())
    user.debugging.keeper.edit(lambda plan: plan.with_breakpoint(Breakpoint("lanes.cu", 6)))
    settings = Settings("./lanes", host=host.name)
    Request(settings).agree()
    user.window.debug.debug(Target(settings))
    user.settle()
    assert (user.line, shown_path(user.window.sources.current.path)) == (6, f"{host.name}:{host.home}/lanes.cu")
    user.turn("block 1 thread 5")
    assert (user.value("i"), user.value("square")) == ("69", "4761")
    user.photograph("debugged-through-ssh")
    user.act("end-debugging")
    wait_for(lambda: not processes_in(host.home))


def test_mixed_through_env_alone(program):
    subprocess.run(["sh", "-c", cudaprof("env").stdout + program("mixed")], check=True)
    assert cudaprof("import", "cudaprof-env/spool", "-p", "p.cpj").returncode == 0
    assert (kernels(api.open("p.cpj")), api.open("p.cpj").warnings) == (MIXED, [])


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")
@pytest.mark.parametrize("source", ["cudaprof-env", "cudaprof.cpj"])
def test_two_torchrun_processes_give_one_session(source):
    worker = [PROGRAMS / "frameworks.py", "ranks"]
    if source == "cudaprof-env":
        subprocess.run([*TORCHRUN, *worker], env=os.environ | cudaprof_json("env")["variables"], check=True)
    else:
        subprocess.run([*TORCHRUN, "--no-python", *CUDAPROF, "record", "-q", "--", sys.executable, *worker], check=True)
    assert [session["warnings"] for session in cudaprof_json("sessions", source)["sessions"]] == [[]]
    assert query(api.open(source), "SELECT count(gpu_ns) FROM kernels GROUP BY process") == [(1001,)] * 2
    assert [row["rank"] for row in cudaprof_json("ranks", source)["ranks"]] == [0, 1]


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")
def test_torchrun_numbers_the_ranks_inside_a_recorder_that_is_a_rank_itself():
    launched = os.environ | {"PMI_RANK": "0", "PMI_SIZE": "1"}
    assert cudaprof("record", "--", *TORCHRUN, PROGRAMS / "frameworks.py", "ranks", env=launched).returncode == 0
    assert [row["rank"] for row in cudaprof_json("ranks", "cudaprof.cpj")["ranks"]] == [0, 1]


@pytest.mark.alone
@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")
def test_clocks_are_aligned_on_nccl_and_the_straggler_is_named(build_once):
    """NCCL lets two ranks share a GPU if it takes them for two hosts."""
    other = build_once("other-host.so", "cc", "-shared", "-fPIC", ROOT / "tests/doubles/other_host.c")
    script = f'export NCCL_HOSTID=host$RANK; [ $RANK = 0 ] || LD_PRELOAD=$LD_PRELOAD:{other}; exec "$@"'
    worker = ["sh", "-c", script, "sh", sys.executable, PROGRAMS / "frameworks.py", "nccl"]
    variables = cudaprof_json("env")["variables"] | {"NCCL_SOCKET_IFNAME": "lo"}
    subprocess.run([*TORCHRUN, "--no-python", *worker], env=os.environ | variables, check=True)
    found = cudaprof_json("ranks", "cudaprof-env")
    shifts_ns = [p.shift_ns for p in api.open("cudaprof-env")._opened.session.processes(1) if p.shift_ns]
    print(found, shifts_ns)
    assert (found["clocks"], found["unaligned_clocks"], found["straggler"]["rank"]) == (2, 0, 1)
    assert shifts_ns == [pytest.approx(-300e6, abs=10e6)]
    (slowest, *_) = found["straggler"]["kernels"]
    assert (slowest["calls"], slowest["usual_calls"]) == (120, 40)
