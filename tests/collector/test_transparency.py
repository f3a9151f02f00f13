"""The program's input and output are as without us."""

import os
import pty
import signal
import subprocess
import sys
import termios
import time
from contextlib import suppress
from pathlib import Path

import pytest
from support import CUDAPROF, calls_by_name, problem_codes
from support import cudaprof as run

import cudaprof
from cudaprof.collector import relay_process


def test_bytes_pass_unchanged_and_stdout_is_the_programs_alone(scripted):
    data = bytes(range(256)) * 1000
    done = run("record", "--", "sh", "-c", f"cat; echo oops >&2; {scripted} init launch:k sync", input=data, text=False)
    assert (done.returncode, done.stdout) == (0, data)
    assert done.stderr.startswith(b"oops\n")
    assert b"1 kernel in" in done.stderr


def test_stdout_and_stderr_that_share_a_file_keep_their_order():
    script = "for i in $(seq 200); do echo out$i; echo err$i >&2; done"
    done = run(
        "record", "--", "sh", "-c", script, capture_output=False, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    expected = "".join(f"out{i}\nerr{i}\n" for i in range(1, 201))
    assert expected in done.stdout
    assert run("output", "cudaprof.cpj").stdout == expected


def test_a_terminal_stays_a_terminal_of_the_same_size():
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (31, 97))
    check = "import os; print([os.isatty(fd) for fd in (0, 1, 2)], tuple(os.get_terminal_size()), input())"
    os.write(screen, b"typed\n")
    subprocess.run(
        [*CUDAPROF, "record", "--", sys.executable, "-c", check], stdin=terminal, stdout=terminal, stderr=terminal
    )
    os.close(terminal)
    shown = b""
    with suppress(OSError):
        while data := os.read(screen, 4096):
            shown += data
    os.close(screen)
    assert b"[True, True, True] (97, 31) typed\r\n" in shown


def test_a_reader_that_leaves_gives_the_program_sigpipe():
    with subprocess.Popen([*CUDAPROF, "record", "--", "yes"], stdout=subprocess.PIPE) as recorder:
        assert recorder.stdout.readline() == b"y\n"
    assert recorder.returncode == -signal.SIGPIPE


def test_a_slow_reader_gets_everything_and_causes_no_warning(scripted):
    script = f"{scripted} init launch:k sync; head -c 100000 /dev/zero"
    with subprocess.Popen([*CUDAPROF, "record", "--", "sh", "-c", script], stdout=subprocess.PIPE) as recorder:
        time.sleep(4)
        assert len(recorder.stdout.read()) == 100_000
    assert cudaprof.open("cudaprof.cpj").warnings == []


def test_inherited_descriptors_and_ignored_signals_reach_the_program(tmp_path):
    script = f"trap '' HUP; exec 5>extra; exec {' '.join(CUDAPROF)} record -- sh -c 'kill -HUP $$; echo lived >&5'"
    subprocess.run(["sh", "-c", script])
    assert (tmp_path / "extra").read_text() == "lived\n"


def test_direct_output_hands_over_the_very_same_file(tmp_path):
    with (tmp_path / "out").open("w") as out:
        run("record", "--direct-output", "--", "readlink", "/proc/self/fd/1", capture_output=False, stdout=out)
    assert (tmp_path / "out").read_text() == f"{tmp_path / 'out'}\n"


def test_arguments_arrive_as_typed_with_or_without_the_separator():
    arguments = ["-p", "--help", "a b", "$HOME", "", "<&>"]
    assert run("record", "printf", "[%s]", *arguments).stdout == "".join(f"[{argument}]" for argument in arguments)


def test_a_long_output_keeps_its_start_and_its_end():
    script = f"echo first; head -c {relay_process.HEAD_BYTES * 2} /dev/zero; echo last"
    run("record", "--", "sh", "-c", script, capture_output=False, stdout=subprocess.DEVNULL)
    output = cudaprof.open("cudaprof.cpj").output
    assert (output[:6], output[-5:]) == ("first\n", "last\n")
    assert len(output) < relay_process.HEAD_BYTES + relay_process.TAIL_BYTES + 200


def test_an_output_that_cannot_be_written_does_not_kill_the_program_and_is_reported(scripted):
    script = ["init", "say:1", "sleep:100", "say:2", "sleep:100", "say:3", "launch:k:5", "sync"]
    with Path("/dev/full").open("w") as full:
        done = run("record", "--", scripted, *script, capture_output=False, stdout=full)
    profile = cudaprof.open("cudaprof.cpj")
    assert (done.returncode, calls_by_name(profile), problem_codes(profile)) == (0, {"k": 5}, {"output_lost"})


@pytest.mark.parametrize("closing", ["<&-", ">&-", "2>&-", "<&- >&- 2>&-"])
def test_closed_streams_do_no_harm(scripted, closing):
    done = subprocess.run(["sh", "-c", f"{' '.join(CUDAPROF)} record -- {scripted} init launch:k sync {closing}"])
    profile = cudaprof.open("cudaprof.cpj")
    assert (done.returncode, calls_by_name(profile), profile.warnings) == (0, {"k": 1}, [])
