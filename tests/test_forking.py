"""A command that is run in a fork fails wherever one in a process of its own would."""

from pathlib import Path

import forking
import pytest

ENDS_BADLY = """
import os
class Resource:
    def __del__(self, exit=os._exit):
        exit(7)
kept = Resource()
"""


def run_as_cudaprof(main, other=""):
    Path("cudaprof").mkdir()
    Path("cudaprof/__init__.py").touch()
    Path("cudaprof/__main__.py").write_text(main)
    Path("cudaprof/other.py").write_text(other)
    return forking.run([])


@pytest.mark.parametrize(
    "main",
    [
        "numpy.zeros(1)",
        "import pyarrow; pyarrow.compute.add",
        "import pyarrow; pyarrow.parquet.write_table",
        "import cudaprof; cudaprof.other",
    ],
)
def test_a_forgotten_import_shows(main):
    done = run_as_cudaprof(main)
    assert (done.returncode, "Traceback" in done.stderr) == (1, True)


def test_a_fault_in_a_destructor_at_exit_shows():
    done = run_as_cudaprof("import cudaprof.other; print('ran')", ENDS_BADLY)
    assert (done.returncode, done.stdout) == (7, "ran\n")
