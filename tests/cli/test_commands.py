import csv
import subprocess
import sys

import pytest
from support import CUDAPROF, cudaprof_json
from support import cudaprof as run


def test_the_summary_has_its_promised_keys(mixed_sqlite):
    found = cudaprof_json("summary", mixed_sqlite)
    assert {row["name"]: row["calls"] for row in found["kernels"]}["void scale<float>(float*, float)"] == 10
    assert sum(row["total_ns"] for row in found["kernels"]) == 91_200
    assert {row["direction"]: (row["calls"], row["total_bytes"]) for row in found["memcopies"]} == {
        "HtoD": (5, 11 << 20),
        "DtoD": (1, 8 << 20),
        "DtoH": (1, 2 << 20),
    }
    assert all(row["total_ns"] > 0 for row in found["memcopies"] + found["api"])
    assert {row["name"]: row["calls"] for row in found["api"]}["cudaLaunchKernel"] == 22
    assert (found["memsets"][0]["calls"], found["devices"][0]["name"], found["warnings"]) == (2, "NVIDIA H200", [])


def test_the_summary_for_reading(mixed_sqlite):
    done = run("summary", mixed_sqlite, "--names", "base")
    assert done.stdout.startswith("mixed on NVIDIA H200\n43 kernels in 91.2 µs, 7 memcopies in ")
    (scale,) = (line.split() for line in done.stdout.splitlines() if line.endswith(" scale"))
    assert (scale[:3], done.stderr) == (["15", "64.2", "µs"], "")


def test_a_table_sorts_filters_and_limits_alike_in_every_format(mixed_sqlite):
    arguments = ["table", mixed_sqlite, "calls", "--filter", "scale double", "--sort", "GPU time", "--limit", "3"]
    times = [row["gpu_ns"] for row in cudaprof_json(*arguments)["rows"]]
    assert (len(times), times) == (3, sorted(times, reverse=True))
    assert [
        int(row["gpu_ns"]) for row in csv.DictReader(run(*arguments, "--format", "csv").stdout.splitlines())
    ] == times
    assert run(*arguments).stdout.count("scale<double>") == 3


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["summary", "absent.sqlite"], "absent.sqlite does not exist"),
        (["summary", "/dev/null"], "is not a file"),
        (["summary", "p.data"], "is a folder with no profile"),
        (["summary", "p.cpj::other"], 'no session "other". It has: mixed'),
        (["summary", "p.cpj", "--run", "2"], "no run 2"),
        (["table", "p.cpj", "nonsense"], "There are: summary, kernels"),
        (["table", "p.cpj", "--sort", "nonsense"], "It has: name, calls"),
        (["import", "mixed.sqlite", "-p", "p", "-s", "mixed"], "already has a session"),
        (["sumary"], "No such command"),
    ],
)
def test_a_mistake_exits_2_and_says_what_is_wrong(mixed_sqlite, arguments, words):
    run("import", mixed_sqlite, "-p", "p")
    done = run(*arguments)
    assert (done.returncode, done.stdout, "Traceback" in done.stderr) == (2, "", False)
    assert words in done.stderr


def test_a_reader_that_leaves_early_causes_no_traceback(mixed_sqlite):
    with subprocess.Popen([*CUDAPROF, "summary", mixed_sqlite], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as ours:
        ours.stdout.close()
        assert ours.stderr.read() == b""


def test_printing_imports_no_qt(mixed_sqlite):
    command = [sys.executable, "-X", "importtime", "-m", "cudaprof", "summary", mixed_sqlite]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert ("duckdb" in imports, "PySide6" in imports) == (True, False)
