import gzip
import json
import random
from pathlib import Path

import pytest
from logs import written
from support import FIXTURES, problem_codes, rows_of, unpacked

import cudaprof
from cudaprof.readers.input import chrome_json

STACK = FIXTURES / "stack.json.gz"


def kernel(name="k", ts=1, dur=2, **arguments):
    arguments = {"device": 0, "stream": 7} | arguments
    return {"ph": "X", "cat": "kernel", "name": name, "pid": 0, "tid": 7, "ts": ts, "dur": dur, "args": arguments}


def test_a_kernel_shows_the_operator_that_pytorch_itself_links_it_to():
    events = json.loads(gzip.decompress(STACK.read_bytes()))["traceEvents"]
    operators = {event["args"]["External id"]: event["name"] for event in events if event.get("cat") == "cpu_op"}
    linked = {e["args"]["correlation"]: operators[e["args"]["External id"]] for e in events if e.get("cat") == "kernel"}
    found = cudaprof.open(STACK).sql("SELECT correlation, operator FROM kernels")
    assert (len(linked), dict(rows_of(found, "correlation", "operator"))) == (40, linked)


def test_the_backward_pass_counts_for_its_step_though_its_thread_has_operators_open():
    profile = cudaprof.open(STACK)
    ranges = profile.table("ranges").to_pylist()
    steps = [row for row in ranges if row["name"].startswith("ProfilerStep")]
    assert [(row["kernels"], row["inferred_kernels"] > 0) for row in steps] == [(10, True)] * 4
    assert {row["kind"] for row in ranges} == {"annotation", "operator", "python"}
    assert not any(row["inferred_kernels"] for row in ranges if row["kind"] == "operator")
    assert max(row["kernels"] for row in ranges) == 40
    assert (profile.steps().range, profile.steps().count) == ("ProfilerStep#", 4)
    assert set(cudaprof.compare(profile, profile).table("ranges")["name"].to_pylist()) == {
        "ProfilerStep#",
        "ProfilerStep# › forward",
    }


def test_shared_memory_is_known_only_as_a_sum_which_gives_the_occupancy():
    for row in cudaprof.open(STACK).table("kernels").to_pylist():
        assert (row["static_shared_bytes"], row["shared_bytes"] >= 0, row["occupancy_percent"] > 0) == (
            None,
            True,
            True,
        )


def test_a_folder_of_ranks_is_one_session():
    Path("ranks").mkdir()
    for rank in (0, 1):
        unpacked(f"rank{rank}.json", Path("ranks"))
    written("notes", "ranks/README")
    profile = cudaprof.open("ranks")
    found = profile.sql("SELECT rank, device, count(*) > 0 AS any FROM kernels GROUP BY ALL ORDER BY ALL")
    assert rows_of(found, "rank", "device") == [(0, 0), (1, 1)]
    assert problem_codes(profile) == {"other_files", "unaligned_clocks"}
    Path("ranks/again.json").write_bytes(Path("ranks/rank0.json").read_bytes())
    assert "not_ranks" in problem_codes(cudaprof.open("ranks"))


def test_nanoseconds_since_1970_are_read_exactly():
    text = json.dumps([kernel(ts="A", dur=0.001), kernel(ts="B", dur=4.928)])
    text = text.replace('"A"', "1712195495507888.958").replace('"B"', "1712195495507888.959")
    assert rows_of(cudaprof.open(written(text)).table("calls"), "start_ns", "gpu_ns") == [(0, 1), (1, 4928)]


def test_the_first_format_has_other_categories_and_ids_as_text():
    host = {"ph": "X", "pid": 5, "tid": "3340707648"}
    events = [
        host | {"cat": "Operator", "name": "aten::mm", "ts": 0, "dur": 9},
        host | {"cat": "Runtime", "name": "cudaLaunchKernel", "ts": 1, "dur": 3, "args": {"correlation": 8}},
        kernel(ts=5, correlation=8) | {"cat": "Kernel", "tid": "stream 7"},
        kernel("Memcpy HtoD (Pinned -> Device)", 9, bytes=16) | {"cat": "Memcpy"},
    ]
    found = cudaprof.open(written(json.dumps(events))).table("calls")
    assert rows_of(found, "name", "operator", "thread", "source_memory") == [
        ("k", "aten::mm", 3340707648, None),
        ("memcpy HtoD", None, None, "pinned"),
    ]


def test_what_kineto_writes_that_is_no_json_is_mended():
    text = json.dumps({"traceEvents": [kernel("A", speed="B"), kernel("z")]}).encode()
    text = text.replace(b'"A"', b'"a\tb\\q\xff"').replace(b'"B"', b"inf").replace(b"}]}", b"},]}")
    profile = cudaprof.open(written(text))
    assert (profile.table("calls")["name"].to_pylist(), profile.warnings) == (["a b\\qÿ", "z"], [])


@pytest.mark.parametrize("seed", range(12))
def test_neither_the_size_of_pieces_nor_look_alike_boundaries_change_the_result(seed, monkeypatch):
    chance = random.Random(seed)
    monkeypatch.setattr(chrome_json, "PIECE_BYTES", chance.choice([7, 90, 400]))
    words = ['},{"ph":', "}, {", "]", '\\"', '"traceEvents":[', "é", "}]}"]
    events = [
        kernel("".join(chance.choices(words, k=3)), ts, nested=[{"a": [{}, {}]}] * chance.randrange(3))
        for ts in range(20)
    ]
    devices = {"deviceProperties": [{"id": 0, "name": "first"}, {"id": 1}]}
    trace = devices | {"traceEvents": events} if seed % 2 else {"traceEvents": events} | devices
    text = json.dumps(trace, indent=chance.choice([None, 1]), ensure_ascii=False).encode()
    profile, names = cudaprof.open(written(text)), [event["name"] for event in events]
    assert (profile.table("calls")["name"].to_pylist(), profile.devices, profile.warnings) == (names, ["first"], [])
    cut = cudaprof.open(written(text[: chance.randrange(len(text) // 2, len(text))], "cut.json"))
    found = cut.table("calls")["name"].to_pylist()
    assert (found, len(found) > 5, cut.complete) == (names[: len(found)], True, False)


def test_a_cut_gzip_gives_its_readable_part():
    profile = cudaprof.open(written(STACK.read_bytes()[:-900]))
    assert (len(profile.table("calls")) > 10, problem_codes(profile)) == (True, {"cut_file"})


def test_a_copy_between_peers_has_its_device():
    copy = kernel("Memcpy PtoP (Device -> Device)") | {"cat": "gpu_memcpy", "args": {"fromDevice": 0, "inDevice": 1}}
    assert rows_of(cudaprof.open(written(json.dumps([copy]))).table("calls"), "name", "device") == [("memcpy PtoP", 1)]


def test_a_merged_trace_links_no_kernel_to_another_process_s_call():
    call = {"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "ts": 0, "dur": 1, "args": {"correlation": 7}}
    profile = cudaprof.open(written(json.dumps([call | {"pid": 1}, call | {"pid": 2}, kernel(correlation=7)])))
    assert (profile.table("calls")["call_ns"].to_pylist(), problem_codes(profile)) == ([None], {"merged"})


def test_a_range_that_only_one_side_has_gets_no_verdict():
    renamed = written(gzip.decompress(STACK.read_bytes()).replace(b'"forward"', b'"ahead"'))
    rows = cudaprof.compare(STACK, renamed).table("ranges").to_pylist()
    assert [row["verdict"] for row in rows if "›" in row["name"]] == ["inconclusive"] * 2
