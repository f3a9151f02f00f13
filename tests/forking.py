"""Runs the command line in a fork of a process that has imported it, since imports take most of a call's time."""

import atexit
import gc
import importlib
import json
import os
import socket
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache

# A process reads these only as it starts.
_AT_START = ("PYTHON", "LD_", "LANG", "LC_", "TZ")
_IMPORTED = ("cli.main", "api", "sessions.cache", "sessions.recording.storing", "reports.summary", "reports.comparison")
_in_use = threading.Lock()


@cache
def _parent(variables):
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        environment = {key: value for key, value in os.environ.items() if not key.startswith(_AT_START)}
        streams = {"stdin": theirs, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        parent = subprocess.Popen([sys.executable, __file__], cwd="/", env=environment | dict(variables), **streams)
    atexit.register(lambda: (ours.close(), parent.communicate()))
    return ours


def run(arguments, env=None):
    """As `subprocess.run` does, with no input. None if it takes a process of its own."""
    env, folder = dict(os.environ if env is None else env), os.getcwd()  # noqa: PTH109
    variables = tuple(sorted(pair for pair in env.items() if pair[0].startswith(_AT_START)))
    if folder in repr(variables) or not _in_use.acquire(blocking=False):
        return None
    parent, (reading, writing) = _parent(variables), zip(os.pipe(), os.pipe(), strict=True)
    socket.send_fds(parent, [json.dumps([arguments, folder, env]).encode()], writing)
    for end in writing:
        os.close(end)
    with open(reading[0]) as output, open(reading[1]) as errors, ThreadPoolExecutor() as pool:  # noqa: PTH123
        said = pool.submit(errors.read)
        texts = output.read(), said.result()
    status = int(parent.recv(16))
    _in_use.release()  # After a failure it stays taken, since an answer may yet come.
    return subprocess.CompletedProcess(arguments, status, *texts)


def _serve():
    """Returns only in a fork, which is then ready to be the command."""
    requests = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    while (request := socket.recv_fds(requests, 1 << 20, 2))[0]:
        if not (pid := os.fork()):
            requests.close()
            for number, end in enumerate(request[1], 1):
                os.dup2(end, number)
                os.close(end)
            sys.argv[1:], folder, env = json.loads(request[0])
            os.chdir(folder)
            os.environ.clear()
            os.environ.update(env)
            return
        for end in request[1]:
            os.close(end)
        requests.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    sys.exit()


if __name__ == "__main__":
    del sys.path[0]
    modules = [importlib.import_module(f"cudaprof.{name}") for name in _IMPORTED]
    with suppress(OSError, sys.modules["cudaprof"].CudaprofError):  # Typer imports more at its first command.
        modules[0].app(["sessions", "/absent.cpj"], standalone_mode=False)
    gc.freeze()
    _serve()
    try:
        modules[0].main()
    except SystemExit as ending:
        status = ending.code or 0
    except BaseException:
        status = 1
        traceback.print_exc()
    # As Python does, but for the destructors: DuckDB's would wait for threads that only the parent has.
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    os._exit(status)
