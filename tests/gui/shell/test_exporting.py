"""File > Export Events."""

import json
import stat
from pathlib import Path

import logs
from support import act

from cudaprof.gui.dialogs import files


def test_exported_events_have_no_more_readers_than_their_file(qtbot, open_window, mixed_sqlite, answer):
    exported = mixed_sqlite.with_name("events.json")
    exported.touch()
    exported.chmod(0o644)
    mixed_sqlite.chmod(0o600)
    answer(save=exported)
    act(qtbot, open_window(mixed_sqlite), "export-events")
    assert "traceEvents" in exported.read_text()
    assert stat.S_IMODE(exported.stat().st_mode) == 0o600


def test_the_events_are_exported(qtbot, window, answer, tmp_path):
    answer(save=tmp_path / "events.json")
    act(qtbot, window, "export-events")
    assert (
        sum(event.get("cat") == "gpu kernel" for event in json.loads(Path("events.json").read_text())["traceEvents"])
        == 43
    )


def test_a_chrome_trace_is_offered_only_for_events_with_timestamps(qtbot, open_window, mixed_sqlite, monkeypatch):
    asked = []
    monkeypatch.setattr(files, "ask_to_save", lambda parent, title, path, kinds: asked.append((path.name, kinds)))
    for source in (mixed_sqlite, logs.written(logs.DRIVER_PAIRS)):
        act(qtbot, open_window(source), "export-events")
    tables = "GPU work as CSV (*.csv);;GPU work as Parquet (*.parquet)"
    assert asked == [("events.json", f"Chrome trace, for Perfetto (*.json);;{tables}"), ("events.csv", tables)]
