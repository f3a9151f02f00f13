"""What tests of every package share."""

import gzip
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import forking
import pytest

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests/fixtures"
PROGRAMS = ROOT / "tests/programs"
SAMPLE = ROOT / "resources/sample"
# Three recordings without stacks, in format 2.
RUNS = FIXTURES / "runs"
CORPUS = ROOT.parent / "shared/corpus"
NO_CORPUS = "the corpus of other people's traces is absent"
CUDAPROF = [sys.executable, "-m", "cudaprof"]


def needs(*programs):
    """Returns a mark that skips a test unless all of these programs are installed."""
    absent = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(absent), reason=f"needs {', '.join(absent)}")


def require(*programs):
    """Skips the running test unless all of these programs are installed. It serves fixtures, which take no marks."""
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"needs {program}")


needs_nvcc = needs("nvcc")
needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason=NO_CORPUS)


def cudaprof(*arguments, **options):
    if options.keys() <= {"env"} and (done := forking.run(list(map(str, arguments)), **options)):
        return done
    options = {
        "capture_output": True,
        "text": True,
        "stdin": None if "input" in options else subprocess.DEVNULL,
    } | options
    return subprocess.run([*CUDAPROF, *map(str, arguments)], check=False, **options)


def cudaprof_json(*arguments):
    done = cudaprof(*arguments, "--format", "json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def unpacked(name, folder):
    path = folder / name
    path.write_bytes(gzip.decompress((FIXTURES / f"{name}.gz").read_bytes()))
    return path


def calls_by_name(profile, table="summary", names="base"):
    return {row["name"]: row["calls"] for row in profile.table(table, names=names).to_pylist()}


def query(profile, sql):
    return [tuple(row.values()) for row in profile._opened.trace.query(sql).to_pylist()]


def problem_codes(profile):
    return {problem.code for problem in profile._opened.problems}


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def processes_in(folder):
    """Their ids by their names, other than this one."""
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (entry / "cwd").readlink() == folder and int(entry.name) != os.getpid():
                found[(entry / "comm").read_text().strip()] = int(entry.name)
    return found


def settle(qtbot, window):
    """Until the window has no work left, including work that finished work starts."""
    for _ in range(3):
        qtbot.wait(10)
        qtbot.waitUntil(lambda: window.tasks.idle, timeout=120_000)


def column_texts(pane, key):
    model = pane.view.model()
    number = [column.key for column in model.columns].index(key)
    return [model.index(row, number).data() for row in range(model.rowCount())]


def start_recording(qtbot, window, program, arguments=""):
    """As a user does: Session Settings, fill in, Start."""
    from PySide6.QtCore import Qt

    from cudaprof.gui.dialogs.settings import SettingsDialog

    window.actions_by_id["settings"].trigger()
    (dialog,) = (child for child in window.findChildren(SettingsDialog) if child.isVisible())
    dialog.program.setText(program)
    dialog.arguments.setText(arguments)
    qtbot.mouseClick(dialog.start, Qt.MouseButton.LeftButton)


def show(qtbot, window, key):
    """Turns to a view as a user does, and gives its pane once that is drawn."""
    act(qtbot, window, f"view.{key}")
    return window.view.pane


def act(qtbot, window, action):
    assert window.actions_by_id[action].isEnabled(), window.actions_by_id[action].statusTip()
    window.actions_by_id[action].trigger()
    settle(qtbot, window)


def mutated(data, chance):
    """With a few of the faults that disks, editors and interrupted copies bring."""
    data = bytearray(data)
    for _ in range(chance.randint(1, 3)):
        at, length = chance.randrange(len(data) + 1), chance.choice([1, 1, 2, 8, 60])
        other = chance.randrange(len(data) + 1)
        odd = chance.choice([b"-", b'"', b",", b"\n", b"9" * 25, b"e999", b"\xff" * 8, b"\0" * 8, b"[", b"}", b"null"])
        replacement = chance.choice([b"", chance.randbytes(length), data[other : other + length], odd])
        data[at : chance.choice([at, at + length, at + len(replacement), at + len(replacement), len(data)])] = (
            replacement
        )
    return bytes(data)


def rows_of(table, *keys):
    return [tuple(row[key] for key in keys) for row in table.to_pylist()]


def notes(page, line):
    """What stands above a line of a source."""
    block = page.editor.notes.get(line)
    return [" ".join(filter(None, (n.level and n.level.value, n.title, n.text))) for n in block.notes] if block else []


def edit(page, old, new):
    assert page.editor.find_text(old, True)
    page.editor.insertPlainText(new)
