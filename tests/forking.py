"""Runs `python -m cudaprof` in a fork of a process that has imported a few large libraries, which halves its time.

It hides no fault of ours. The fork imports all of cudaprof itself, along with every submodule of those libraries that
is not imported by default, and it ends through Python's ordinary exit. test_forking.py checks that.
"""

import atexit
import gc
import importlib
import json
import os
import runpy
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

# DuckDB is not among them, since it starts threads as it is imported, which a fork would lack.
LIBRARIES = ("filelock", "numpy", "pyarrow", "typer")
# A process reads the variables with these prefixes only as it starts, so each set of them needs its own parent.
READ_AT_START = ("PYTHON", "LD_", "LANG", "LC_", "TZ")
LARGEST_REQUEST_BYTES = 1 << 20
_parent_is_busy = threading.Lock()


@cache
def _parent_with(start_variables):
    """Starts a process that forks on request, and returns the socket that leads to it."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    environment = {name: value for name, value in os.environ.items() if not name.startswith(READ_AT_START)}
    environment.update(start_variables)
    with theirs:
        streams = {"stdin": theirs, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        parent = subprocess.Popen([sys.executable, __file__], cwd="/", env=environment, **streams)

    @atexit.register
    def end_parent():
        ours.close()
        parent.communicate()

    return ours


def run(arguments, env=None):
    """Runs cudaprof as `subprocess.run` would, with no input. Returns None if the caller must start a process."""
    environment = dict(os.environ if env is None else env)
    folder = str(Path.cwd())
    start_variables = tuple(sorted(pair for pair in environment.items() if pair[0].startswith(READ_AT_START)))
    only_this_test_has_them = any(folder in value for _, value in start_variables)
    if only_this_test_has_them or not _parent_is_busy.acquire(blocking=False):
        return None

    parent = _parent_with(start_variables)
    stdout_reading, stdout_writing = os.pipe()
    stderr_reading, stderr_writing = os.pipe()
    request = json.dumps([arguments, folder, environment]).encode()
    socket.send_fds(parent, [request], [stdout_writing, stderr_writing])
    os.close(stdout_writing)
    os.close(stderr_writing)
    with os.fdopen(stdout_reading) as stdout, os.fdopen(stderr_reading) as stderr, ThreadPoolExecutor() as pool:
        errors = pool.submit(stderr.read)
        output = stdout.read()
    status = int(parent.recv(16))
    _parent_is_busy.release()  # After a failure above it stays taken, since a late answer may yet come.
    return subprocess.CompletedProcess(arguments, status, output, errors.result())


def _serve():
    """Forks for each request. It returns only in a fork, which then has the command's arguments and surroundings."""
    requests = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    while True:
        request, outputs, _, _ = socket.recv_fds(requests, LARGEST_REQUEST_BYTES, 2)
        if not request:
            sys.exit()
        pid = os.fork()
        if pid == 0:
            requests.close()
            _become_command(*json.loads(request), outputs)
            return
        for output in outputs:
            os.close(output)
        _, wait_status = os.waitpid(pid, 0)
        requests.send(b"%d" % os.waitstatus_to_exitcode(wait_status))


def _become_command(arguments, folder, environment, outputs):
    for number, output in enumerate(outputs, 1):
        os.dup2(output, number)
        os.close(output)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv[1:] = arguments
    sys.path.insert(0, folder)  # As `python -m` does.


def _import_libraries():
    for library in LIBRARIES:
        importlib.import_module(library)

    def command(number: int = 0):
        pass

    application = sys.modules["typer"].Typer()
    application.command()(command)
    with suppress(SystemExit):
        application(["--number", "1"])  # Typer imports more at its first command.


if __name__ == "__main__":
    del sys.path[0]
    _import_libraries()
    gc.freeze()  # Or each fork would copy the libraries' memory in its first collection.
    _serve()
    runpy.run_module("cudaprof", run_name="__main__", alter_sys=True)
