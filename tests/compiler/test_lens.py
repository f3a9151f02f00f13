from dataclasses import replace

import pytest

from cudaprof.compiler.kernel import CompiledKernel
from cudaprof.compiler.lens import Level, Measured, lenses

KERNEL = CompiledKernel("_Z1kPf", "sm_90", 32, 0, 0, 0, 0)
ROW = {"calls": 2, "mean_ns": 1500, "registers": 32, "threads": 256, "dynamic_shared_bytes": 0}
COUNTED = ROW | {
    "sm_percent": 80,
    "memory_percent": 20,
    "achieved_occupancy_percent": 70,
    "dram_bytes_per_s": 2e11,
    "bound": "compute",
}


def lens(kernel=KERNEL, row=COUNTED, began_ns=20, code_ns=20, changed_ns=10):
    return lenses([kernel], Measured("s", "sm_90", began_ns, code_ns, {"k(float*)": row} if row else {}), changed_ns)[0]


@pytest.mark.parametrize(
    ("given", "level", "text"),
    [
        ({}, Level.GOOD, "1.50 µs × 2 · SM 80% · occupancy 70% · memory 200 GB/s · compute-bound"),
        ({"row": COUNTED | {"achieved_occupancy_percent": 49}}, Level.WARNING, "1.50 µs"),
        ({"row": COUNTED | {"sm_percent": 29}}, Level.BAD, "1.50 µs"),
        ({"row": ROW}, Level.UNKNOWN, "1.50 µs × 2 · no counters were read"),
        ({"row": None}, Level.UNKNOWN, 'not measured: it did not run in "s"'),
        ({"changed_ns": 30}, Level.UNKNOWN, "older than the source: 1.50 µs"),
        ({"changed_ns": None}, Level.UNKNOWN, "older than the source"),
        ({"code_ns": 5}, Level.UNKNOWN, "of a program that is older than the source"),
        ({"began_ns": None, "code_ns": None}, Level.UNKNOWN, "of unknown age"),
        ({"row": COUNTED | {"registers": 40}}, Level.UNKNOWN, "of another build, with 40 registers"),
        ({"row": COUNTED | {"static_shared_bytes": 64}}, Level.UNKNOWN, "of another build, with 64 B"),
    ],
)
def test_the_runtime_line_says_only_what_is_known(given, level, text):
    runtime = lens(**given).runtime
    assert (runtime.level, runtime.text[: len(text)]) == (level, text)


@pytest.mark.parametrize(
    ("fields", "launch", "level", "words"),
    [
        ({"registers": 64}, {}, Level.GOOD, "50% at 256 threads, limited by registers"),
        ({"registers": 65}, {}, Level.WARNING, "37.5%"),
        ({}, {"dynamic_shared_bytes": 200_000}, Level.BAD, "12.5% at 256 threads, limited by shared memory"),
        ({}, {"threads": 32}, Level.GOOD, "limited by block size"),
        ({"stack_bytes": 16}, {}, Level.WARNING, "16 B local"),
        ({"stack_bytes": 16, "spill_bytes": 8}, {}, Level.BAD, "spills 8 B"),
    ],
)
def test_the_static_line_is_for_the_launch_that_was_measured(fields, launch, level, words):
    static = lens(replace(KERNEL, **fields), ROW | launch).static
    assert (static.level, words in static.text) == (level, True)
