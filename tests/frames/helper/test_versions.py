"""A RenderDoc that lacks the calls which cudaprof uses is refused before anything runs."""

import sys
from pathlib import Path

import pytest
from support import cudaprof

LATER = """
def GetVersionString(): return "1.36"
class ResultCode: pass
class ShaderDebugTrace: instInfo = ()
class DebugPixelInputs: pass
class PipeState:
    def GetConstantBlock(self): pass
"""
EARLIER = 'def GetVersionString(): return "1.18"'


@pytest.mark.parametrize(("module", "version"), [(LATER, "1.36"), (EARLIER, "1.18")], ids=["later", "earlier"])
def test_another_version_is_named_with_the_remedy(module, version, monkeypatch):
    Path("renderdoc.py").write_text(module)
    python = Path("python").absolute()
    python.write_text(f'#!/bin/sh\nPYTHONPATH={Path.cwd()} exec {sys.executable} "$@"')
    python.chmod(0o755)
    monkeypatch.setenv("CUDAPROF_RENDERDOC_PYTHON", str(python))
    refusal = f"RenderDoc {version} is not supported: it lacks calls that cudaprof uses. cudaprof is made for"

    capturing = cudaprof("frame", "capture", "--", "touch", "ran")
    assert capturing.returncode == 2
    assert refusal in " ".join(capturing.stderr.split())
    assert not Path("ran").exists()
    assert refusal in " ".join(cudaprof("doctor").stdout.split())
