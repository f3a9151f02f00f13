"""Payloads, clocks, graphs for the device and kernels' variants, with the real CUPTI and NCCL."""

import importlib.util
import os
import subprocess
import sys
from collections import Counter

import pytest
from support import PROGRAMS, ROOT, calls_by_name, cudaprof_json, problem_codes, query, rows_of

import cudaprof

pytestmark = pytest.mark.gpu
needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")
KERNELS_IN_RANGES = """SELECT ranges.name, count(*) AS kernels FROM ranges JOIN kernels
    ON kernels.start_ns BETWEEN ranges.start_ns AND ranges.end_ns GROUP BY ranges.name"""


@pytest.mark.parametrize("clock", ["usual", "raw"])
def test_ranges_with_payloads_hold_their_kernels_on_either_clock(program, build_once, monkeypatch, clock):
    command = [program("payloads")]
    if clock == "raw":
        library = build_once("raw-clock.so", "cc", "-shared", "-fPIC", ROOT / "tests/doubles/raw_clock.c")
        monkeypatch.setenv("LD_PRELOAD", str(library))
    profile = cudaprof.record(command)
    assert profile.warnings == []
    inner = ("pushed with a payload", "popped with a payload", "renamed at its end", "attached", "")
    assert dict(rows_of(profile.sql(KERNELS_IN_RANGES), "name", "kernels")) == {"outer": 6} | dict.fromkeys(inner, 1)


@pytest.mark.parametrize("launcher", ["host", "device", "params", "nested"])
def test_work_is_traced_or_the_session_says_that_it_is_not(build_once, launcher):
    source = PROGRAMS / "device_graph.cu"
    profile = cudaprof.record([build_once("device_graph", "nvcc", "-arch=native", "-rdc=true", source), launcher])
    assert profile.output == "5 runs, no error\n"
    if launcher == "host":
        assert (calls_by_name(profile)["child"], profile.warnings) == (5, [])
    elif launcher == "nested":
        assert (calls_by_name(profile)["nesting"], "child" in calls_by_name(profile)) == (5, False)
        assert (problem_codes(profile), profile.complete) == ({"nested_kernels"}, False)
    else:
        assert (calls_by_name(profile)["parent"], "child" in calls_by_name(profile)) == (5, False)
        assert (problem_codes(profile), profile.complete) == ({"device_graphs"}, False)


@needs_torch
@pytest.mark.alone
def test_nccl_s_communicators_are_the_same_on_both_ranks():
    """NCCL lets two ranks share a GPU if it takes them for two hosts."""
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    worker = ["sh", "-c", 'NCCL_HOSTID=host$RANK exec "$@"', "sh", sys.executable, PROGRAMS / "communicators.py"]
    environment = os.environ | cudaprof_json("env")["variables"] | {"NCCL_SOCKET_IFNAME": "lo"}
    subprocess.run([*torchrun, "--nproc-per-node=2", "--no-python", *worker], env=environment, check=True)
    profile = cudaprof.open("cudaprof-env")
    sql = """SELECT list(communicator ORDER BY start_ns) FROM kernels JOIN names USING (name_id)
             WHERE name LIKE 'nccl%' GROUP BY process"""
    (first,), (second,) = query(profile, sql)
    assert first == second
    assert (list(Counter(first).values()), first[-1]) == ([5, 4, 1], None)
    assert query(profile, "SELECT count(*) FROM ranges WHERE end_ns IS NULL") == [(0,)]


@needs_torch
@pytest.mark.alone
def test_triton_s_variants_and_narrow_products_get_their_own_counters():
    profile = cudaprof.record([sys.executable, PROGRAMS / "variants.py"], counters="full")
    rows = profile.table("kernels").to_pylist()
    assert [row["name"] for row in rows if row["sm_percent"] is None] == []
    variants = [row for row in rows if row["name"] == "scale_rows"]
    assert len({row["occupancy_percent"] for row in variants}) > 1
    for row in variants:
        assert 0.7 < row["achieved_occupancy_percent"] / row["occupancy_percent"] <= 1
    (integers,) = (row for row in rows if "i8" in row["name"] or "s8" in row["name"])
    assert integers["arithmetic"] is None
    (eights,) = (row for row in rows if row["arithmetic"] == "FP8 tensor")
    assert eights["flops_per_s"] * eights["mean_ns"] / 1e9 == pytest.approx(2 * 4096**3, rel=0.3)
