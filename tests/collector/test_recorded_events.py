"""The real collector, on the CUDA double."""

import os
import shutil
import subprocess
import sys

import pytest
from support import CUDAPROF, calls_by_name, needs, problem_codes, query

import cudaprof
from cudaprof.collector import cupti
from cudaprof.system import processes


def test_every_kind_of_event_arrives_with_its_fields(scripted):
    script = "push:outer init launch:_Z5scaleIfEvPT_:3:20 push:inner graph:node:4 pop copy:8000 memset:64 migrate:4096"
    profile = cudaprof.record([scripted, *script.split(), "mark", "domain:mine", "get-device", "sync", "pop"])

    assert (profile.exit_status, profile.warnings, profile.devices) == (0, [], ["Test Double"])
    assert calls_by_name(profile, names="full") == {
        "void scale<float>(float*)": 3,
        "node": 4,
        "memcpy HtoD": 1,
        "memcpy UM_DtoH": 1,
        "memset": 1,
    }
    scale = profile.table("kernels").to_pylist()[0]
    assert [scale[f"{extent}_{axis}"] for extent in ("grid", "block") for axis in "xyz"] == [40, 3, 2, 32, 4, 1]
    assert (scale["registers"], scale["static_shared_bytes"], scale["dynamic_shared_bytes"]) == (64, 1024, 2048)
    assert (scale["total_ns"], scale["occupancy_percent"], scale["limiter"]) == (60_000, 50, "registers")
    assert query(
        profile, "SELECT direction, source_memory, target_memory, bytes, stream FROM memcopies ORDER BY 1"
    ) == [
        ("HtoD", "pageable", "device", 8000, 7),
        ("UM_DtoH", "managed", "managed", 4096, None),
    ]
    assert query(profile, "SELECT count(*), count(graph), sum(first_of_launch::INT) FROM kernels") == [(7, 4, 4)]
    assert set(calls_by_name(profile, "api")) == {
        "cudaLaunchKernel",
        "cudaGraphLaunch",
        "cudaMemcpy",
        "cudaMemset",
        "cudaDeviceSynchronize",
    }
    ranges = """SELECT n.name, d.name AS domain, style, duration_ns > 0 FROM ranges JOIN names n USING (name_id)
                LEFT JOIN names d ON d.name_id = domain_id ORDER BY start_ns"""
    assert query(profile, ranges) == [
        ("outer", None, "push/pop", True),
        ("inner", None, "push/pop", True),
        ("wide µ", None, "mark", False),
        ("registered", "mine", "start/end", True),
    ]


def test_all_api_calls_on_request(scripted):
    profile = cudaprof.record([scripted, "init", "get-device", "launch:k", "sync"], all_api_calls=True)
    assert calls_by_name(profile, "api")["cudaGetDevice"] == 1


def test_many_buffers_lose_and_repeat_nothing(scripted):
    profile = cudaprof.record([scripted, "init", "launch:a:300000:2", "launch:b:7", "sync"])
    assert query(profile, "SELECT count(*), count(DISTINCT correlation), count(call_ns) FROM kernels") == [
        (300007,) * 3
    ]


def test_records_read_ahead_are_not_stored_again_with_their_buffer(scripted):
    profile = cudaprof.record([scripted, "init", "launch:k:600:1500", "sync"])
    assert (calls_by_name(profile), calls_by_name(profile, "api")["cudaLaunchKernel"]) == ({"k": 600}, 600)


def test_a_range_is_stored_once_whether_it_is_long_or_never_closed(scripted):
    profile = cudaprof.record([scripted, "init", "push:long", "sleep:300", "pop", "push:open", "launch:k", "sync"])
    found = query(profile, "SELECT name, end_ns IS NULL FROM ranges JOIN names USING (name_id) ORDER BY start_ns")
    assert found == [("long", False), ("open", True)]


def test_the_whole_process_tree_is_followed(scripted):
    script = f"{scripted} init launch:first:2 sync; ({scripted} init launch:second:3 sync) & wait"
    profile = cudaprof.record(["sh", "-c", script])
    assert calls_by_name(profile) == {"first": 2, "second": 3}
    assert query(profile, "SELECT count(DISTINCT process), count(DISTINCT device) FROM kernels") == [(2, 1)]


def test_processes_that_each_call_their_gpu_0_get_different_devices(scripted):
    script = f"DOUBLE_GPU=1 {scripted} init launch:a sync; DOUBLE_GPU=2 {scripted} init launch:b sync"
    profile = cudaprof.record(["sh", "-c", script])
    assert {(row["name"], row["device"]) for row in profile.table("kernels").to_pylist()} == {("a", 0), ("b", 1)}


def test_a_forked_child_neither_hangs_nor_repeats_its_parent(scripted):
    profile = cudaprof.record([scripted, "init", "launch:k:10", "sync", "fork:3", "push:child", "pop", "exit:0"])
    assert (calls_by_name(profile), profile.warnings) == ({"k": 10}, [])
    assert query(profile, "SELECT name, process FROM ranges JOIN names USING (name_id)") == [("child", 1)]


def test_a_worker_forked_before_cuda_starts_keeps_its_kernels(scripted):
    profile = cudaprof.record([scripted, "push:early", "fork:4", "init", "launch:k:10", "sync", "_exit:0", "pop"])
    assert (calls_by_name(profile), profile.warnings) == ({"k": 10}, [])


def test_a_cuda_process_left_in_the_background_is_waited_for(scripted):
    profile = cudaprof.record(["sh", "-c", f"{scripted} init sleep:2500 launch:late:5 sync &"])
    assert (calls_by_name(profile), profile.warnings) == ({"late": 5}, [])


