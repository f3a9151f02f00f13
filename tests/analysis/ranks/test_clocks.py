"""A clock moves only on collectives that are known to be shared, and one that cannot be aligned adds no idle time."""

import json
import re
from pathlib import Path

import pytest
from support import cudaprof, cudaprof_json, problem_codes, query, show

import cudaprof as api

MS = 10**6


def write_job(hosts, groups=(), starts_ms=(), first_steps=()):
    """PyTorch traces of 20 steps of 100 ms: 39 ms of gemm, then an all-reduce in each of the rank's `groups`.

    A rank's times are later by its `starts_ms`, and its trace begins at its step in `first_steps`.
    """
    Path("job").mkdir()
    for rank, host in enumerate(hosts):
        events = []
        first_step = dict(first_steps).get(rank, 0)
        for step in range(first_step, first_step + 20):
            start_us = 1000 * (1000 + 100 * step + dict(starts_ms).get(rank, 0))
            events.append(kernel("gemm", start_us, 39_000, rank))
            for number, group in enumerate(groups):
                if rank in group:
                    names = {"Process Group Name": str(number), "Process Group Ranks": str(group)}
                    duration_us = 900 + 7 * step**2 % 41 + (step + rank) % 2
                    events.append(
                        kernel("ncclDevKernel_AllReduce", start_us + 39_000 + 1000 * number, duration_us, rank, names)
                    )
        trace = {"distributedInfo": {"rank": rank}, "traceEvents": events}
        if host:
            trace["host_name"] = host
        Path(f"job/rank{rank}.json").write_text(json.dumps(trace))
    return "job"


def kernel(name, start_us, duration_us, device, further=()):
    arguments = {"device": device, "stream": 7, **dict(further)}
    return {"ph": "X", "cat": "kernel", "name": name, "ts": start_us, "dur": duration_us, "args": arguments}


def first_starts_ms(source):
    starts = query(api.open(source), "SELECT min(start_ns) FROM kernels GROUP BY process ORDER BY process")
    return [round(start_ns / MS) for (start_ns,) in starts]


def test_stages_of_a_pipeline_keep_their_clocks():
    assert first_starts_ms(write_job("aabb", [[0, 1], [2, 3]], {2: 40, 3: 40})) == [0, 0, 40, 40]


def test_collectives_that_name_no_group_move_nothing():
    for path in Path(write_job("ab", [[0, 1]], {1: 40})).iterdir():
        path.write_text(path.read_text().replace("Process Group", "Other"))
    assert first_starts_ms("job") == [0, 40]


def test_no_clock_moves_within_a_host():
    assert first_starts_ms(write_job("aa", [[0, 1]], {1: 40})) == [0, 40]


def test_a_host_is_aligned_through_another_and_each_stage_within_itself():
    job = write_job("abcde", [[0, 1], [1, 2], [3, 4]], {1: 7, 2: 300, 3: 40, 4: 55})
    assert first_starts_ms(job) == [0, 0, 0, 40, 40]
    ranks = cudaprof_json("ranks", job)
    assert (ranks["clocks"], ranks["unaligned_clocks"]) == (5, 2)


def test_traces_that_begin_at_different_steps_keep_their_right_clocks():
    assert first_starts_ms(write_job("ab", [[0, 1]], first_steps={1: 2})) == [0, 200]
    assert cudaprof_json("ranks", "job")["unaligned_clocks"] == 0


@pytest.mark.parametrize("first_lost", [0, 2], ids=["equally many", "fewer"])
def test_traces_that_begin_at_different_steps_are_aligned_by_the_calls_that_both_hold(first_lost):
    job = write_job("ab", [[0, 1]], {1: 7}, first_steps={1: 2})
    path = Path(job, "rank1.json")
    trace = json.loads(path.read_text())
    path.write_text(json.dumps(trace | {"traceEvents": trace["traceEvents"][2 * first_lost :]}))
    assert first_starts_ms(job) == [0, 200 + 100 * first_lost]


@pytest.mark.parametrize(
    ("hosts", "wanted"), [("aabb", ()), ([None] * 4, ()), ("aabb", ("--name", "gemm")), ("aabb", ("--span", "0..9s"))]
)
def test_unaligned_clocks_add_no_idle_time(hosts, wanted):
    job = write_job(hosts, starts_ms={2: 3000, 3: 3000})
    summary = cudaprof_json("summary", job, *wanted)
    assert [device["idle_ns"] for device in summary["devices"]] == [1159 * MS] * 4
    assert [row["idle_ns"] for row in cudaprof_json("ranks", job)["ranks"]] == [1159 * MS] * 4
    assert "clocks are not aligned" in summary["warnings"][0]


def test_the_window_warns_of_unaligned_clocks(qtbot, open_window):
    window = open_window(write_job("ab", starts_ms={1: 3000}))
    show(qtbot, window, "ranks-plot")
    assert "clocks are not aligned" in window.view.warnings.texts[0]
    assert window.view.header.badge.text() == "1 warning"


def test_aligned_clocks_give_no_warning():
    assert problem_codes(api.open(write_job("ab", [[0, 1]], {1: 3000}))) == set()


def test_a_shift_that_was_stored_without_communicators_is_not_applied():
    cudaprof("import", write_job("ab", starts_ms={1: 40}), "-p", "old.cpj")
    project = Path("old.cpj")
    shifted, count = re.subn(r'(<process [^>]*rank="1")', rf'\1 shift-ns="{-40 * MS}"', project.read_text())
    project.write_text(shifted)
    assert (count, first_starts_ms("old.cpj"), project.read_text()) == (1, [0, 40], shifted)


def test_workers_with_one_number_are_listed_apart_and_the_slow_one_is_named():
    for path in Path(write_job("aaaa")).iterdir():
        trace = json.loads(path.read_text())
        worker = trace["distributedInfo"]["rank"]
        trace["distributedInfo"]["rank"] = worker // 2
        for event in trace["traceEvents"]:
            event["dur"] += 10_000 if worker == 3 else 0
        call = {"ph": "X", "cat": "cuda_runtime", "name": "cudaFree", "pid": 100 + worker, "tid": 1, "ts": 1, "dur": 1}
        trace["traceEvents"].append(call)
        path.write_text(json.dumps(trace))
    ranks = cudaprof_json("ranks", "job")
    assert [row["compute_ns"] // MS for row in ranks["ranks"]] == [780, 780, 780, 980]
    assert "The straggler is process 103 of rank 1" in cudaprof("ranks", "job").stdout
