"""Memory is followed on a real GPU."""

import sys

import pytest
from support import PROGRAMS, query

import cudaprof

pytestmark = pytest.mark.gpu
MIB = 1 << 20
PROGRAM = PROGRAMS / "memory.py"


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
