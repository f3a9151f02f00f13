import subprocess
import sys
from pathlib import Path

import pytest
from support import NO_CORPUS, ROOT

SKIPS = {
    "a mark": "@pytest.mark.skipif(True, reason=REASON)\ndef test_it(): ...",
    "a call": "def test_it(): pytest.skip(REASON)",
    "a whole module": "pytest.skip(REASON, allow_module_level=True)",
}


@pytest.mark.parametrize("skip", SKIPS.values(), ids=SKIPS)
def test_only_an_unexpected_skip_fails_and_only_when_asked(skip, monkeypatch):
    def passes(reason, *flags):
        Path("test_skipped.py").write_text(f"import pytest\nREASON = {reason!r}\n{skip}\n")
        Path("test_other.py").write_text("def test_it(): ...")
        command = [sys.executable, "-B", "-m", "pytest", "-p", "skips", *flags]
        return subprocess.run(command, capture_output=True).returncode == 0

    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    assert passes("needs gdb")
    assert not passes("needs gdb", "--no-skips")
    assert passes(NO_CORPUS, "--no-skips")
