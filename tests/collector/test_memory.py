"""The collector follows allocations, PyTorch's tensors and the device's memory, on the CUDA double."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import CUDAPROF, ROOT, query, wait_for

import cudaprof

BLOCKS = "SELECT kind, allocator, bytes, end_ns IS NOT NULL FROM allocations ORDER BY bytes"
FAILURES = "SELECT kind, requested_bytes, allocated_bytes, reserved_bytes FROM allocation_failures"
TENSORS = ["torch:segment:4096:2000", "torch:tensor:4096:512", "torch:tensor:4608:1024", "torch:tensor:4096:-512"]
RAISING = """import ctypes, sys
library, class_name, message = sys.argv[1:]
raising = ctypes.PyDLL(library)
ctypes.CDLL("libcuda.so.1").cuInit(0)
error_class = type(class_name, (Exception,), {})
for function, value in ((raising.raise_object, ctypes.py_object(error_class(message))), (raising.raise_text, b"other")):
    try:
        function(ctypes.py_object(error_class), value)
    except error_class as error:
        print("caught", error)
ctypes.CDLL("libcuda.so.1").double_launch(b"k", 1)
"""


@pytest.fixture
def record(scripted):
    return lambda *script, **options: cudaprof.record([scripted, *script], **options)


@pytest.fixture
def pytorch(library):
    def build(name="lazy", *flags):
        source = ROOT / "tests/doubles/torch_allocator.cpp"
        profiler = library(name, "libc10.so", source, "-DPROFILER")
        library(name, "libc10_cuda.so", source, profiler, *flags)

    return build


def test_every_kind_is_kept_with_its_end(record):
    kinds = ["device", "pinned", "managed", "pool", "mapped"]
    allocations = [f"allocate:{kind}:{number * 4096}:{number}" for number, kind in enumerate(kinds, 1)]
    profile = record("init", *allocations, "launch:k", "free:4096", "free:16384", "free:777", "sync")
    assert query(profile, BLOCKS) == [
        ("device", None, 1, True),
        ("pinned", None, 2, False),
        ("managed", None, 3, False),
        ("pool", None, 4, True),
        ("mapped", None, 5, False),
    ]
    assert query(profile, "SELECT count(DISTINCT stack_id) FROM allocations JOIN stacks USING (stack_id)") == [(1,)]


def test_mapped_memory_lasts_until_it_is_both_released_and_unmapped(record):
    made = ["allocate:mapped:1:10", "allocate:mapped:2:20", "allocate:mapped:3:30"]
    mapped = ["map:1:1000", "map:2:2000", "map:3:3000", "map:3:9000"]
    profile = record("init", *made, *mapped, "free:1", "free:3", "unmap:1000:3000", "launch:k")
    assert [is_freed for *_, is_freed in query(profile, BLOCKS)] == [True, False, False]


def test_a_reset_ends_what_belongs_to_the_context(record):
    profile = record("init", "allocate:device:64:1", "allocate:pool:128:2", "launch:k", "reset")
    assert [is_freed for *_, is_freed in query(profile, BLOCKS)] == [True, False]


@pytest.mark.parametrize("linking", [["lazy"], ["protected", "-Wl,-z,relro,-z,now"], ["direct", "-fno-plt"]])
@pytest.mark.parametrize("before", [[], ["torch:import"]])
def test_tensors_are_followed_and_pytorchs_profiler_still_hears_of_them(record, pytorch, capfd, linking, before):
    pytorch(*linking)
    profile = record(*before, "init", *TENSORS, "allocate:device:8192:3000", "launch:k", "torch:failure:9000")
    assert query(profile, BLOCKS) == [
        ("tensor", "PyTorch", 512, True),
        ("tensor", "PyTorch", 1024, False),
        ("device", "PyTorch", 2000, False),
        ("device", None, 3000, False),
    ]
    assert query(profile, FAILURES) == [("tensor", 9000, 1024, 2000)]
    assert "profiler 512\nprofiler 1024\nprofiler -512\nprofiler failure\n" in capfd.readouterr().out


def test_a_failure_and_what_held_the_memory_survive_sigkill(record):
    profile = record("init", "allocate:device:64:100", "allocate:device:0:500", f"kill:{signal.SIGKILL}")
    assert query(profile, FAILURES) == [("device", 500, None, None)]
    assert query(profile, BLOCKS) == [("device", None, 100, False)]


@pytest.mark.parametrize("options", [{}, {"flight_recorder": 5}, {"nvtx_range": "wanted"}])
@pytest.mark.parametrize("pairs", [1, 20_000])
def test_every_block_survives_sigkill_with_its_stack(record, options, pairs):
    script = ["allocate:device:128:100", "push:wanted", "launch:k", "sync", "sleep:300", f"churn:{pairs}"]
    profile = record("init", *script, "allocate:device:256:200", f"kill:{signal.SIGKILL}", **options)
    blocks = """SELECT bytes, end_ns IS NOT NULL, count(*) FROM allocations JOIN stacks USING (stack_id)
                GROUP BY ALL ORDER BY bytes"""
    assert query(profile, blocks) == [(1, True, pairs), (100, False, 1), (200, False, 1)]


def test_a_snapshot_has_the_tensors_that_outlasted_the_collectors_sleep(scripted, pytorch):
    pytorch()
    asleep = [*TENSORS[:3], "sleep:200", "churn-tensors:40001", TENSORS[3], "once:ready"]
    command = [*CUDAPROF, "record", "--standby", "--", scripted, "init", *asleep, "await:stop"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL):
        try:
            wait_for(Path("ready").exists)
            snapshot = cudaprof.snapshot(seconds=0.1)
        finally:
            Path("stop").touch()
    assert [row[2:] for row in query(snapshot, BLOCKS)] == [(1, False), (1024, False), (2000, False)]


def test_a_graph_allocates_and_frees_at_each_launch_and_not_while_it_is_captured(record):
    scratch_and_result = ["capture-memory:1000:30", "capture-memory:2000:5", "capture-memory:1000:0", "instantiate:0"]
    launches = ["graph:k", "allocate:device:64:100", "graph:k", "free:2000"]
    profile = record("init", *scratch_and_result, *launches)
    blocks = query(profile, "SELECT bytes, end_ns IS NOT NULL FROM allocations ORDER BY start_ns")
    assert blocks == [(30, True), (5, True), (100, False), (30, True), (5, True)]
    assert profile.memory().peak_bytes == 135


@pytest.mark.parametrize("stacks", [True, False])
def test_an_updated_graph_allocates_what_its_new_nodes_do(record, stacks):
    update = ["capture-memory:1000:30", "update-graph"]
    profile = record("init", "instantiate:0", "graph:k", *update, "graph:k", stacks=stacks)
    assert (profile.exit_status, query(profile, BLOCKS)) == (0, [("pool", None, 30, False)])


@pytest.mark.parametrize(
    ("library", "error", "failures"),
    [
        (
            "libjax_common.so",
            ["JaxRuntimeError", "RESOURCE_EXHAUSTED: Out of memory while trying to allocate 1.50GiB on device 1."],
            [("XLA", 3 << 29, 1)],
        ),
        ("libjax_common.so", ["JaxRuntimeError", "RESOURCE_EXHAUSTED: Out of memory allocating 64 bytes."], []),
        (
            "cupy/cuda/memory.cpython.so",
            ["OutOfMemoryError", "Out of memory allocating 1,024 bytes (allocated so far: 0 bytes)."],
            [("CuPy", 1024, 0)],
        ),
    ],
)
def test_a_request_that_a_pool_refuses_by_itself_is_a_failure(
    build_once, cupti_double, capfd, library, error, failures
):
    path = Path(library).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(build_once("pool_errors", "c++", "-shared", "-fPIC", ROOT / "tests/doubles/pool_errors.cpp"))
    profile = cudaprof.record([sys.executable, "-c", RAISING, path, *error])
    assert query(profile, "SELECT allocator, requested_bytes, device FROM allocation_failures") == failures
    assert f"caught {error[1]}\ncaught other\n" in capfd.readouterr().out


def test_a_selection_has_the_older_blocks_that_are_live_in_it(record, pytorch):
    pytorch()
    inside = ["push:wanted", "launch:k", "torch:tensor:4096:256", "torch:tensor:4608:-1024", "launch:k", "sync", "pop"]
    profile = record("init", *TENSORS, *inside, nvtx_range="wanted")
    assert [row[2:] for row in query(profile, BLOCKS)] == [(256, False), (1024, True), (2000, False)]


def test_memory_can_be_left_out_and_needs_no_stacks(record):
    script = ["init", "allocate:device:64:100", "launch:k"]
    assert query(record(*script, memory=False), BLOCKS) == []
    assert query(record(*script, stacks=False), BLOCKS) == [("device", None, 100, False)]


@pytest.mark.parametrize(("processes", "own_bytes"), [("oso", 300), ("o", 200), ("oo", None), ("", None)])
def test_the_process_is_told_from_others_on_the_device(record, library, monkeypatch, processes, own_bytes):
    library("nvml", "libnvidia-ml.so.1", ROOT / "tests/doubles/nvml.cpp")
    monkeypatch.setenv("DOUBLE_PROCESSES", processes)
    profile = record("init", "launch:k", "allocate:device:0:500")
    assert query(profile, "SELECT used_bytes, total_bytes, process_bytes FROM device_memory") == [
        (700, 1000, own_bytes)
    ]
    assert query(profile, "SELECT free_bytes FROM allocation_failures") == [(300,)]
