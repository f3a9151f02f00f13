"""Lines, findings and changes from an H200's samples."""

import csv
import io

import pytest
from support import cudaprof as run
from support import cudaprof_json, rows_of

import cudaprof


def lines_of(path, kernel):
    rows = cudaprof.open(path).stalls().to_pylist()
    return {row["line"]: row for row in rows if f"{kernel}(" in row["kernel"]}


def findings_of(path):
    return cudaprof_json("findings", path)["findings"]


# The three hottest lines on Nsight Compute's source page, from another run on the same GPU.
@pytest.mark.parametrize(
    ("program", "kernel", "percents"),
    [
        ("kernels", "strided", {10: 93.1, 11: 6.0, 9: 0.7}),
        ("kernels", "burn", {14: 48.8, 12: 30.1, 13: 20.5}),
        ("kernels", "add<float>", {6: 91.6, 5: 4.4, 7: 3.5}),
        ("stalls", "strided", {7: 92.2, 8: 6.5, 5: 0.6}),
        ("stalls", "conflicts", {17: 83.2, 18: 10.0, 13: 3.8}),
        ("stalls", "unbalanced", {28: 86.1, 26: 12.3, 29: 0.9}),
        ("stalls", "calling", {32: 99.7, 35: 0.2, 33: 0.1}),
        ("stalls", "in_graph", {40: 97.9, 41: 0.8, 39: 0.7}),
    ],
)
def test_the_waiting_shares_are_those_of_nsight_compute(sampled, program, kernel, percents):
    lines = lines_of(sampled(program), kernel)
    assert {line: lines[line]["waiting_percent"] for line in percents} == pytest.approx(percents, abs=5)
    assert sum(row["share_percent"] for row in lines.values()) == pytest.approx(100)


@pytest.mark.parametrize(
    ("kernel", "reason"),
    [
        ("strided", "long_scoreboard"),
        ("conflicts", "mio_throttle"),
        ("unbalanced", "barrier"),
        ("calling", "mio_throttle"),
        ("in_graph", "long_scoreboard"),
    ],
)
def test_a_wait_is_charged_to_the_line_that_causes_it(sampled, kernel, reason):
    hottest = next(iter(lines_of(sampled("stalls"), kernel).values()))
    assert hottest["text"].endswith(f"// {kernel}")
    assert (hottest["file"], hottest["reason"]) == ("/src/app/stalls.cu", reason)
    assert hottest["share_percent"] > 80


def test_counts_are_by_line_and_absent_in_a_graph(sampled):
    path = sampled("stalls")
    # Each of 2**24 threads takes a sector where an eighth would do, and 31 of 32 wavefronts are repeats.
    assert lines_of(path, "strided")[6]["wasted_sectors"] == 2**24 * 7 // 8
    assert lines_of(path, "strided")[7]["wasted_sectors"] == 0
    assert lines_of(path, "conflicts")[17]["bank_conflicts"] == 2048 * 8 * 256 * 31
    assert lines_of(path, "in_graph")[39]["wasted_sectors"] is None


def test_an_autotuners_losers_are_left_out_or_listed_apart(sampled):
    document = cudaprof_json("stalls", sampled("slow"))
    assert [kernel["variant"] for kernel in document["kernels"]] == ["256 threads, 24 registers"]
    assert "FAULT" in document["lines"][0]["text"]
    assert {line["file"] for line in document["lines"]} == {"/src/app/autotuned.py"}

    document = cudaprof_json("stalls", sampled("slow"), "--start-up")
    assert [(kernel["registers"], kernel["calls"]) for kernel in document["kernels"]] == [(24, 420), (30, 320)]
    samples = [line["samples"] for line in document["lines"]]
    assert samples == sorted(samples, reverse=True)


def test_tritons_library_is_charged_to_the_line_that_calls_it(sampled):
    sql = "SELECT DISTINCT line, is_inferred FROM sass WHERE inlined_file LIKE '%/triton/language/standard.py'"
    assert rows_of(cudaprof.open(sampled("slow")).sql(sql), "line", "is_inferred") == [(11, True)]


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        ("slow", [("uncoalesced", 10)]),
        ("fixed", []),
        ("kernels", [("uncoalesced", 10), ("arithmetic", 14)]),
        ("stalls", [("bank_conflicts", 17), ("arithmetic", 32), ("uncoalesced", 6), ("barrier", 27)]),
    ],
)
def test_findings_name_the_faulty_lines_and_no_others(sampled, program, expected):
    assert [(finding["code"], finding["line"]) for finding in findings_of(sampled(program))] == expected


def test_without_line_information_the_instructions_are_shown_and_the_flag_is_named(sampled):
    done = run("stalls", sampled("bare"), "--name", "strided")
    assert "LDG.E" in done.stdout.splitlines()[2]
    assert "-lineinfo" in done.stderr
    first = findings_of(sampled("bare"))[0]
    assert (first["code"], first["line"]) == ("uncoalesced", None)
    assert "-lineinfo" in first["remedy"]


def test_the_sass_says_which_load_an_instruction_waits_for(sampled):
    arguments = ("stalls", sampled("stalls"), "--sass", "--name", "strided")
    assert "0130     FADD R7, R4, R4  // waits for 0110" in run(*arguments).stdout
    rows = list(csv.DictReader(io.StringIO(run(*arguments, "--format", "csv").stdout)))
    assert [row["address"] for row in rows if float(row["share_percent"]) > 50] == [str(0x110)]
    assert len(cudaprof.open(sampled("stalls")).sass()) > len(rows)


def test_a_filter_that_keeps_no_kernel_says_so(sampled):
    done = run("stalls", sampled("stalls"), "--name", "absent")
    assert (done.returncode, done.stdout) == (0, "")
    assert "No sampled kernel has" in done.stderr


def test_a_comparison_shows_the_line_that_became_quicker_and_the_changed_code(sampled):
    (change,) = cudaprof_json("compare", sampled("slow"), sampled("fixed"), "--stalls")["stalls"]
    assert (change["base_registers"], change["new_registers"]) == (24, 40)
    assert (change["base_ns"], change["new_ns"]) == pytest.approx((402_000, 185_000), rel=0.02)
    line = change["lines"][0]
    assert (line["base_line"], line["new_line"]) == (10, 10)
    assert line["new_ns"] < line["base_ns"] / 3
    assert any(row.startswith("+LDG.E.128") for row in change["sass_diff"])
    assert "24 → 40 registers" in run("compare", sampled("slow"), sampled("fixed"), "--stalls").stdout

    profile = cudaprof.open(sampled("slow"))
    assert [change["sass_diff"] for change in profile.stall_changes(profile)] == [[]]


def test_a_pack_says_that_it_holds_code_and_source(sampled):
    told = run("pack", sampled("stalls"), "-o", "stalls.cpz").stderr
    assert "cubins and SASS" in told
    assert "source lines" in told
    assert cudaprof.open("stalls.cpz").stalls().equals(cudaprof.open(sampled("stalls")).stalls())


def test_a_busy_loop_is_charged_with_the_warps_that_wait_for_their_turn_before_it(sampled):
    lines = lines_of(sampled("kernels"), "burn")
    assert (lines[14]["share_percent"] > 95, lines[14]["reason"]) == (True, "wait")
    assert (lines[12]["share_percent"] < 1, lines[12]["waiting_percent"] > 20) == (True, True)
