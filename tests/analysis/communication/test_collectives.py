import pytest
from jobs import Collective, Compute, Sleep, played
from traces import event, process, records, trace_of

from cudaprof.analysis.communication.table import collectives_table
from cudaprof.analysis.query.filtering import filtered
from cudaprof.reports.communication import Verdict
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Filter
from cudaprof.trace.writer import Device

PAIR = (0, 1)
FOUR = (0, 1, 2, 3)
# Rank 1 begins each all-reduce 401 µs after rank 0.
SECOND_IS_LATE = [Compute(500), Collective(PAIR)], [Compute(500), Sleep(400), Collective(PAIR)]


def rows(trace, *keys, each_call=False):
    return records(collectives_table(trace, NameStyle.FULL, Progress(), each_call), *keys)


def test_bandwidths_are_those_of_nccl_tests():
    kinds = ("all-reduce", "all-gather", "reduce-scatter", "all-to-all", "broadcast")
    program = [Collective(FOUR, kind, bytes=10**6, us=100) for kind in kinds]
    found = rows(played(*[program] * 4, steps=2), "kind", "algorithm_bytes_per_s", "bus_bytes_per_s")
    assert {kind: (algorithm / 1e9, bus / 1e9) for kind, algorithm, bus in found} == {
        "all-reduce": (10, 15),
        "all-gather": (40, 30),
        "reduce-scatter": (40, 30),
        "all-to-all": (40, 30),
        "broadcast": (10, 10),
    }


@pytest.mark.parametrize("hosts_ahead_us", [None, (0, 7000)], ids=["one clock", "two clocks"])
def test_waiting_is_told_from_transfer_and_names_the_rank(hosts_ahead_us):
    trace = played(*SECOND_IS_LATE, hosts_ahead_us=hosts_ahead_us)
    keys = "kind", "bytes", "members", "calls", "waiting_ns", "waited_for", "transfer_ns", "site"
    assert rows(trace, *keys) == [("all-reduce", 1 << 20, "0–1", 16, 8 * 401_000, "rank 1", 100_000, "train.py:30")]
    each = set(rows(trace, "rank", "waiting_ns", "waited_for", each_call=True))
    assert each == {(0, 401_000, "rank 1"), (1, 0, None)}


def test_a_receive_waits_for_its_send():
    trace = played([Compute(300), Collective(PAIR, "send", peer=1)], [Collective(PAIR, "receive", peer=0)])
    assert rows(trace, "kind", "waiting_ns", "waited_for") == [("receive", 8 * 301_000, "rank 0"), ("send", 0, None)]


def noted(kind, start_ns, end_ns, rank, **note):
    usual = {"kind": kind, "bytes": 1000, "communicator": 5, "communicator_size": 2, "communicator_rank": rank}
    return event("ncclDevKernel_Generic", start_ns, end_ns, **(usual | note))


def with_kernels(*operations, **fields):
    kernels = {(operation["start_ns"], operation.get("device")): operation for operation in operations}
    return process(kernels=list(kernels.values()), collectives=list(operations), **fields)


def test_a_send_that_was_only_buffered_shows_no_bandwidth():
    sender = with_kernels(noted("send", 0, 1000, 0, peer=1), rank=0)
    receiver = with_kernels(noted("receive", 90_000, 92_000, 1, peer=0), rank=1)
    found = rows(trace_of(sender, receiver), "kind", "waiting_ns", "bus_bytes_per_s")
    assert found == [("receive", 0, None), ("send", 0, None)]


def test_a_send_is_only_as_fast_as_its_receive():
    sender = with_kernels(noted("send", 5000, 5100, 0, peer=1), rank=0)
    receiver = with_kernels(noted("receive", 0, 7000, 1, peer=0), rank=1)
    found = rows(trace_of(sender, receiver), "kind", "waiting_ns", "bus_bytes_per_s")
    assert found == [("receive", 5000, 5e8), ("send", 0, 5e8)]


def test_the_operations_of_one_kernel_are_summed_and_it_waits_once():
    def grouped(rank, start_ns):
        exchange = [noted(kind, 50_000, 60_000, rank, peer=1 - rank) for kind in ("send", "receive")]
        mixed = [noted(kind, start_ns, 20_000, rank) for kind in ("all-reduce", "all-gather")]
        return with_kernels(*mixed, *exchange, rank=rank)

    found = rows(trace_of(grouped(0, 0), grouped(1, 10_000)), "kind", "operations", "bytes", "waiting_ns", "calls")
    assert found == [("mixed", 2, 2000, 10_000, 2), ("send/receive", 2, 1000, 0, 2)]


