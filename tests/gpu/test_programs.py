"""Programs with known behaviour, on a real GPU."""

import os
import re
import shutil
import signal
import subprocess
import sys

import pytest
from support import CUDAPROF, PROGRAMS, SAMPLE, calls_by_name, cudaprof_json, problem_codes, query, wait_for
from support import cudaprof as run

import cudaprof
from cudaprof.errors import CudaprofError
from cudaprof.readers.nvidia_programs import NSYS

pytestmark = pytest.mark.gpu
MiB = 1 << 20
FRAMEWORKS = [sys.executable, PROGRAMS / "frameworks.py"]


@pytest.fixture(params=["cupti", "nsys"])
def collector(request):
    if request.param == "nsys":
        require_nsys()
    return request.param


def require_nsys():
    try:
        NSYS.find()
    except CudaprofError:
        pytest.skip("needs Nsight Systems")


def require(module):
    if subprocess.run([sys.executable, "-c", f"import importlib.util as u; assert u.find_spec('{module}')"]).returncode:
        pytest.skip(f"needs {module}")


def kernel_calls(profile):
    return sum(profile.table("kernels")["calls"].to_pylist())


def test_mixed_gives_the_counts_in_its_header(program, collector):
    profile = cudaprof.record([program("mixed")], collector=collector)
    assert (profile.warnings, profile.output) == ([], "")
    kernels = {row["name"]: row for row in profile.table("kernels").to_pylist()}
    assert {name: row["calls"] for name, row in kernels.items()} == {
        "void scale<float>(float*, float)": 10,
        "void scale<double>(double*, double)": 5,
        "img::blur(float*)": 4,
        "node(float*)": 24,
    }
    blur = kernels["img::blur(float*)"]
    assert [blur[key] for key in ("grid_y", "block_y", "static_shared_bytes", "dynamic_shared_bytes")] == [
        32,
        16,
        1024,
        2048,
    ]
    assert blur["registers"] > 0
    assert blur["occupancy_percent"] == 100
    copies = "SELECT direction, source_memory, count(*), max(bytes) FROM memcopies GROUP BY ALL ORDER BY ALL"
    assert query(profile, copies) == [
        ("DtoD", "device", 1, 8 * MiB),
        ("DtoH", "device", 1, 2 * MiB),
        ("HtoD", "pageable", 3, MiB),
        ("HtoD", "pinned", 2, 4 * MiB),
    ]
    assert query(profile, "SELECT bytes FROM memsets") == [(16 * MiB,)] * 2
    ranges = query(profile, "SELECT name FROM ranges JOIN names USING (name_id) ORDER BY start_ns")
    assert ranges == [("upload",), ("compute",), ("filter",), ("replay",)]
    launches = "SELECT count(call_ns), sum(first_of_launch::INT), count(graph), count(DISTINCT stream) FROM kernels"
    assert query(profile, launches) == [(43, 19 + 8, 24, 2)]


def test_migrations_of_managed_memory(program):
    profile = cudaprof.record([program("managed")])
    moved = query(profile, "SELECT direction, sum(bytes) FROM memcopies GROUP BY 1 ORDER BY 1")
    assert moved == [("UM_DtoH", 4 * MiB), ("UM_HtoD", 4 * MiB)]


@pytest.mark.parametrize(
    ("ending", "status"), [("return", 0), ("_exit", 0), ("fork", 0), ("abort", -6), ("segv", -11), ("term", -15)]
)
def test_an_ending_loses_nothing(program, ending, status):
    assert run("record", "--", program("endings"), ending).returncode == status
    profile = cudaprof.open("cudaprof.cpj")
    assert (query(profile, "SELECT count(gpu_ns), count(call_ns) FROM kernels"), profile.complete) == (
        [(1000, 1000)],
        True,
    )


@pytest.mark.alone
def test_sigkill_a_quarter_of_a_second_later_loses_nothing(program):
    profile = cudaprof.record([program("endings"), "kill", "250"])
    assert (kernel_calls(profile), profile.complete) == (1000, False)


def test_sigkill_at_once_says_that_the_session_is_incomplete(program):
    assert "cut_short" in problem_codes(cudaprof.record([program("endings"), "kill"]))


@pytest.mark.alone
@pytest.mark.parametrize("name", ["busy", "burst"])
def test_sigkill_with_a_full_queue_loses_at_most_a_quarter_of_a_second(program, name):
    profile = cudaprof.record([program(name)])
    finished = int(re.search(r"finished=(\d+)", profile.output)[1])
    ((kept, distinct, each_ns),) = query(
        profile, "SELECT count(*), count(DISTINCT correlation), median(gpu_ns) FROM kernels"
    )
    print(f"{name}: lost {finished - kept} of {finished} kernels, {(finished - kept) * each_ns / 1e6:.0f} ms")
    assert kept == distinct
    assert -2 <= finished - kept <= 0.25e9 / each_ns


