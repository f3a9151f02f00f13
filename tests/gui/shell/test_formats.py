"""Other tools' files in the window."""

import json
from pathlib import Path

import logs
import pytest
from declared_views import COMMON_VIEWS
from support import CORPUS, FIXTURES, settle, show, unpacked

from cudaprof.sessions.opening import Source

OWN = {
    "no timestamps": lambda: logs.written(logs.DRIVER_PAIRS),
    "totals": lambda: logs.written(logs.NVPROF_SUMMARY),
    "no times": lambda: logs.written(logs.NVPROF_METRICS),
    "old project": logs.classic_project,
    "pytorch": lambda: FIXTURES / "stack.json.gz",
    "system": lambda: unpacked("system.sqlite", Path()),
}


def corpus_files():
    """Lists every file of the corpus. The readers' tests go through each session of those that have several."""
    if not CORPUS.is_dir():
        return []
    sources = json.loads((CORPUS / "expected.json").read_text())
    return sorted({source.partition("::")[0] for source in sources})


@pytest.mark.parametrize("name", [*OWN, *corpus_files()])
def test_every_view_opens_without_an_error(qtbot, open_window, mixed_sqlite, name):
    window = open_window(mixed_sqlite)
    failures = []
    window.tasks.failed.connect(failures.append)
    window.commands.open_sources([Source.parse(OWN[name]() if name in OWN else CORPUS / name)])
    settle(qtbot, window)
    for key in COMMON_VIEWS:
        pane = show(qtbot, window, key)
        assert pane.ready, (key, pane.placeholder.detail.text())
        assert not window.grab().isNull()
    assert failures == []
