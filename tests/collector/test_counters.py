"""The counter pass, on the double, whose every metric is the launch's duration in microseconds."""

from dataclasses import replace
from pathlib import Path

import pytest
from support import calls_by_name, cudaprof_json, problem_codes, query, rows_of
from support import cudaprof as run

import cudaprof
from cudaprof.collector.passes import COUNTERS
from cudaprof.errors import CudaprofError
from cudaprof.project.copying import copy_project
from cudaprof.project.deleting import delete_project
from cudaprof.project.file import ProjectFile
from cudaprof.system.progress import Progress


def record(scripted, steps, **options):
    return cudaprof.record([scripted, "init", *steps.split(), "sync"], **{"counters": "basic"} | options)


def counted(profile):
    sql = (
        "SELECT name, value FROM counted JOIN counters USING (counter_set) WHERE counter LIKE 'sm__thr%' ORDER BY 1, 2"
    )
    return rows_of(profile.sql(sql), "name", "value")


def test_a_few_launches_of_each_kernel_are_counted_in_a_pass_that_adds_no_times(scripted):
    profile = record(scripted, "say:hello launch:a:1:70 launch:a:2:85 launch:a:4:10 launch:b:1:20", repeats=2)
    assert (profile.warnings, profile.runs, profile.output) == ([], 2, "hello\n")
    assert counted(profile) == [("a", 70), ("a", 85), ("a", 85), ("b", 20)]
    second = cudaprof.open("cudaprof.cpj", run=2)
    assert rows_of(second.table("kernels"), "name", "calls", "total_ns", "sm_percent", "bound") == [
        ("a", 7, 280_000, 80, "memory"),
        ("b", 1, 20_000, 20, "latency"),
    ]
    assert [name for name in second.table("kernels").column_names if "__" in name] == []
    assert "sm_percent" not in second.table("calls").column_names


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"counters_for": "SCALE float"}, [1, 2, 3]),
        ({"counters_skip": 1, "counters_take": 1}, [2]),
        ({"counters_take": 0, "counters_for": "scale"}, [1, 2, 3, 4]),
        ({"nvtx_range": "inner"}, [3]),
        ({"profiler_api": True}, [4]),
    ],
)
def test_launches_can_be_chosen(scripted, options, expected):
    steps = "launch:{0}:1:1 launch:{0}:1:2 push:inner launch:{0}:1:3 pop profiler:1 launch:{0}:1:4 profiler:0 launch:b"
    assert [value for _, value in counted(record(scripted, steps.format("_Z5scaleIfEvv"), **options))] == expected


def test_collectives_captures_and_graphs_are_left_out_and_named(scripted):
    profile = record(scripted, "launch:ncclDevKernel_AllGather capture:node graph:node:2 launch:small_gather")
    assert (counted(profile), profile.complete) == ([("small_gather", 1)], True)
    assert counted(record(scripted, "launch:block_all_reduce", counters_for="all_reduce")) == [("block_all_reduce", 1)]
    assert problem_codes(profile) == {"waiting_uncounted", "graphs_uncounted"}
    assert "ncclDevKernel_AllGather" in profile.warnings[0]


def test_a_named_metric_is_a_column_and_an_unknown_one_a_warning(scripted):
    profile = record(scripted, "launch:a:1:5", counters=["full", "dram__bytes_read.sum,no__such.sum,dram__bytes.wrong"])
    kernels = profile.table("kernels")
    assert [name for name in kernels.column_names if "__" in name] == ["dram__bytes_read.sum [byte]"]
    assert counted(profile) == [("a", 5)]
    assert profile.warnings == [
        "This GPU has no metric no__such.sum, dram__bytes.wrong. `ncu --query-metrics` lists them.",
        "The samples of a have no SASS and no lines. CUPTI did not hand over its code.",  # The double has loaded none.
    ]


def test_each_process_keeps_its_own_counters(scripted):
    script = f"{scripted} init launch:a:1:10 sync; {scripted} init launch:b:1:30 sync"
    assert counted(cudaprof.record(["sh", "-c", script], counters="basic")) == [("a", 10), ("b", 30)]


def test_without_permission_the_trace_is_kept_and_the_remedy_is_given(scripted):
    done = run(
        "record", "--counters", "basic", "-e", "DOUBLE_NO_PERMISSION=1", "--", scripted, "init", "launch:a:2", "sync"
    )
    assert (done.returncode, done.stderr.count("warning")) == (0, 1)
    assert "NVreg_RestrictProfilingToAdminUsers=0" in done.stderr
    profile = cudaprof.open("cudaprof.cpj")
    assert (calls_by_name(profile), profile.complete) == ({"a": 2}, True)


def test_a_crash_in_the_counter_pass_keeps_the_status_the_trace_and_the_counters_so_far(scripted):
    profile = record(scripted, "launch:a once:marker launch:b")
    assert (profile.exit_status, profile.complete, counted(profile)) == (0, True, [("a", 1)])
    assert problem_codes(profile) == {"counter_pass_ended"}
    assert problem_codes(record(scripted, "launch:a", counters_for="typo")) == {"nothing_counted"}


