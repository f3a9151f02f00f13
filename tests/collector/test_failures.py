"""Each failure names its cause and a remedy."""

import os
import shutil

import pytest
from support import cudaprof as run
from support import cudaprof_json, problem_codes

import cudaprof
from cudaprof.collector import cupti
from cudaprof.hardware import driver
from cudaprof.system.launcher import find_rank


@pytest.mark.parametrize(
    ("program", "content", "mode", "words"),
    [
        ("./absent", None, 0, ["No such program", "built"]),
        ("absent", None, 0, ["No such program", "PATH"]),
        ("app", "#!/bin/sh\n", 0o755, ["No such program", "Write ./app"]),
        ("./app", "#!/bin/sh\n", 0o644, ["not executable", "chmod +x"]),
        ("./app.py", "print()\n", 0o644, ["not executable", "python ./app.py"]),
        ("./app", "\x01\x02", 0o755, ["not executable here", "#!"]),
        ("./app", "#!/no/such/shell\n", 0o755, ["/no/such/shell", "Install"]),
        ("./app", "#!/bin/sh\r\n", 0o755, ["CRLF"]),
        ("./", None, 0, ["is a folder"]),
    ],
)
def test_a_program_that_cannot_start_leaves_no_session(tmp_path, program, content, mode, words):
    if content is not None:
        (tmp_path / program).write_bytes(content.encode())
        (tmp_path / program).chmod(mode)
    done = run("record", "--", program)
    assert done.returncode == 2
    assert all(word in done.stderr for word in words), done.stderr
    assert not (tmp_path / "cudaprof.cpj").exists() or cudaprof_json("sessions") == {"sessions": []}


@pytest.mark.parametrize(
    ("script", "options", "status", "words"),
    [
        ("init launch:k sync exit:3", [], 3, ["exit code 3", "output"]),
        ("init launch:k sync crash", [], -11, ["SIGSEGV", "gdb"]),
        ("init launch:k sync sleep:60000", ["--time-limit", "1"], -15, ["time limit", "Raise"]),
        ("say:hello", [], 2, ["No CUDA work", "did not start CUDA"]),
        ("init get-device", [], 2, ["No CUDA work", "launched no kernel"]),
        ("init launch:k sync drop:12", [], 0, ["incomplete", "dropped 12 records"]),
        ("rival-subscribes init launch:k sync", [], 2, ["incomplete", "another profiler", "torch.profiler"]),
        (
            "init launch:k sync sleep:500 rival-takes-buffers launch:k:9 sleep:500",
            [],
            0,
            ["incomplete", "another profiler"],
        ),
        ("init launch:k sync say:CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED", [], 0, ["tried to attach", "torch"]),
    ],
)
def test_a_failed_run_is_explained_then_and_later(scripted, script, options, status, words):
    done = run("record", *options, "--", scripted, *script.split())
    assert done.returncode == status
    stored = " ".join(cudaprof.open("cudaprof.cpj").warnings)
    assert all(word in done.stderr and word in stored for word in words), done.stderr


def test_a_missing_library_is_named(scripted, tmp_path):
    broken = tmp_path / "broken"
    broken.write_bytes(shutil.copy(scripted, broken).read_bytes().replace(b"libcuda.so.1", b"libgone.so.1"))
    done = run("record", "--", "./broken")
    assert done.returncode == 127
    assert "The library libgone.so.1 is missing" in done.stderr


@pytest.mark.parametrize(("version", "words"), [("0", "No NVIDIA driver"), ("11080", "too old: it supports CUDA 11.8")])
def test_a_missing_or_old_driver_is_named_once_and_the_program_still_runs(scripted, monkeypatch, version, words):
    monkeypatch.setenv("DOUBLE_DRIVER", version)
    done = run("record", "--", "echo", "ran")
    assert (done.returncode, done.stdout, done.stderr.count(words)) == (2, "ran\n", 1)
    assert words in cudaprof.open("cudaprof.cpj").warnings[0]
    doctor = run("doctor")
    assert (doctor.returncode, words in doctor.stdout) == (1, True)


def test_a_cuda_12_driver_gets_cupti_12_or_is_told_how_to(monkeypatch, tmp_path):
    monkeypatch.setattr(driver, "cuda_version", lambda: driver.CudaVersion(12, 4))
    monkeypatch.setattr(cupti, "TOOLKIT", tmp_path)
    monkeypatch.delenv("CUDA_HOME", raising=False)
    monkeypatch.setattr("sys.path", [str(tmp_path)])
    for library in ("cu13/lib/libcupti.so.13", "cuda_cupti/lib/libcupti.so.12"):
        assert "nvidia-cuda-cupti-cu12" in cupti.machine_problem().message
        (tmp_path / "nvidia" / library).parent.mkdir(parents=True)
        (tmp_path / "nvidia" / library).touch()
    assert (cupti.find_cupti().name, cupti.machine_problem()) == ("libcupti.so.12", None)


def test_a_program_too_new_for_the_driver_is_recognised(scripted):
    profile = cudaprof.record([scripted, "say:CUDA driver version is insufficient for CUDA runtime version", "exit:1"])
    assert "driver_too_old" in problem_codes(profile)


def test_a_cupti_that_does_not_load_is_named(scripted, monkeypatch):
    monkeypatch.setenv("CUDAPROF_CUPTI", os.devnull)
    profile = cudaprof.record([scripted, "init", "launch:k", "sync"])
    assert (profile.exit_status, problem_codes(profile)) == (0, {"no_cupti", "no_cuda_work"})


def test_running_under_another_profiler_is_refused(monkeypatch):
    monkeypatch.setenv("CUDA_INJECTION64_PATH", "/opt/other.so")
    done = run("record", "--", "true")
    assert (done.returncode, "Another profiler is attached" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--delay -1", "delay must be"),
        ("--duration nan", "duration must be"),
        ("--time-limit 0", "time limit must be"),
        ("--take 0", "take must be"),
        ("--skip -2", "skip must be"),
        ("--repeats 0", "Repeats must be"),
        ("--env NAME", "NAME=VALUE"),
        ("--cwd nowhere", "working folder"),
        ("-p .", "is a folder"),
    ],
)
def test_a_bad_option_is_refused_before_anything_runs(options, words):
    done = run("record", *options.split(), "--", "echo", "ran")
    assert (done.returncode, done.stdout, words in done.stderr) == (2, "", True)


def test_a_taken_name_is_refused_before_anything_runs(scripted):
    run("record", "-s", "base", "--", scripted, "init", "launch:k", "sync")
    done = run("record", "-s", "base", "--", "echo", "ran")
    assert (done.returncode, done.stdout, 'already has a session "base"' in done.stderr) == (2, "", True)


def test_doctor_passes_only_after_a_real_recording(scripted):
    checks = {check["name"]: check for check in cudaprof_json("doctor")["checks"]}
    assert checks["Trial recording"] == {
        "name": "Trial recording",
        "verdict": "ok",
        "detail": "recorded a memset on Test Double",
    }


@pytest.mark.parametrize(
    "environment",
    [{"RANK": "0", "WORLD_SIZE": "2"}, {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "1", "SLURM_JOB_ID": "5"}, {}],
)
def test_a_shell_that_only_looks_launched_is_no_rank(environment):
    assert find_rank(environment) is None


def test_a_helper_that_only_loads_the_driver_is_not_said_to_have_another_profiler(scripted):
    profile = cudaprof.record(["sh", "-c", f"DOUBLE_NO_CONTEXT=1 {scripted} init; {scripted} init launch:k sync"])
    assert profile.warnings == []
