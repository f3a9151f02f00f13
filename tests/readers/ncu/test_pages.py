"""Nsight Compute's launches, however its CSV was joined or sorted, and in its text."""

import random
import re
from datetime import datetime

import logs
import pytest
import support
from logs import written
from reading import stored
from support import problem_codes, rows_of

import cudaprof

HEADER = (
    '"ID","Process ID","Process Name","Kernel Name","Block Size","Grid Size","Device","CC","Section Name",'
    '"Metric Name","Metric Unit","Metric Value"\n'
)


def row(id, metric, unit, value):
    return f'"{id}","9","app","blend(float *)","(128, 1, 1)","(98, 1, 1)","0","9.0","S","{metric}","{unit}","{value}"\n'


def launches(*microseconds):
    rows = []
    for id, duration in enumerate(microseconds):
        rows += [row(id, "Duration", "us", f"{duration}.00"), row(id, "Hits", "%", f"{duration}.50")]
    return rows


def read(*lines):
    """Returns each launch's microseconds and its counter."""
    result = stored("".join(lines))
    hits = dict(result.rows("counters", "counter_set", "value"))
    return [
        (ns // 1000, hits[key])
        for ns, (key,) in zip(result.durations, result.rows("kernels", "counter_set"), strict=True)
    ]


THREE = [(30, 30.5), (10, 10.5), (20, 20.5)]


@pytest.mark.parametrize("between", [HEADER, "", f"1,2,3,4,5\nDone{HEADER}"], ids=["header", "none", "output"])
def test_appended_runs_keep_all_their_launches(between):
    assert read(HEADER, *launches(30), between, *launches(10, 20)) == THREE


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_rows_makes_no_difference(seed):
    rows = launches(30, 10, 20)
    assert read(HEADER, *random.Random(seed).sample(rows, len(rows))) == THREE


@pytest.mark.parametrize("order", [list, lambda rows: rows[::2] + rows[1::2]], ids=["as written", "by metric"])
def test_launches_without_their_ids_are_told_by_their_durations(order):
    assert read(*(line.partition(",")[2] for line in [HEADER, *order(launches(30, 10, 20))])) == THREE


@pytest.mark.parametrize("output", ["Done.", 'sum = 3, "ok" ', "42"])
def test_output_without_a_line_break_hides_neither_the_header_nor_a_row(output):
    rows = launches(30, 10, 20)
    assert read(output, HEADER, *rows[:2], output, *rows[2:]) == THREE


def test_launches_without_a_duration_keep_their_sizes():
    profile = cudaprof.open(written(HEADER + row(0, "Hits", "%", "1.25") + row(1, "Hits", "%", "1.25")))
    assert rows_of(profile.table("kernels"), "calls", "grid_x", "block_x", "Hits [%]") == [(2, 98, 128, 1.25)]
    assert (problem_codes(profile), profile.complete) == ({"no_times"}, True)


def test_its_own_error_is_passed_on():
    result = stored("".join(["==ERROR== LaunchFailed\n", HEADER, *launches(30)]))
    assert "failed_capture" in result.codes


@pytest.mark.parametrize("text", [logs.NCU_TEXT, re.sub(" +", " ", logs.NCU_TEXT)], ids=["aligned", "pasted"])
def test_its_default_text(text):
    result = stored(text)
    assert result.rows("kernels", "name", "grid_x", "block_x", "registers", "stream") == [
        ("blend(float *, int)", 1056, 256, 32, 7),
        ("clear(float *)", 4, 64, None, 7),
    ]
    assert result.durations == [125_500, 2_000_000]
    assert result.rows("counters", "counter", "unit", "value") == [
        ("Memory Throughput", "%", 88),
        ("Elapsed Cycles", "cycle", 10_518),
    ]


def test_text_that_is_cut_within_a_number_loses_that_launch():
    result = stored(logs.NCU_TEXT[: logs.NCU_TEXT.rindex(".00")])
    assert (result.durations, "cut_file" in result.codes) == ([125_500], True)


def test_the_text_of_old_versions_has_no_titles_but_a_date():
    result = stored("""\
[9] app@127.0.0.1
  blend(float*), 2021-Mar-01 12:00:00, Context 1, Stream 7
    Section: GPU Speed Of Light
    ---------------- --------------- ------------
    Duration                 usecond        12.50
    ---------------- --------------- ------------
""")
    assert result.durations == [12_500]
    assert result.manifest.captured_ns == datetime(2021, 3, 1, 12).timestamp() * 10**9


def test_counters_without_a_duration_have_no_total():
    page = written(HEADER + row(0, "Compute (SM) Throughput", "%", "71.20"))
    assert "0 ns" not in support.cudaprof("summary", page).stdout


@pytest.mark.parametrize("runs", [1, 2])
@pytest.mark.parametrize("column", ["ID", "Kernel Name", "Metric Name"])
def test_a_header_that_was_sorted_among_its_rows_loses_none(column, runs):
    lines = [HEADER]
    for id, kernel in enumerate(("Add", "blend", "Add")):
        lines += [
            row(id, name, unit, "5.00").replace("blend", kernel) for name, unit in (("Duration", "us"), ("SM", "%"))
        ]
    place = HEADER.split('","').index(column) if column != "ID" else 0
    page = written("".join(sorted(lines * runs, key=lambda line: line.split('","')[place])))
    summary = cudaprof.open(page).table("summary")
    assert rows_of(summary, "calls", "total_ns") == [(2 * runs, 10_000 * runs), (runs, 5000 * runs)]


@pytest.mark.parametrize(
    ("metric", "value", "percent", "limiter"),
    [
        ("launch__barrier_count", "8", 50, "barriers"),
        ("Block Limit Barriers", "4", 25, "barriers"),
        ("launch__occupancy_limit_barriers", "5", 31.25, "barriers"),
        ("Block Limit Barriers", "32", 100, "none"),
    ],
)
def test_stated_barriers_limit_the_occupancy(metric, value, percent, limiter):
    needs = ["Registers Per Thread", "Static Shared Memory Per Block", "Dynamic Shared Memory Per Block"]
    rows = [row(0, name, "", "16") for name in needs] + [row(0, metric, "", value), *launches(5)]
    kernels = cudaprof.open(written(HEADER + "".join(rows))).table("kernels")
    assert rows_of(kernels, "occupancy_percent", "limiter") == [(percent, limiter)]
