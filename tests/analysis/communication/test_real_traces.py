"""programs/collectives.py as two other tools saw it, with both ranks on one H200."""

import json
import sqlite3
from contextlib import closing

import pytest
from nccl_program import DELAY_NS, EAGER, EVERYTHING, calls_by_message, row_of_gradients
from support import FIXTURES, cudaprof, cudaprof_json, rows_of, unpacked

import cudaprof as api

OF_PYTORCH = FIXTURES / "nccl-torch"


def test_pytorch_s_traces_give_the_sizes_and_the_late_rank():
    found = cudaprof_json("communication", OF_PYTORCH)
    # PyTorch notes nothing on the kernels of a graph, or of a batch of sends.
    assert calls_by_message(found["collectives"]) == EAGER | {("all-reduce", None): 12, ("send/receive", None): 2}
    gradients = row_of_gradients(found["collectives"])
    assert (gradients["waited_for"], gradients["waiting_ns"]) == ("rank 1", pytest.approx(DELAY_NS, rel=0.1))
    assert (found["late_rank"]["rank"], found["late_rank"]["cause"], found["unsized_calls"]) == (1, "idle", 14)


def test_an_export_of_nsys_gives_the_sizes_and_nccl_s_number_for_the_late_rank(tmp_path):
    profile = api.open(unpacked("nccl.sqlite", tmp_path))
    communication = profile.communication()
    assert calls_by_message(communication.collectives.to_pylist()) == EVERYTHING
    late = communication.late_rank
    assert (late["rank"], late["delay_ns"]) == (1, pytest.approx(DELAY_NS, rel=0.1))
    assert (len(communication.each_call()), communication.notes) == (sum(EVERYTHING.values()), [])
    assert {"late_rank", "small_collectives"} <= set(profile.findings()["code"].to_pylist())
    # NCCL's own ranges hold nearly all the kernel time, but are not the step.
    assert (profile.steps().range, profile.steps().count) == (None, 20)


def test_an_export_without_payloads_gives_kinds_and_no_sizes(tmp_path):
    path = unpacked("nccl.sqlite", tmp_path)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE NVTX_EVENTS SET binaryData = NULL")
    communication = api.open(path).communication()
    messages = set(rows_of(communication.collectives, "kind", "bytes", "bus_bytes_per_s"))
    assert ("reduce-scatter", None, None) in messages
    assert {size_bytes for _, size_bytes, _ in messages} == {None}
    assert communication.notes[0].startswith("The message size or the number of ranks is not known for the calls.")


@pytest.mark.parametrize("ending", ["...]", "..., 126]"])
def test_sends_are_matched_in_a_group_whose_ranks_pytorch_shortened(tmp_path, ending):
    ranks = f"[{', '.join(map(str, range(0, 58, 2)))}, {ending}"
    group = {"Process Group Name": "1", "Process Group Ranks": ranks, "Group size": 64, "device": 0, "stream": 7}
    sides = {2: ("send", "Dst Rank", 100, 900), 100: ("recv", "Src Rank", 2, 100)}
    for rank, (kind, key, peer, start_us) in sides.items():
        arguments = group | {"Collective name": kind, key: peer}
        kernel = {"ph": "X", "cat": "kernel", "name": "ncclDevKernel_SendRecv", "ts": start_us, "dur": 1000 - start_us}
        trace = {"distributedInfo": {"rank": rank}, "host_name": "a", "traceEvents": [kernel | {"args": arguments}]}
        (tmp_path / f"rank{rank}.json").write_text(json.dumps(trace))
    found = rows_of(api.open(tmp_path).communication().collectives, "kind", "waiting_ns", "waited_for")
    assert found == [("receive", 800_000, "rank 2"), ("send", 0, None)]


def test_the_command_prints_the_verdict_and_the_rows_with_most_time():
    done = cudaprof("communication", OF_PYTORCH, "--limit", "2")
    verdict, table = done.stdout.split("\n\n")
    assert "The late one is rank 1" in verdict
    assert [line.split()[:3] for line in table.splitlines()[1:]] == [
        ["all-reduce", "8", "B"],
        ["all-reduce", "2.00", "MiB"],
    ]
    assert "These are the first 2 of 15 rows." in done.stderr
