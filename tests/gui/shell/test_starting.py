"""What happens before the window is shown."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import RUNS

from cudaprof.gui.state import head_start
from cudaprof.sessions.opening import Source, open_run


@pytest.fixture
def opened(monkeypatch):
    """Lists the name of each session as it is opened."""
    names = []

    def open_and_note(file, session, run):
        names.append(session.name)
        return open_run(file, session, run)

    shutil.copytree(RUNS, "runs")
    monkeypatch.setattr(head_start, "open_run", open_and_note)
    monkeypatch.setattr(head_start, "_ahead", [])
    return names


def test_the_session_that_was_last_shown_is_opened_ahead_and_only_once(opened, open_window, select):
    window = open_window("runs/sample.cpj")
    name = window.workspace.entries[0].session.name
    select(window, name)
    window.close()
    opened.clear()
    head_start.open_ahead([Source(Path("runs/sample.cpj"))])
    assert open_window("runs/sample.cpj").view.subject.opened.session.name == name
    assert opened == [name]


def test_damage_that_is_met_ahead_is_still_reported(opened, open_window):
    for path in Path("runs").glob("**/kernels/*.parquet"):
        path.write_bytes(b"damaged")
    head_start.open_ahead([Source(Path("runs/sample.cpj"))])
    assert "is damaged" in open_window("runs/sample.cpj").view.placeholder.detail.text()


RUN_THE_COMMAND = """
import builtins, sys
from PySide6.QtWidgets import QApplication
from cudaprof.cli.main import main

def report_and_close():
    print(builtins.__import__.__name__ == "__feature_import__", "cudaprof.readers.formats" in sys.modules)
    QApplication.closeAllWindows()

QApplication.exec = lambda _: report_and_close()
sys.argv = ["cudaprof", "runs/sample.cpj"]
main()
"""


def test_the_window_starts_without_pyside_s_import_hook_and_without_the_readers(opened):
    done = subprocess.run([sys.executable, "-c", RUN_THE_COMMAND], capture_output=True, text=True, timeout=120)
    assert (done.stdout, done.returncode) == ("False False\n", 0), done.stderr


def test_preferences_reach_the_disk_in_their_order_before_the_window_is_closed(open_window, tmp_path):
    window = open_window()
    for number in range(20):
        window.preferences.set("number", number)
    window.close()
    assert "number=19" in (tmp_path / ".config/cudaprof/cudaprof.ini").read_text().splitlines()
