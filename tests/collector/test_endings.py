"""Nothing finished is lost, however the program or the recorder ends."""

import os
import resource
import signal
import subprocess
import sys

import pytest
from support import CUDAPROF, calls_by_name, cudaprof_json, problem_codes, query, wait_for
from support import cudaprof as run

import cudaprof

WORK = ["init", "launch:k:1000", "sync"]


def start(*arguments, **options):
    """Returns once the program has said its first line."""
    recorder = subprocess.Popen([*CUDAPROF, "record", *arguments], stdout=subprocess.PIPE, text=True, **options)
    assert recorder.stdout.readline()
    return recorder


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("", 0),
        ("exit:3", 3),
        ("_exit:5", 5),
        ("quick-exit:6", 6),
        ("abort", -signal.SIGABRT),
        ("handle:6 abort", -signal.SIGABRT),
        ("crash", -signal.SIGSEGV),
        ("overflow", -signal.SIGSEGV),
        ("kill:15", -signal.SIGTERM),
        ("kill:13", -signal.SIGPIPE),
        ("handle:2 default:2 kill:2", -signal.SIGINT),
        ("exec", 0),
    ],
)
def test_an_ending_loses_nothing_and_keeps_its_status(scripted, ending, status):
    assert run("record", "--", scripted, *WORK, *ending.split()).returncode == status
    profile = cudaprof.open("cudaprof.cpj")
    assert (calls_by_name(profile), profile.complete, profile.exit_status) == ({"k": 1000}, True, status)


def test_the_program_is_told_that_its_signals_are_untouched(scripted):
    assert cudaprof.record([scripted, "init", "default:15"]).output == "was default\n"


def test_sigkill_keeps_what_had_finished_though_its_buffer_had_not(scripted):
    profile = cudaprof.record(
        [scripted, "init", "launch:quick:100", "launch:endless:1:90000000", "sleep:1500", "kill:9"]
    )
    assert (calls_by_name(profile), problem_codes(profile)) == ({"quick": 100}, {"signal", "cut_short"})
    assert any(warning.startswith("The session is incomplete.") for warning in profile.warnings)


def test_kernels_without_times_are_counted_as_such(scripted):
    run("record", "--", scripted, *WORK, "sleep:1000", "fault", "launch:k:7", "sync")
    summary = cudaprof_json("summary", "cudaprof.cpj")
    (kernel,) = summary["kernels"]
    assert (kernel["calls"], kernel["untimed_calls"], kernel["total_ns"], kernel["mean_ns"]) == (1007, 7, 10**6, 1000)
    assert not summary["complete"]
    assert "illegal memory access" in summary["warnings"][0]
    assert "Kernels without times: 7" in summary["warnings"][1]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_for_the_recorder_ends_the_program_with_nothing_lost(scripted, send, number):
    with start("--", scripted, *WORK, "say:ready", "sleep:60000", start_new_session=True) as recorder:
        send(recorder.pid, number)
    assert recorder.returncode == -number
    profile = cudaprof.open("cudaprof.cpj")
    assert (calls_by_name(profile), profile.complete) == ({"k": 1000}, True)


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_arrives_exactly_once(scripted, send):
    with start("--", scripted, "handle:2", *WORK, "say:ready", "sleep:1500", start_new_session=True) as recorder:
        send(recorder.pid, signal.SIGINT)
        assert recorder.stdout.read() == "handled\n"
    assert recorder.returncode == 0


def test_a_signal_that_interrupts_cupti_itself_loses_nothing(scripted):
    with start("--", scripted, *WORK, "hold-lock:1000", "sleep:60000") as recorder:
        recorder.terminate()
    assert recorder.returncode == -signal.SIGTERM
    profile = cudaprof.open("cudaprof.cpj")
    assert (calls_by_name(profile), profile.complete) == ({"k": 1000}, True)


def test_pythons_keyboard_interrupt_loses_nothing(scripted):
    program = """
import ctypes, os, signal
cuda = ctypes.CDLL("libcuda.so.1"); cuda.cuInit(0); cuda.cuMemsetD8_v2(0, 0, 8); cuda.cuCtxSynchronize()
os.kill(os.getpid(), signal.SIGINT); signal.pause()
"""
    profile = cudaprof.record([sys.executable, "-c", program])
    assert (calls_by_name(profile), profile.complete, profile.exit_status) == ({"memset": 1}, True, -signal.SIGINT)


def test_the_time_limit_stops_the_whole_tree_even_what_ignores_sigterm(scripted):
    script = f"{scripted} ignore:15 init sleep:90000 & {scripted} {' '.join(WORK)} sleep:90000; echo went on"
    profile = cudaprof.record(["sh", "-c", script], time_limit=2)
    assert (calls_by_name(profile), problem_codes(profile)) == ({"k": 1000}, {"time_limit", "cut_short"})
    assert "went on" not in profile.output


def test_a_killed_recorders_spool_is_recovered_once_its_program_has_ended(scripted, tmp_path):
    with start("--", scripted, *WORK, "say:ready", "await:go", "say:still heard", "launch:later:5", "sync") as recorder:
        recorder.kill()
        recorder.wait()
        assert problem_codes(cudaprof.open("cudaprof.cpj")) == {"pending"}
        (tmp_path / "go").touch()
        assert recorder.stdout.read() == "still heard\n"
    wait_for(lambda: problem_codes(cudaprof.open("cudaprof.cpj")) == {"recovered"})
    profile = cudaprof.open("cudaprof.cpj")
    assert (calls_by_name(profile), profile.output) == ({"k": 1000, "later": 5}, "ready\nstill heard\n")
    assert not list(tmp_path.rglob("*.spool"))


def test_a_file_size_limit_stops_the_recording_and_not_the_program(scripted):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    done = run("record", "--", scripted, *WORK, "sleep:500", "launch:more:50000", "sync", "say:done", preexec_fn=limit)
    assert (done.returncode, done.stdout) == (0, "done\n")
    profile = cudaprof.open("cudaprof.cpj")
    assert (calls_by_name(profile)["k"], problem_codes(profile)) == (1000, {"write_failed"})


def test_a_full_disk_stops_the_recording_and_not_the_program(scripted, small_disk):
    project = small_disk / "p.cpj"
    done = run("record", "-p", project, "--", scripted, *WORK, "sleep:500", "launch:more:200000", "sync", "say:done")
    assert (done.returncode, done.stdout) == (0, "done\n")
    assert "the disk was full" in done.stderr
    profile = cudaprof.open(project)
    assert (calls_by_name(profile)["k"], profile.complete) == (1000, False)
    assert query(profile, "SELECT count(*) < 201000 FROM kernels") == [(True,)]


def test_a_run_that_finds_no_room_to_be_stored_is_kept_and_stored_later(scripted, small_disk):
    project = small_disk / "p.cpj"
    script = f"{scripted} {' '.join(WORK)}; cat /dev/zero > {small_disk}/filler; exit 7"
    done = run("record", "-p", project, "--", "sh", "-c", script)
    assert done.returncode == 7
    assert "No space left" in done.stderr
    assert "The recording is kept" in done.stderr
    (small_disk / "filler").unlink()
    assert calls_by_name(cudaprof.open(project)) == {"k": 1000}
