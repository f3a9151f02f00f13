"""What is encoded while a spool grows gives the very files that storing it afterwards gives."""

import os
import subprocess

import pytest
from spools import Spool

from cudaprof.collector.cupti import COLLECTOR
from cudaprof.readers.spool import ahead, reader, records
from cudaprof.readers.spool.ahead import SpoolAhead
from cudaprof.readers.spool.header import HEADER, read_header
from cudaprof.readers.spool.reader import read_spools
from cudaprof.readers.spool.records import RecordKind
from cudaprof.system.progress import Progress
from cudaprof.trace.row_groups import Shelf


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(records, "BATCH_ROWS", 20)
    monkeypatch.setattr(ahead, "_MARGIN_RECORDS", 8)
    monkeypatch.setattr(ahead, "_MOST_KEPT_CALLS", 60)
    monkeypatch.setattr(reader, "allowed_cores", lambda: 8)


def stored_both_ways(whole, folder, step_bytes, lag_bytes):
    """Lets a spool grow, and compares its tables. Returns how many groups were shelved, and how many went unused."""
    path = folder / "growing.spool"
    shelf = Shelf(folder / "shelf")
    shelf.folder.mkdir()
    path.write_bytes(whole[: HEADER.size])
    with path.open("ab", buffering=0) as written, path.open("rb", buffering=0) as read:
        follower = SpoolAhead(read, read_header(path), 0, shelf)
        for start in range(HEADER.size, len(whole), step_bytes):
            written.write(whole[start : start + step_bytes])
            settled_bytes = follower.catch_up() - lag_bytes
            while follower.shelve_next(settled_bytes):
                pass
        while follower.shelve_next(len(whole)):
            pass
    shelved = len(list(shelf.folder.iterdir()))

    def tables(name, shelf):
        manifest = read_spools([path], folder / name, 0, None, Progress(), shelf)
        return manifest, {table.parent.name: table.read_bytes() for table in (folder / name).rglob("*.parquet")}

    assert tables("ahead", shelf) == tables("afterwards", None)
    return shelved, len(list(shelf.folder.iterdir()))


def test_a_recording_with_graphs_collectives_and_stacks(scripted, tmp_path):
    variables = dict.fromkeys(("CUDA_INJECTION64_PATH", "NVTX_INJECTION64_PATH"), str(COLLECTOR))
    variables |= {"CUDAPROF_SPOOL": str(tmp_path), "CUDAPROF_STACKS": "1"}
    collective = ["nccl:ncclAllReduce:5", "launch:ncclDevKernel_AllReduce", "nccl-pop"]
    step = ["launch:a:25", "graph:b:30", *collective, "copy:64", "sync", "sleep:100"]
    subprocess.run([scripted, "init", "nccl-init:5:2:0", *step * 4], env=os.environ | variables, check=True)
    (path,) = tmp_path.glob("*.spool")
    shelved, unused = stored_both_ways(path.read_bytes(), tmp_path, step_bytes=997, lag_bytes=4000)
    assert shelved - unused >= 2


def launches_and_graphs(spool, count):
    stack = spool.line(3)
    single = spool.shape()
    node = spool.shape(graph=2)
    spool.add(RecordKind.SHAPE_STACK, shape=node, stack=spool.line(5))
    for _ in range(count):
        spool.launch(stack, single)
        spool.launch(stack, *[node] * 6)  # Some of these straddle two batches.
    return single


def test_every_group_is_used_if_no_record_comes_late(tmp_path):
    spool = Spool()
    launches_and_graphs(spool, 32)
    # Of 224 kernels and 64 calls.
    assert stored_both_ways(spool.content(), tmp_path, step_bytes=333, lag_bytes=400) == (11 + 3, 0)


@pytest.mark.parametrize("late", ["call", "stack", "shape", "barriers"])
def test_a_record_that_comes_late_spoils_only_the_groups_that_it_bears_on(late, tmp_path):
    spool = Spool()
    shape = launches_and_graphs(spool, 3)
    name = spool.name("rare")
    event = {"start_ns": 5, "end_ns": 6, "correlation": 9999}
    arrivals = {
        "call": lambda: spool.add(RecordKind.CALL, name="cudaLaunchKernel", thread=1, **event),
        "stack": lambda: spool.add(RecordKind.CALL_STACK, stack=spool.line(9), correlation=9999),
        "shape": lambda: spool.add(RecordKind.SHAPE, id=shape + 9999, name=name),
        "barriers": lambda: spool.add(RecordKind.FUNCTION, name=name, barriers=3),
    }
    for kind, arrive in arrivals.items():
        if kind != late:
            arrive()
    spool.add(RecordKind.KERNEL, shape=shape + 9999, **event)
    launches_and_graphs(spool, 12)
    arrivals[late]()
    shelved, unused = stored_both_ways(spool.content(), tmp_path, step_bytes=333, lag_bytes=400)
    assert shelved == 5 + 1
    assert unused == (2 if late == "stack" else 1)
