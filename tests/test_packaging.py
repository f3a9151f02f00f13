import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from support import ROOT, cudaprof


@pytest.mark.timeout(900)  # It compiles the collector while other tests share the cores.
def test_a_wheel_made_from_the_source_archive_records_and_has_its_resources(scripted, tmp_path):
    def python(*arguments, **options):
        done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    python("-m", "hatchling", "build", "-t", "sdist", "-d", tmp_path, cwd=ROOT)
    subprocess.run(
        ["tar", "xf", *tmp_path.glob("*.tar.gz"), "--one-top-level=source", "--strip-components=1"], check=True
    )
    python("-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd="source")
    shutil.rmtree("source")
    shutil.unpack_archive(*tmp_path.glob("*.whl"), "site", "zip")

    installed = {"env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}
    where = "from cudaprof import resources as r, collector as c; print(r.RESOURCES, c.__file__)"
    assert python("-c", where, **installed).count(str(tmp_path / "site")) == 2
    sample = python("-m", "cudaprof", "sample", "copy", **installed).strip()
    assert "1,439 kernels" in python("-m", "cudaprof", "summary", sample, **installed)
    python("-m", "cudaprof", "record", "-p", sample, "--", scripted, "init", "launch:k:3", "sync", **installed)
    assert "3 kernels" in python("-m", "cudaprof", "summary", sample, **installed)
    assert "<table>" in Path(python("-m", "cudaprof", "manual", "html", **installed).strip()).read_text()


def test_a_server_needs_no_qt(scripted, tmp_path, monkeypatch):
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    listed = (ROOT / "resources/without-qt.txt").read_text().splitlines()[1:]
    only_for_the_window = ("pygments", "pyqtgraph", "PySide6")
    assert listed == [package for package in needed if not package.startswith(only_for_the_window)]
    Path("sitecustomize.py").write_text("import sys; sys.modules['PySide6'] = sys.modules['shiboken6'] = None")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("CUDAPROF_CUDA_GDB", str(ROOT / "tests/doubles/cuda-gdb"))
    assert "3 kernels" in cudaprof("record", "--", scripted, "init", "launch:k:3", "sync").stderr
    for command in (["cudaprof.cpj"], ["plot", "cudaprof.cpj", "-o", "a.png"], ["debug", "--", scripted]):
        done = cudaprof(*command)
        assert (done.returncode, "Run `pip install PySide6-Essentials`" in done.stderr) == (2, True)
