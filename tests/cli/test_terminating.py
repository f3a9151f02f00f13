"""A command that a scheduler or a closed terminal ends leaves nothing half written."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

import cudaprof as api

# Runs the command line, and signals it as soon as `module` has created a file.
SIGNALLED = """
import importlib, signal, sys
from cudaprof.cli.main import main

module = importlib.import_module("{module}")
original = module.create

def signalled(*arguments):
    file = original(*arguments)
    signal.raise_signal({number})
    return file

module.create = signalled
sys.argv[1:] = {arguments!r}
main()
"""

# The query never ends, so the signal cannot come too late. It comes once the query has used a second of CPU time.
SIGNALLED_IN_QUERY = """
import signal, sys
from cudaprof.analysis.query import sql
from cudaprof.cli import main, terminal

original = sql.first_rows

def first_rows(*arguments):
    signal.signal(signal.SIGVTALRM, lambda *_: signal.raise_signal({number}))
    signal.setitimer(signal.ITIMER_VIRTUAL, 1)
    return original(*arguments)

sql.first_rows = first_rows
terminal.unwind_on_signals()
sys.argv[1:] = "sql", "project.cpj", "SELECT sum(hash(i)) FROM range(1e15::BIGINT) AS numbers(i)"
main.main()
"""


def signalled(command, module, number, *launcher):
    script = SIGNALLED.format(module=module, number=int(number), arguments=command.split())
    return subprocess.run([*launcher, sys.executable, "-c", script], capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("command", "module"),
    [
        ("import all.cpz -p project.cpj", "cudaprof.project.copying"),
        ("copy project.cpj copy.cpj", "cudaprof.project.copying"),
        ("pack project.cpj -o out.cpz", "cudaprof.system.files"),
        ("export project.cpj -o out.csv", "cudaprof.system.files"),
    ],
)
def test_sigterm_leaves_no_files(counted_project, tmp_path, monkeypatch, command, module):
    api.pack(counted_project, "all.cpz")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    before = set(Path().rglob("*"))
    done = signalled(command, module, signal.SIGTERM)
    assert done.returncode == 128 + signal.SIGTERM, done.stderr
    assert set(Path().rglob("*")) == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_a_query_gives_no_traceback(counted_project, number):
    script = SIGNALLED_IN_QUERY.format(number=int(number))
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (128 + number, "")


def test_under_nohup_a_hangup_ends_nothing(counted_project):
    done = signalled("export project.cpj -o out.csv", "cudaprof.system.files", signal.SIGHUP, "nohup")
    assert done.returncode == 0, done.stderr
    assert Path("out.csv").read_text().count("\n") > 1
