"""Memory is followed on a real GPU."""

import re
import sys

import pytest
from support import PROGRAMS, SAMPLE, query

import cudaprof
from cudaprof.analysis.memory.categories import Category, categories_of
from cudaprof.analysis.memory.overview import main_heap
from cudaprof.system.progress import Progress

pytestmark = pytest.mark.gpu
MIB = 1 << 20
PROGRAM = PROGRAMS / "memory.py"
WITH_PEAK = """import runpy, sys, torch
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
print("peak", torch.cuda.max_memory_allocated())"""


def line(source, mark):
    return next(number for number, text in enumerate(source.read_text().splitlines(), 1) if text.endswith(mark))


def test_every_kind_has_its_size_line_and_end(build_once):
    source = PROGRAMS / "allocations.cu"
    profile = cudaprof.record([build_once("allocations", "nvcc", "-g", "-O2", "-arch=native", source, "-lcuda")])
    blocks = """SELECT bytes, allocations.kind, user_line, end_ns IS NOT NULL
                FROM allocations JOIN stacks USING (stack_id) ORDER BY bytes"""
    kinds = ["device", "pinned", "managed", "mapped", "pool", "device", "pinned", "array", "device"]
    marks = ["device", "pinned", "managed", "mapped", "pool", "pitched", "registered", "array", "kept"]
    assert query(profile, blocks) == [
        (size * MIB, kind, line(source, f"// {mark}"), mark != "kept")
        for size, (kind, mark) in enumerate(zip(kinds, marks, strict=True), 1)
    ]
    failures = "SELECT requested_bytes, user_line FROM allocation_failures JOIN stacks USING (stack_id)"
    assert query(profile, failures) == [(MIB * MIB, line(source, "// too much"))]


@pytest.mark.parametrize("library", ["jax", "cupy"])
def test_other_caching_allocators_show_as_pools(library, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    profile = cudaprof.record([sys.executable, PROGRAM, library])
    pools = query(profile, "SELECT DISTINCT allocator FROM allocations WHERE allocator IS NOT NULL")
    assert pools == [({"jax": "XLA", "cupy": "CuPy"}[library],)]


@pytest.mark.parametrize(
    ("way", "preallocates", "setting"),
    [
        ("jax_refused", "true", "XLA_PYTHON_CLIENT_MEM_FRACTION"),
        ("jax_refused", "false", "XLA_PYTHON_CLIENT_MEM_FRACTION"),
        ("cupy_refused", "", "CUPY_GPU_MEMORY_LIMIT"),
    ],
)
def test_a_request_that_a_pool_refuses_has_its_size_and_line(way, preallocates, setting, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", preallocates)
    monkeypatch.setenv("XLA_PYTHON_CLIENT_MEM_FRACTION", "0.03")
    profile = cudaprof.record([sys.executable, PROGRAM, way])
    failure = profile.memory().out_of_memory
    assert (failure["requested_bytes"], failure["line"]) == (6 << 30, line(PROGRAM, f"# {way}"))
    assert setting in failure["remedy"]


@pytest.mark.parametrize("stream", ["legacy", "per-thread"])
def test_graphs_allocate_at_each_launch(build_once, stream):
    source = PROGRAMS / "graph_memory.cu"
    program = build_once(f"graph_memory-{stream}", "nvcc", "-g", "-arch=native", f"--default-stream={stream}", source)
    profile = cudaprof.record([program])
    blocks = """SELECT bytes, user_line, count(*), count(end_ns) FROM allocations JOIN stacks USING (stack_id)
                WHERE allocations.kind = 'pool' GROUP BY ALL ORDER BY bytes"""
    assert query(profile, blocks) == [
        (16 * MIB, line(source, "// added"), 1, 0),
        (32 * MIB, line(source, "// first"), 5, 5),
        (64 * MIB, line(source, "// second"), 5, 5),
    ]
    assert profile.memory().peak_bytes == (128 + 64) * MIB


def test_the_last_tensor_before_sigkill_is_kept_with_its_line():
    memory = cudaprof.record([sys.executable, PROGRAM, "killed"]).memory()
    assert memory.peak_bytes == (1024 + 20) * MIB
    assert memory.sites["line"][0].as_py() == line(PROGRAM, "# killed")


def test_gradients_are_what_the_parameters_hold(capfd):
    trace = cudaprof.record([sys.executable, PROGRAM, "gradients"])._opened.trace
    heap = main_heap(trace, Progress())
    categories = categories_of(trace, heap, heap.allocated, Progress())
    _, most_bytes = heap.allocated[categories == Category.GRADIENTS].curve.peak()
    assert f"gradients {most_bytes}\n" in capfd.readouterr().out


def finding_codes(profile):
    return [finding["code"] for finding in profile.findings().to_pylist()]


@pytest.mark.parametrize("settings", ["", "expandable_segments:True"])
@pytest.mark.parametrize("program", [[SAMPLE / "model.py", "fp32"], [PROGRAMS / "train.py"], [PROGRAM, "cache"]])
def test_the_peak_is_pytorchs_own_and_nothing_leaks(program, settings, monkeypatch, capfd):
    monkeypatch.setenv("PYTORCH_CUDA_ALLOC_CONF", settings)
    profile = cudaprof.record([sys.executable, "-c", WITH_PEAK, *program])
    assert profile.memory().peak_bytes == int(re.search(r"^peak (\d+)", capfd.readouterr().out, re.MULTILINE)[1])
    assert "memory_growth" not in finding_codes(profile)


def test_a_leak_has_its_rate_and_its_line():
    memory = cudaprof.record([sys.executable, PROGRAM, "leak"]).memory()
    assert memory.growth_bytes_per_step == 256 * MIB
    assert memory.sites["line"][0].as_py() == line(PROGRAM, "# leak")
    assert memory.out_of_memory["requested_bytes"] == 256 * MIB


@pytest.mark.parametrize("way", ["caught", "fragmented"])
def test_a_failed_request_has_its_line(way):
    failure = cudaprof.record([sys.executable, PROGRAM, way]).memory().out_of_memory
    assert (failure["file"], failure["line"]) == (str(PROGRAM), line(PROGRAM, f"# {way}"))


def test_retries_are_no_failure():
    profile = cudaprof.record([sys.executable, PROGRAM, "retries"])
    assert profile.memory().out_of_memory is None
    assert "allocator_retries" in finding_codes(profile)
