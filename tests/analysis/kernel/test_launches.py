"""The parts of a kernel's page that need no counters, on made-up traces."""

import pytest
from traces import event, launched, launches, trace_of, user_line

from cudaprof.analysis.code.groupings import CodeGrouping
from cudaprof.analysis.kernel import figures as f
from cudaprof.analysis.kernel.absence import NO_PERMISSION, WAITS, Asked
from cudaprof.analysis.kernel.page import kernel_page
from cudaprof.analysis.kernel.results import Part
from cudaprof.analysis.kernel.variants import choose, find_name
from cudaprof.errors import CudaprofError
from cudaprof.results import columns as c
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress


def page_of(trace, name, variant="", **asked):
    return kernel_page(choose(trace, NameStyle.FULL, name, variant, Progress()), Asked(**asked), Progress())


def in_a_row(name, durations_ns, *, from_ns=0, grid=1000, registers=32):
    sizes = {"grid_x": grid, "grid_y": 1, "grid_z": 1, "block_x": 256, "block_y": 1, "block_z": 1}
    needs = {"registers": registers, "static_shared_bytes": 0, "dynamic_shared_bytes": 0}
    kernels = []
    for duration_ns in durations_ns:
        kernels.append(event(name, from_ns, from_ns + duration_ns, **sizes, **needs))
        from_ns += duration_ns
    return kernels


def test_one_slow_launch_moves_the_mean_but_not_the_median_and_has_a_bin_of_its_own():
    trace = trace_of(kernels=[*in_a_row("a", [100] * 99 + [10_100]), *in_a_row("b", [60_000], from_ns=10**6)])
    page = page_of(trace, "a")
    expected = {c.CALLS: 100, c.MEAN: 200, c.MEDIAN: 100, f.P95: 100, c.MAX: 10_100, f.KERNEL_SHARE: 25}
    assert {column: page.figures[column] for column in expected} == expected
    assert [counts.calls for counts in page.histogram] == [99, *[0] * 30, 1]


def test_all_grids_are_shown_together_unless_one_is_asked_for():
    trace = trace_of(kernels=[*in_a_row("a", [10] * 3, grid=1), *in_a_row("a", [500], from_ns=100, grid=50)])
    whole = page_of(trace, "a")
    assert [(variant.key, variant.calls) for variant in whole.variants] == [("all", 4), ("1", 1), ("2", 3)]
    assert (whole.variant.key, whole.traits, whole.figures[c.GRID]) == ("all", {}, (50, 1, 1))
    small = page_of(trace, "a", "2")
    assert (small.figures[c.MAX], small.traits["grid_x"]) == (10, 1)
    assert page_of(trace, "a", small.traits).variant.key == "2"
    with pytest.raises(CudaprofError, match=r'no variant "3"\. It has: 1 to 2, all'):
        page_of(trace, "a", "3")


def test_an_autotuners_choice_is_shown_though_a_loser_took_longer():
    losing = in_a_row("tuned", [900] * 5, registers=128)
    page = page_of(trace_of(kernels=[*losing, *in_a_row("tuned", [100] * 5, from_ns=10**6)]), "tuned")
    assert (page.variant.key, page.figures[c.MEAN], page.figures[c.REGISTERS]) == ("2", 100, 32)


def test_occupancy_names_its_limit_and_the_smallest_change():
    page = page_of(trace_of(kernels=in_a_row("a", [100], registers=128)), "a")
    assert (page.figures[c.OCCUPANCY], page.figures[c.LIMITER]) == (25, "registers")
    assert page.occupancy_advice.startswith("At 80 registers, occupancy rises to 37.5%")


def test_callers_are_ranked_by_this_kernels_time_alone():
    often = [launched("a", at_ns, at_ns + 5, at_ns + 15, stack=[user_line(3)]) for at_ns in (0, 20)]
    once = launched("a", 40, 45, 125, stack=[user_line(7)])
    other = launched("b", 200, 205, 9000, stack=[user_line(3)])
    page = page_of(trace_of(**launches(*often, once, other)), "a")
    lines = page.callers_by(CodeGrouping.LINE)
    assert [(caller.line, caller.calls, caller.share_percent) for caller in lines] == [(7, 1, 80), (3, 2, 20)]


def test_a_whole_name_wins_over_a_longer_one_that_has_more_time():
    names = ["add_bias(float*)", "void add<int>(int*)"]
    assert [find_name(names, words) for words in ("", "add", "BIAS", "none")] == [names[0], names[1], names[0], None]


@pytest.mark.parametrize(
    ("name", "asked", "why"),
    [
        ("a", {"parts": frozenset()}, "Record with --counters full"),
        ("a", {"problems": {"no_counter_permission": ""}}, NO_PERMISSION),
        ("a", {"words": "gemm"}, '--counters-for "gemm" left it out'),
        ("a", {"skipped_launches": 2}, "--counters-skip 2 left out all"),
        ("myAllReduce", {"waiting_words": ("allreduce",)}, WAITS),
        ("smallreduce", {"waiting_words": ("allreduce",)}, "--counters-take 0"),
    ],
)
def test_a_kernel_without_counters_says_why(name, asked, why):
    page = page_of(trace_of(kernels=in_a_row(name, [100, 100])), name, **{"parts": frozenset(Part)} | asked)
    assert why in page.absent[Part.BOUND]
    assert c.SM not in page.figures


def test_launches_whose_times_were_lost_count_as_calls_but_not_in_the_mean():
    trace = trace_of(kernels=[event("a", 0, 10), event("a", None, None), event("lost", None, None)])
    assert [page_of(trace, "a").figures[column] for column in (c.CALLS, c.MEAN)] == [2, 10]
    assert page_of(trace, "lost").absent[Part.SPREAD] == "None of its launches has a time."