def test_a_background_worker_with_an_output_of_its_own_has_time_to_start_cuda(scripted):
    profile = cudaprof.record(["sh", "-c", f"{scripted} sleep:500 init launch:late:5 sync >log 2>&1 &"])
    assert (calls_by_name(profile), profile.warnings) == ({"late": 5}, [])


def test_the_time_limit_reaches_an_orphan(scripted, tmp_path):
    script = f"({scripted} await:never >log 2>&1 & echo $! >orphan); {scripted} init launch:k sync await:never"
    cudaprof.record(["sh", "-c", script], time_limit=1)
    assert processes.running(int((tmp_path / "orphan").read_text())) is None


@pytest.mark.parametrize("redirection", ["", ">log 2>&1"])
def test_another_process_left_in_the_background_is_reported_and_left_alone(scripted, tmp_path, redirection):
    profile = cudaprof.record(["sh", "-c", f"{scripted} await:go {redirection} & {scripted} init launch:k sync"])
    (tmp_path / "go").touch()
    assert problem_codes(profile) == {"left_running"}


def test_the_collector_never_writes_into_a_file_of_the_program(scripted, tmp_path):
    profile = cudaprof.record([scripted, "init", "reuse-descriptors:mine", "launch:k:10", "sync"])
    assert (tmp_path / "mine").read_bytes() == b""
    assert not profile.complete


def test_an_installation_in_a_folder_with_spaces_can_preload(scripted, tmp_path, monkeypatch):
    folder = shutil.copytree(cupti.LIBRARIES, tmp_path / "my tools")
    monkeypatch.setattr(cupti, "PRELOAD", folder / cupti.PRELOAD.name)
    profile = cudaprof.record([scripted, "init", "launch:k:10", "sync", "_exit:0"])
    assert (calls_by_name(profile), profile.warnings, profile.output) == ({"k": 10}, [], "")


@needs("nm", "ldd")
def test_the_collector_exports_only_its_entry_points_and_the_preload_needs_only_libc():
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", "-j", cupti.COLLECTOR], text=True).split()
    assert symbols == ["InitializeInjection", "InitializeInjectionNvtx2", "InitializeInjectionNvtxExtension"]
    assert "libstdc++" not in subprocess.check_output(["ldd", cupti.PRELOAD], text=True)


def test_repeats_are_runs_of_one_session(scripted):
    assert cudaprof.record([scripted, "init", "launch:k:4", "sync"], repeats=3).runs == 3
    assert [calls_by_name(cudaprof.open("cudaprof.cpj", run=run)) for run in (1, 2, 3)] == [{"k": 4}] * 3


def test_a_failure_ends_the_repeats(scripted):
    profile = cudaprof.record([scripted, "init", "launch:k", "sync", "exit:4"], repeats=3)
    assert (profile.runs, problem_codes(profile)) == (1, {"exit_code", "fewer_runs"})


def test_only_the_variables_set_for_the_session_are_stored(scripted, tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET_TOKEN", "must-not-be-copied")
    (tmp_path / "work").mkdir()
    check = "import os; print(os.getcwd(), os.environ['MODE'], len(os.environ['SECRET_TOKEN']))"
    profile = cudaprof.record([sys.executable, "-c", check], cwd="work", env={"MODE": "a=b"})
    assert profile.output == f"{tmp_path / 'work'} a=b 18\n"
    assert "MODE=a=b" in (tmp_path / "cudaprof.cpj").read_text()
    assert not any(b"must-not-be-copied" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    "variables",
    [
        {"OMPI_COMM_WORLD_RANK": "{}", "OMPI_COMM_WORLD_SIZE": "3", "PMIX_NAMESPACE": "job7"},
        {"SLURM_PROCID": "{}", "SLURM_STEP_NUM_TASKS": "3", "SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0"},
        {"PMI_RANK": "{}", "PMI_SIZE": "3"},
    ],
)
def test_ranks_of_a_launcher_share_a_session(scripted, variables):
    def launch(*programs):
        ranks = [
            subprocess.Popen(
                [*CUDAPROF, "record", "-q", "--", *program],
                env=os.environ | {name: value.format(rank) for name, value in variables.items()},
            )
            for rank, program in enumerate(programs)
        ]
        return [rank.wait() for rank in ranks]

    worker = [scripted, "init", "launch:k:5", "sync"]
    assert launch(worker, worker, ["true"]) == [0, 0, 0]
    whole = cudaprof.open("cudaprof.cpj")
    assert (calls_by_name(whole), whole.complete) == ({"k": 10}, True)

    assert launch(worker) == [0]  # The job's id comes round again.
    partial = cudaprof.open("cudaprof.cpj")
    assert (calls_by_name(partial), problem_codes(partial)) == ({"k": 5}, {"missing_ranks"})


@pytest.mark.skipif(not shutil.which("mpirun"), reason="needs mpirun")
def test_mpirun_gives_one_session_and_one_summary(scripted):
    record = [*CUDAPROF, "record", "-s", "all", "--", scripted, "init", "launch:k:5", "sync"]
    done = subprocess.run(["mpirun", "--oversubscribe", "-n", "3", *record], capture_output=True, text=True, check=True)
    assert done.stderr.count("15 kernels") == 1
    assert query(cudaprof.open("cudaprof.cpj::all"), "SELECT rank FROM processes ORDER BY 1") == [(0,), (1,), (2,)]
