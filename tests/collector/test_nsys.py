import os
import signal
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from support import CUDAPROF, ROOT, calls_by_name, cudaprof_json, problem_codes, processes_in, wait_for
from support import cudaprof as run

import cudaprof
from cudaprof.collector.command import plain_command
from cudaprof.collector.control import Control, Output
from cudaprof.collector.run import run as run_once
from cudaprof.collector.settings import Collector, Settings
from cudaprof.collector.spool_folder import SpoolFolder

REPORT = "NVIDIA Tegra Profiler Report"


@pytest.fixture(autouse=True)
def _nsys_double(monkeypatch, mixed_sqlite):
    monkeypatch.setenv("CUDAPROF_NSYS", str(ROOT / "tests/doubles/nsys"))
    monkeypatch.setenv("DOUBLE_EXPORT", str(mixed_sqlite))


def test_it_fills_the_same_tables_and_leaves_the_programs_output_alone(tmp_path):
    done = run("record", "--collector", "nsys", "--", "sh", "-c", "cat; echo err >&2; exit 5", input="in\n")
    assert (done.returncode, done.stdout, done.stderr[:4]) == (5, "in\n", "err\n")
    assert calls_by_name(cudaprof.open("cudaprof.cpj"), "kernels", "suffix") == {
        "scale_0": 5,
        "scale_1": 10,
        "node": 24,
        "blur": 4,
    }
    assert not list(tmp_path.rglob("*.nsys-rep"))  # It holds the whole environment.


def test_workers_that_share_their_recorders_rank_are_listed_apart(mixed_sqlite):
    def listed(project):
        launched = os.environ | {"PMI_RANK": "0", "PMI_SIZE": "1"}
        run("record", "--collector", "nsys", "-p", project, "--", "true", env=launched)
        return [(row["rank"], row["pid"]) for row in cudaprof_json("ranks", project)["ranks"]]

    [(_, pid)] = listed("one.cpj")
    with closing(sqlite3.connect(mixed_sqlite)) as export, export:
        export.execute("UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET globalPid = globalPid + (rowid % 2 << 24)")
    assert listed("two.cpj") == [(0, pid), (0, pid + 1)]


def test_a_selection_applies_too():
    assert calls_by_name(cudaprof.record(["true"], collector="nsys", nvtx_range="compute", skip=12)) == {
        "scale": 3,
        "blur": 4,
    }


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_ctrl_c_goes_to_the_program_and_not_to_nsys(send):
    command = [
        *CUDAPROF,
        "record",
        "--collector",
        "nsys",
        "--",
        "sh",
        "-c",
        "trap 'exit 9' INT; echo ready; while :; do sleep 0.1; done",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as recorder:
        recorder.stdout.readline()
        send(recorder.pid, signal.SIGINT)
    assert (recorder.returncode, calls_by_name(cudaprof.open("cudaprof.cpj"))["node"]) == (9, 24)


def test_a_missing_report_is_explained(monkeypatch):
    monkeypatch.setenv("DOUBLE_EXPORT", "")
    profile = cudaprof.record(["true"], collector="nsys")
    assert "nsys_failed" in problem_codes(profile)
    assert "libdw" in profile.warnings[0]


def test_a_report_is_imported_through_nsys(tmp_path):
    (tmp_path / "good.nsys-rep").write_text(f"{REPORT}, whole")
    (tmp_path / "bad.nsys-rep").write_text(REPORT)
    assert calls_by_name(cudaprof.open("good.nsys-rep"))["node"] == 24
    with pytest.raises(cudaprof.CudaprofError, match=r"could not export bad.nsys-rep.*magic number"):
        cudaprof.open("bad.nsys-rep")


def test_a_missing_nsys_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("CUDAPROF_NSYS", "/no/nsys")
    (tmp_path / "a.nsys-rep").write_text(REPORT)
    for arguments in (["record", "--collector", "nsys", "--", "echo", "ran"], ["import", "a.nsys-rep", "-p", "p"]):
        done = run(*arguments)
        assert (done.returncode, done.stdout, "CUDAPROF_NSYS" in done.stderr) == (2, "", True)


def test_an_nsys_that_fails_before_the_program_starts_takes_the_blame(monkeypatch):
    monkeypatch.setenv("CUDAPROF_NSYS", "/bin/false")
    done = run("record", "--collector", "nsys", "--", "true")
    assert (done.returncode, "Nsight Systems failed (exit code 1) before" in done.stderr) == (2, True)


def use_as_nsys(monkeypatch, script):
    Path("nsys").write_text(f"#!/bin/sh\n{script}\n")
    Path("nsys").chmod(0o755)
    monkeypatch.setenv("CUDAPROF_NSYS", str(Path("nsys").absolute()))


def test_ctrl_c_ends_an_nsys_that_never_starts_the_program(monkeypatch, tmp_path):
    use_as_nsys(monkeypatch, "touch hanging; exec sleep 600")
    command = [*CUDAPROF, "record", "--collector", "nsys", "--", "true"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as recorder:
        wait_for(Path("hanging").exists)
        recorder.send_signal(signal.SIGINT)
        assert "stopped before Nsight Systems had started the program" in recorder.stderr.read()
    assert "sleep" not in processes_in(tmp_path)


def test_the_status_follows_the_programs_own_clock(monkeypatch, tmp_path):
    use_as_nsys(monkeypatch, f'sleep 2; exec "{ROOT}/tests/doubles/nsys" "$@"')
    settings = Settings("sleep", ("1",), collector=Collector.NSYS)
    spool = SpoolFolder(tmp_path / "spool")
    spool.path.mkdir()
    times_s = []
    control = Control(Output.LOG_ONLY, on_status=lambda status: times_s.append(status.elapsed_s))
    run_once(plain_command(settings), settings, spool, tmp_path / "log", 1, control)
    assert times_s != sorted(times_s)  # The clock began anew, and the reports went on.


def test_it_asks_for_further_traces_and_the_project_remembers_them(tmp_path, monkeypatch):
    monkeypatch.setenv("DOUBLE_ARGUMENTS", str(tmp_path / "asked"))
    assert (
        run("record", "--collector", "nsys", "--trace", "os,Scheduling", "--trace", "vulkan,graphs", "true").returncode
        == 0
    )
    assert run("rerun", "cudaprof.cpj").returncode == 0
    wanted = "--trace=cuda,nvtx,osrt,vulkan,vulkan-annotations --sample=none "
    wanted += "--cpuctxsw=process-tree --cuda-graph-trace=graph"
    assert (tmp_path / "asked").read_text().count(wanted) == 2
    assert "Add --collector nsys" in run("record", "--trace", "os", "true").stderr
