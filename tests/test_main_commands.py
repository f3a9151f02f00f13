"""Each main command, from end to end. `./task oldest` runs these on the oldest allowed version of every dependency."""

import shlex
import shutil
from pathlib import Path

import logs
import pytest
from declared_views import COMMON_VIEWS
from support import FIXTURES, RUNS, cudaprof, cudaprof_json, show, unpacked
from traces import job


@pytest.fixture
def sample():
    shutil.copytree(RUNS, Path(), dirs_exist_ok=True)
    return "sample.cpj"


def output_of(*arguments):
    done = cudaprof(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_recording(scripted):
    output_of("record", "--", scripted, "init", "push:step", "launch:add:3", "copy:64", "sync", "pop")
    output_of("record", "-e", "A=1", "--counters", "basic", "--", scripted, "init", "launch:add:5", "sync")
    assert [row["calls"] for row in cudaprof_json("summary", "cudaprof.cpj")["kernels"]] == [5]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("--help", "record"),
        ("record --help", "--time-limit"),
        ("summary sample.cpj", "2,412 kernels"),
        ("sessions sample.cpj", "model-fp32"),
        ("table sample.cpj::mixed", "scale"),
        ("ranges sample.cpj::mixed", "compute"),
        ("steps sample.cpj --format json", '"steps"'),
        ("findings sample.cpj --format json", '"findings"'),
        ("compare sample.cpj::model-fp32 sample.cpj::model-bf16 --report a.html --format json", '"verdict"'),
        ("trend sample.cpj", "model-bf16"),
        ("sql sample.cpj 'SELECT count(*) FROM kernels' --format csv", "2412"),
        ("devices sample.cpj", "NVIDIA"),
        ("occupancy --arch sm_90 --block 128 --registers 32", "100"),
    ],
)
def test_printing(sample, command, expected):
    assert expected in output_of(*shlex.split(command))


def test_writing(sample):
    for name in ("events.parquet", "events.csv", "events.json"):
        output_of("export", sample, "-o", name)
    for name in ("plot.png", "plot.svg"):
        output_of("plot", sample, "-o", name)
    assert all(path.stat().st_size for path in [*Path().glob("events.*"), *Path().glob("plot.*")])
    output_of("pack", sample, "-o", "sample.cpz")
    assert "2,412 kernels" in output_of("summary", "sample.cpz")


def test_other_tools_files():
    sources = [
        unpacked("mixed.sqlite", Path()),
        unpacked("ncu-raw.csv", Path()),
        FIXTURES / "rank0.json.gz",
        logs.written(logs.NVPROF_SUMMARY),
        logs.nvprof_database(),
        job("job", slow=1),
    ]
    output_of("import", *sources, "-p", "p.cpj")
    assert len(cudaprof_json("sessions", "p.cpj")["sessions"]) == len(sources)
    assert cudaprof_json("ranks", "job")["straggler"]["rank"] == 1


def test_the_window(qtbot, open_window, sample):
    window = open_window(sample)
    failures = []
    window.tasks.failed.connect(failures.append)
    for key in COMMON_VIEWS:
        assert show(qtbot, window, key).ready, key
        assert not window.grab().isNull()
    assert failures == []