def test_the_gpus_of_one_process_are_ranks_of_their_own():
    calls = [noted("all-reduce", 4000 * device, 9000, None, device=device) for device in (0, 1)]
    trace = trace_of(with_kernels(*calls, rank=0, devices=[Device(number, number, f"{number}") for number in (0, 1)]))
    assert rows(trace, "members", "waiting_ns", "waited_for") == [("GPU 0–1", 4000, "device 1 of rank 0")]


@pytest.mark.parametrize(
    ("kept", "matched"),
    [
        (lambda rank, timed: timed[:-2] if rank == 0 else timed[3:], 6),
        (lambda rank, timed: timed if rank == 0 else timed[6:], 6),
        (lambda rank, timed: timed if rank == 0 else timed[:11] + timed[12:], 7),
    ],
    ids=["equally many but shifted", "begun later", "one lost"],
)
def test_recordings_that_hold_different_calls_are_matched_by_time(kept, matched):
    each = rows(played(*SECOND_IS_LATE, kept=kept), "rank", "waiting_ns", each_call=True)
    assert (each.count((0, 401_000)), each.count((1, 0))) == (matched, matched)
    assert {waiting_ns for _, waiting_ns in each} == {None, 0, 401_000}


def test_one_rank_alone_claims_no_waiting():
    trace = played(*SECOND_IS_LATE, kept=lambda rank, timed: timed if rank == 0 else [])
    assert rows(trace, "waiting_ns", "waited_for", "transfer_ns") == [(None, None, 501_000)]
    (note,) = Verdict.of(trace, Progress()).notes
    assert "their true bandwidth may be higher" in note


def test_missing_ranks_are_told():
    trace = played(*[[Collective(FOUR)]] * 4, kept=lambda rank, timed: timed if rank < 2 else [])
    assert Verdict.of(trace, Progress()).notes == [
        "Some ranks are missing from the calls, and any waiting for those counts as transfer."
    ]


def test_calls_that_the_late_rank_did_not_record_are_told_and_do_not_lower_the_bandwidth():
    programs = [[Collective(FOUR)]] * 3 + [[Sleep(400), Collective(FOUR)]]
    trace = played(*programs, kept=lambda rank, timed: timed[-4:] if rank == 3 else timed)
    verdict = Verdict.of(trace, Progress())
    assert (rows(trace, "transfer_ns"), verdict.totals.partly_recorded_calls) == ([(100_000,)], 3 * 6)
    assert "or more was waiting" in verdict.text


def test_a_broadcast_that_was_only_buffered_counts_as_matched():
    starts_ns = (0, 0, 0, 90_000)
    ranks = [
        with_kernels(noted("broadcast", start_ns, start_ns + 1000, rank, communicator_size=4), rank=rank)
        for rank, start_ns in enumerate(starts_ns)
    ]
    assert Verdict.of(trace_of(*ranks), Progress()).notes == []


def test_a_filter_picks_calls_but_does_not_change_their_waiting():
    trace = filtered(played(*SECOND_IS_LATE), Filter(device=0), Progress())
    assert rows(trace, "calls", "waiting_ns", "waited_for") == [(8, 8 * 401_000, "rank 1")]
    assert Verdict.of(trace, Progress()).late.party.member.rank == 1


def test_communicators_that_the_source_does_not_name_are_inferred_and_marked():
    others = [[Compute(777), Collective((2, 3))]] * 2
    trace = played(*SECOND_IS_LATE, *others, has_notes=False)
    assert rows(trace, "kind", "bytes", "members", "waiting_ns") == [
        ("all-reduce", None, "0–1 (inferred)", 8 * 401_000),
        ("all-reduce", None, "2–3 (inferred)", 0),
    ]


def test_a_call_of_another_communicator_on_the_same_stream_is_not_inferred_to_belong():
    def program(rank):
        return [*[Collective(PAIR)] * 20, Collective((rank, rank + 2), us=100 + 900 * rank)]

    trace = played(program(0), program(1), program(0)[-1:], program(1)[-1:], steps=1, has_notes=False)
    assert {waiting_ns for (waiting_ns,) in rows(trace, "waiting_ns", each_call=True)} == {0, None}


def test_a_run_without_nccl_has_no_rows():
    trace = played([Compute(10)], [Compute(10)])
    assert rows(trace, "kind") == rows(trace, "kind", each_call=True) == []
    assert Verdict.of(trace, Progress()).notes == []
