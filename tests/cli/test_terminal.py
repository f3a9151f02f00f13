import sys

from cudaprof.cli import terminal


def test_no_bar_is_drawn_once_its_block_has_ended(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("FORCE_COLOR", "1")
    with terminal.progress_bar() as progress:
        pass
    progress.report("Reading")
    assert capsys.readouterr().err == ""