def test_a_kernels_page_says_that_a_pass_ended_early_or_never_began(scripted):
    profile = record(scripted, "launch:a once:marker launch:b", counters="full")
    absent = profile.kernel("b").absent
    assert absent["bound"].startswith("The counter pass ended before this kernel")
    assert absent["stalls"].startswith("The stall pass ended before this kernel")
    session = profile._opened.session
    cut_short = replace(session, extra_passes=tuple(session.outcomes_of(COUNTERS.run)))
    assert "no_stall_pass" in {problem.code for problem in cut_short.problems()}


def test_the_output_appears_once_and_an_input_file_is_read_again(scripted):
    Path("names").write_text("first second")
    with Path("names").open() as names:
        done = run(
            "record", "--counters", "basic", "--", scripted, "init", "say:hi", "launch-input", "sync", stdin=names
        )
    assert (done.stdout, counted(cudaprof.open("cudaprof.cpj"))) == ("hi\n", [("first", 1), ("second", 1)])
    assert "Counters" in done.stderr


def test_counters_and_their_settings_are_copied_and_deleted_with_the_project(scripted):
    settings = record(scripted, "launch:a:3", counters_for="a", counters_skip=1)._opened.session.settings
    copy_project(original := ProjectFile.named("cudaprof"), ProjectFile.named("copy"), Progress())
    assert delete_project(original) is None
    copy = cudaprof.open("copy.cpj")
    assert (copy._opened.session.settings.counting, query(copy, "SELECT count(*) FROM counted")) == (
        settings.counting,
        [(2,)],
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"counters": "ful"}, "The sets are: basic, memory, full"),
        ({"counters": "dram__bytes"}, "needs a suffix"),
        ({"counters": ""}, "Name the counters"),
        ({"counters_for": "a"}, "Add --counters"),
        ({"counters": "basic", "counters_take": -1}, "must be from 0"),
    ],
)
def test_bad_counters_are_refused_before_the_program_runs(options, cause):
    with pytest.raises(CudaprofError, match=cause):
        cudaprof.record(["true"], **options)
    assert list(Path().iterdir()) == []


def test_one_rank_cannot_run_its_program_again(monkeypatch):
    for name in ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"):
        monkeypatch.setenv(name, "1")
    with pytest.raises(CudaprofError, match="before the launcher"):
        cudaprof.record(["true"], counters="basic")


VARIANTS = "variant:24:0 launch:k:4:10 variant:64:0 launch:k:4:20 variant:64:512 launch:k:4:30 variant:8:0 launch:tiny"


def sm_by_variant(profile):
    return sorted(rows_of(profile.table("kernels"), "name", "registers", "static_shared_bytes", "sm_percent"))


def test_variants_of_one_kernel_each_get_their_own_counters(scripted):
    assert sm_by_variant(record(scripted, VARIANTS)) == [
        ("k", 24, 0, 10),
        ("k", 64, 0, 20),
        ("k", 64, 512, 30),
        ("tiny", 16, 0, 1),
    ]


def test_an_autotuner_s_last_variant_is_counted(scripted):
    steps = " ".join(f"variant:{registers}:0 launch:k:1:{registers}" for registers in range(20, 40))
    assert sm_by_variant(record(scripted, steps)) == [("k", registers, 0, registers) for registers in range(20, 40)]


def test_counters_of_an_unknown_variant_are_shown_only_if_there_is_but_one(scripted, monkeypatch):
    monkeypatch.setenv("DOUBLE_NO_ATTRIBUTES", "1")
    profile = record(scripted, f"push:first {VARIANTS.replace('variant:64:0', 'pop variant:64:0')}")
    assert [sm_percent for *_, sm_percent in sm_by_variant(profile)] == [None, None, None, 1]
    (row,) = cudaprof_json("table", "cudaprof.cpj", "kernels", "--range", "first")["rows"]
    assert (row["registers"], row.get("sm_percent")) == (24, None)


def test_a_kernel_that_is_given_more_registers_for_its_asserts_keeps_its_counters(scripted, monkeypatch):
    monkeypatch.setenv("DOUBLE_LEAST_REGISTERS", "32")
    profile = record(scripted, "variant:24:0 launch:k:1:10 variant:64:0 launch:k:1:20")
    assert sm_by_variant(profile) == [("k", 32, 0, 10), ("k", 64, 0, 20)]


def test_a_variant_that_only_the_counter_pass_saw_lends_its_counters_to_no_other(scripted):
    steps = "variant:24:0 launch:k:1:10 variant:32:0 launch:k:1:20"
    assert sm_by_variant(record(scripted, steps, skip=1)) == [("k", 32, 0, 20)]


def test_templates_that_share_a_short_name_do_not_share_counters(scripted):
    profile = record(scripted, "variant:24:0 launch:_Z3addIfEvv:1:10 variant:64:0 launch:_Z3addIdEvv:1:20")
    assert sorted(rows_of(profile.table("kernels", names="base"), "registers", "sm_percent")) == [(24, 10), (64, 20)]
