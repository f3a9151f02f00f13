"""NVTX's payload calls, and the communicators that NCCL's payloads tell."""

import sysconfig
from pathlib import Path

import pytest
from support import PROGRAMS, ROOT, problem_codes, query, rows_of

import cudaprof

KERNELS_IN_RANGES = """SELECT ranges.name, count(*) AS kernels FROM ranges JOIN kernels
    ON launch_start_ns BETWEEN ranges.start_ns AND ranges.end_ns GROUP BY ranges.name, ranges.start_ns
    ORDER BY ranges.start_ns"""


@pytest.fixture
def payloads(scripted, build_once):
    headers = Path(sysconfig.get_path("purelib"), "nvidia/cu13/include")
    options = ("-w", f"-I{headers}", f"-I{ROOT}/tests/doubles", "-xc++", PROGRAMS / "payloads.cu", "-xnone")
    return str(build_once("payloads-on-double", "c++", *options, Path(scripted).with_name("libcuda.so.1"), "-ldl"))


def test_payload_calls_and_ordinary_ones_close_each_other_s_ranges(payloads):
    profile = cudaprof.record([payloads])
    assert (profile.exit_status, profile.warnings) == (0, [])
    assert rows_of(profile.sql(KERNELS_IN_RANGES), "name", "kernels") == [
        ("outer", 6),
        ("pushed with a payload", 1),
        ("popped with a payload", 1),
        ("renamed at its end", 1),
        ("attached", 1),
        ("", 1),
    ]


def test_names_are_read_in_every_layout_and_broken_payloads_do_no_harm(payloads):
    marks = cudaprof.record([payloads]).sql("SELECT name FROM ranges WHERE style = 'mark' ORDER BY start_ns")
    assert marks["name"].to_pylist() == ["fixed", "pointer", "counted", "wide µ", "registered", *[""] * 7]


def test_a_range_that_a_payload_names_can_be_selected(payloads):
    profile = cudaprof.record([payloads], nvtx_range="pushed with a payload")
    assert query(profile, "SELECT count(*) FROM kernels") == [(1,)]


def test_deferred_events_are_not_lost_in_silence(payloads):
    assert problem_codes(cudaprof.record([payloads, "deferred"])) == {"deferred_nvtx"}


def call(function, communicator=0, launches=""):
    return f"nccl:{function}:{communicator} {launches} nccl-pop"


def grouped(kernel, *calls):
    return " ".join([call("ncclGroupStart"), *calls, call("ncclGroupEnd", launches=f"launch:{kernel}")])


@pytest.mark.parametrize("options", [{}, {"nvtx_range": "all"}])
def test_a_kernel_has_a_communicator_only_if_all_that_it_runs_are_collectives_of_one(scripted, options):
    steps = [
        call("ncclAllReduce", 11, "launch:alone"),
        "launch:between",
        call("ncclAllGather", -5, "launch:large_hash"),
        grouped("group", call("ncclAllReduce", 22), grouped("inner:0", call("ncclBroadcast", 22))),
        grouped("two_communicators", call("ncclAllReduce", 11), call("ncclAllReduce", 22)),
        grouped("with_send", call("ncclSend", 11), call("ncclAllReduce", 11)),
        call("ncclRecv", 11, "launch:received"),
        call("ncclReduceScatter", 22, "launch:afterwards"),
    ]
    profile = cudaprof.record([scripted, "init", "push:all", *" ".join(steps).split(), "pop", "sync"], **options)
    sql = "SELECT name, communicator FROM kernels JOIN names USING (name_id) WHERE communicator IS NOT NULL"
    assert dict(query(profile, sql)) == {"alone": 11, "large_hash": -5, "group": 22, "afterwards": 22}
    assert query(profile, "SELECT count(*) FROM kernels") == [(8,)]


def test_older_projects_have_no_communicators(counted_project):
    assert query(cudaprof.open(f"{counted_project}::torch"), "SELECT count(communicator) FROM kernels") == [(0,)]


def operations(scripted, *steps, **options):
    profile = cudaprof.record([scripted, "init", *" ".join(steps).split(), "sync"], **options)
    columns = "name, kind, bytes, communicator_size, communicator_rank, peer"
    return rows_of(profile.sql(f"SELECT {columns} FROM collectives ORDER BY start_ns, bytes"), *columns.split(", "))


def message(function, size_bytes, peer=0, launches=""):
    return f"nccl-message:{size_bytes}:{peer} {call(function, 11, launches)}"


def test_each_operation_has_its_kind_its_size_and_its_communicator_s_size(scripted):
    assert operations(
        scripted,
        "nccl-init:11:4:3",
        message("ncclAllReduce", 1 << 33, launches="launch:huge"),
        "launch:between",
        grouped("group", message("ncclReduceScatter", 100), message("ncclSend", 200, peer=2)),
        call("ncclBroadcast", 22, "launch:of_unknown_size"),
    ) == [
        ("huge", "all-reduce", 1 << 33, 4, 3, None),
        ("group", "reduce-scatter", 100, 4, 3, None),
        ("group", "send", 200, 4, 3, 2),
        ("of_unknown_size", "broadcast", 200, None, None, None),
    ]


def test_sends_to_all_with_receives_from_all_are_an_all_to_all(scripted):
    def exchange(*peers):
        return [message(function, 100 + 200 * peer, peer) for peer in peers for function in ("ncclSend", "ncclRecv")]

    rows = operations(scripted, "nccl-init:11:2:0", grouped("all", *exchange(0, 1)), grouped("pair", *exchange(1, 1)))
    assert rows[0] == ("all", "all-to-all", 200, 2, 0, None)
    assert sorted(kind for _, kind, *_ in rows[1:]) == ["receive", "receive", "send", "send"]


def test_no_size_is_claimed_for_the_kernels_among_which_nccl_split_a_group(scripted):
    assert operations(scripted, grouped("part:2", message("ncclAllReduce", 1), message("ncclAllReduce", 2))) == []


def test_a_graph_replays_what_was_captured_before_the_selection(scripted):
    captures = [message("ncclAllReduce", size_bytes, launches="capture:node") for size_bytes in (100, 200)]
    steps = ["nccl-init:11:2:1", *captures, "capture:node", "push:replays graph:node:3 graph:node:3 pop"]
    rows = operations(scripted, *steps, nvtx_range="replays")
    assert rows == [("node", "all-reduce", size_bytes, 2, 1, None) for size_bytes in (100, 200, 100, 200)]