@pytest.mark.alone
@pytest.mark.parametrize("pause_ms", [0, 300])
def test_a_fault_counts_the_kernels_without_times(program, pause_ms):
    profile = cudaprof.record([program("endings"), "fault", str(pause_ms)])
    ((calls, timed),) = query(profile, "SELECT count(*), count(gpu_ns) FROM kernels")
    assert (calls, profile.exit_status, problem_codes(profile)) == (1001, 3, {"exit_code", "gpu_fault", "untimed"})
    assert f"Kernels without times: {calls - timed:,}" in profile.warnings[-1]
    assert timed == 1000 or not pause_ms


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_in_the_middle_of_launching_leaves_a_whole_spool(program, tmp_path, number):
    with subprocess.Popen([*CUDAPROF, "record", "--", program("storm"), "9000000"], start_new_session=True) as recorder:
        wait_for(lambda: any(path.stat().st_size > MiB for path in tmp_path.rglob("*.spool")))
        os.killpg(recorder.pid, number)
    profile = cudaprof.open("cudaprof.cpj")
    assert recorder.returncode == -number
    assert problem_codes(profile) <= {"signal", "untimed"}
    assert 0 <= kernel_calls(profile) - calls_by_name(profile, "api")["cudaLaunchKernel"] <= 1


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"nvtx_range": "wanted"}, {"in_range": 14, "in_graph": 8, "slow": 1}),
        ({"profiler_api": True}, {"in_profile": 10}),
        ({"skip": 15, "take": 4}, {"in_range": 2, "in_graph": 2}),
    ],
)
def test_selections(program, collector, options, expected):
    profile = cudaprof.record([program("phases")], collector=collector, **options)
    assert (calls_by_name(profile), profile.warnings) == (expected, [])
    assert query(profile, "SELECT count(*) FROM kernels WHERE cpu_ns IS NULL") == [(0,)]


@pytest.mark.alone
def test_delay_and_duration(program):
    profile = cudaprof.record([program("storm"), "90000"], delay=2, duration=0.5)
    ((first, last, calls, linked),) = query(
        profile, "SELECT min(launch_start_ns), max(launch_start_ns), count(*), count(cpu_ns) FROM kernels"
    )
    assert 2e9 <= first < 2.05e9 < 2.45e9 < last <= 2.5e9
    assert (linked, profile.warnings, "launches=990000" in profile.output) == (calls, [], True)


@pytest.mark.parametrize(("module", "kernel"), [("cupy", "cupy_probe"), ("triton", "triton_probe"), ("jax", "fusion")])
def test_frameworks(module, kernel):
    require(module)
    profile = cudaprof.record([*FRAMEWORKS, module], env={"XLA_PYTHON_CLIENT_PREALLOCATE": "false"})
    assert profile.warnings == []
    assert any(kernel in name and calls == 25 for name, calls in calls_by_name(profile).items())
    assert query(profile, "SELECT count(*) FROM kernels WHERE cpu_ns IS NULL") == [(0,)]


@pytest.mark.parametrize("start", ["fork", "forkserver", "spawn", "torchrun"])
def test_python_workers(start):
    require("torch")
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    profile = cudaprof.record([*torchrun, FRAMEWORKS[1], "ranks"] if start == "torchrun" else [*FRAMEWORKS, start])
    assert profile.warnings == [], profile.output
    assert query(profile, "SELECT count(gpu_ns) FROM kernels GROUP BY process") == [(1001,)] * 2


def test_ctrl_c_in_pytorch():
    require("torch")
    profile = cudaprof.record([*FRAMEWORKS, "interrupt"])
    assert (kernel_calls(profile), profile.complete, profile.exit_status) == (1001, True, -signal.SIGINT)


@pytest.mark.parametrize("workload", ["torch-profiler", "torch-profiler-first"])
def test_torch_profiler_is_named(workload):
    require("torch")
    profile = cudaprof.record([*FRAMEWORKS, workload])
    assert (profile.exit_status, "other_profiler" in problem_codes(profile)) == (0, True), profile.output


@pytest.mark.skipif(not shutil.which("mpirun"), reason="needs mpirun")
def test_mpirun(program):
    subprocess.run(["mpirun", "--oversubscribe", "-n", "3", *CUDAPROF, "record", "--", program("mixed")], check=True)
    (session,) = cudaprof_json("sessions")["sessions"]
    assert (session["ranks"], session["complete"], len(session["devices"])) == (3, True, 1)
    assert kernel_calls(cudaprof.open("cudaprof.cpj")) == 3 * 43


def test_doctor():
    assert "recorded a memset on" in run("doctor").stdout


@pytest.mark.alone
def test_a_pytorch_model_agrees_with_nsight_systems():
    require("torch")
    require_nsys()
    subprocess.run(
        [
            NSYS.find(),
            "profile",
            "-t",
            "cuda,nvtx",
            "-s",
            "none",
            "-o",
            "peer",
            sys.executable,
            SAMPLE / "model.py",
            "fp32",
        ],
        check=True,
        capture_output=True,
    )
    ours = cudaprof.record([sys.executable, SAMPLE / "model.py", "fp32"])
    theirs = cudaprof.open("peer.nsys-rep")
    (our_total,), (their_total,) = (
        query(each, "SELECT count(*), sum(gpu_ns)::BIGINT FROM kernels") for each in (ours, theirs)
    )
    print(f"model.py fp32, kernels and their ns: cudaprof {our_total}, nsys {their_total}")
    assert calls_by_name(ours, names="full") == calls_by_name(theirs, names="full")
    assert our_total[1] == pytest.approx(their_total[1], rel=0.02)
    assert ours.warnings == []


def test_nsys_traces_what_else_it_is_asked_for(program):
    require_nsys()
    profile = cudaprof.record(
        [program("mixed")], collector="nsys", trace=["scheduling", "os", "graphs", "opengl", "vulkan"]
    )
    assert [len(profile.sql(f"FROM {table}")) for table in ("kernels", "graphs")] == [19, 8]
    assert set(profile.sql("SELECT api FROM activities")["api"].to_pylist()) == {"OS", "scheduler"}
