import gzip
import json
import pickle
import random
import resource
import signal
import subprocess
from pathlib import Path

import logs
import pytest
import snapshots
from logs import written
from support import CUDAPROF, FIXTURES, mutated, wait_for
from support import cudaprof as run

import cudaprof
from cudaprof.project.file import ProjectFile
from cudaprof.sessions.cache import cache_folder, converted
from cudaprof.sessions.importing import import_sessions
from cudaprof.system.progress import Cancelled, Progress


def fixture(name):
    return gzip.decompress((FIXTURES / f"{name}.gz").read_bytes())


def short_trace():
    trace = json.loads(fixture("rank0.json"))
    kinds = {event.get("cat"): event for event in trace["traceEvents"]}
    return json.dumps(trace | {"traceEvents": list(kinds.values())}).encode()


SAMPLES = {
    "driver csv": logs.DRIVER_CSV.encode,
    "driver pairs": logs.DRIVER_PAIRS.encode,
    "nvprof csv": logs.NVPROF_TRACE_CSV.encode,
    "nvprof text": (logs.NVPROF_TRACE + logs.NVPROF_SUMMARY + logs.NVPROF_METRICS).encode,
    "nvprof database": lambda: logs.nvprof_database().read_bytes(),
    "ncu details": lambda: b"".join(fixture("ncu-details.csv").splitlines(True)[:18]),
    "ncu raw": lambda: b"".join(fixture("ncu-raw.csv").splitlines(True)[:3]),
    "ncu text": logs.NCU_TEXT.encode,
    "nsys stats": logs.NSYS_STATS.encode,
    "jax": lambda: fixture("jax.trace.json"),
    "pytorch": short_trace,
    "packed": lambda: gzip.compress(short_trace(), mtime=0),
    "nsys": lambda: fixture("system.sqlite"),
    "snapshot": lambda: pickle.dumps(snapshots.EXAMPLE),
    "old project": lambda: logs.classic_project().read_bytes(),
}


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_damaged_file_opens_or_is_refused_by_name(sample):
    whole, refusals, seeds = SAMPLES[sample](), [], range(15)
    for seed in seeds:
        path = written(mutated(whole, random.Random(seed)), "old/heat.cpj" if sample == "old project" else "heat")
        try:
            profile = cudaprof.open(path)
        except cudaprof.CudaprofError as error:
            refusals.append(str(error))
        else:
            assert all(row["calls"] > 0 for row in profile.table().to_pylist()), seed
            assert (profile.table("calls")["gpu_ns"].fill_null(0).to_numpy() >= 0).all(), seed
    assert [message for message in refusals if "heat" not in message] == []
    assert len(refusals) < len(seeds)
    assert not list(cache_folder().glob("partial-*"))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf\r\n", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS pointer"),
        (b"\x89PNG\r\n\x1a\n\0\0", "does not know"),
        (b"name,age\nAda,36\n", "does not know"),
        (b'[{"ph": "X", "cat": "kernel", "name": "k", "ts": 5, "args": {"grid": 1}}]', "grid of k at ts 5"),
        (b'{"name": "a package"}', "without traceEvents"),
        (b'{"traceEvents": [{"ph": "X", "cat": "v8", "ts": 1}]}', "none of the events that PyTorch"),
        (b'{"traceEvents": [{"ph": "X", "cat": "ker', "cut short"),
        (b'{"traceEvents": [{"ph": "X"} {"ph": "X"}, {"ph": "X"}]}', "is damaged"),
        (b'[{"ph": "X", "cat": "kernel", "ts": "soon"}]', "is damaged"),
        (b"\x1f\x8b\x08\0\0\0\0\0\0\3" + b"\xff" * 40, "damaged gzip"),
        (b"==PROF== Connected to process 7\n  Duration  us  5.3\n", "Nsight Compute without results"),
        (b'"Kernel Name","k"\n"Address","Source"\n', "source page"),
        (b"==7== Profiling result:\nNo kernels were profiled.\n", "No kernels were profiled"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_with_the_cause(content, words):
    with pytest.raises(cudaprof.CudaprofError, match=f"^input.*{words}"):
        cudaprof.open(written(content, "input"))


def packed(start, filling, mebibytes):
    """Members of a gzip file follow each other, so it can be made without ever holding what it unpacks to."""
    return gzip.compress(start) + gzip.compress(filling * ((1 << 20) // len(filling))) * mebibytes


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: packed(b'{"traceEvents": [', b" ", 8000), "unpacks to over 300 times"),
        (lambda: packed(b"[", b'{"ph":"i"},', 8000), "unpacks to over 300 times"),
        (lambda: b'[{"name": "' + b"a" * (140 << 20), "over 64.0 MiB of JSON"),
        (lambda: b'[{"args": ' + b"[" * 200_000 + b"]" * 200_000 + b"}]", "levels deep"),
        (lambda: b"method,gputime\n" + b"k" * (5 << 20), "line 2: it is longer than"),
        (lambda: b"method=[k] gputime=[1] " + b"".join(b"c%d=[1] " % n for n in range(20_000)), "different counters"),
        (lambda: b'<!DOCTYPE cvp><cvp version="2.1">' + b"<a>" * 100_000, "damaged or cut project"),
    ],
    ids=range(7),
)
def test_past_a_limit_it_refuses_within_a_cap_on_memory_and_time(make, words):
    done = run("summary", written(make(), "input"), preexec_fn=capped)
    assert (done.returncode, words in done.stderr, "input" in done.stderr) == (2, True, True), done.stderr


def test_an_import_that_is_cancelled_anywhere_leaves_nothing_behind():
    source, file = logs.classic_project(), ProjectFile.named("new")
    for stop_at in (0, 3, 7):
        for work in (lambda p: import_sessions(file, source, None, p), lambda p: converted(source, p)):
            reports = iter(range(stop_at, -99, -1))
            progress = Progress(lambda *_: next(reports) or progress.cancel())  # noqa: B023
            with pytest.raises(Cancelled):
                work(progress)
            assert (list(Path().glob("new*")), list(cache_folder().glob("*"))) == ([], [])


def test_an_import_that_is_killed_leaves_no_session_and_no_entry_in_the_cache():
    rows = 70_000
    source = written("method,gputime\n" + "k,1.5\n" * rows)
    for command in (["import", source, "-p", "new"], ["summary", source]):
        known = set(Path().rglob("*.parquet"))
        with subprocess.Popen([*CUDAPROF, *command]) as process:
            wait_for(lambda: set(Path().rglob("*.parquet")) - known)  # noqa: B023
            process.send_signal(signal.SIGKILL)
    assert not list(Path().rglob("*.cpj"))
    assert cudaprof.open(source).table()["calls"].to_pylist() == [rows]
