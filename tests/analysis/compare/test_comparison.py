from dataclasses import replace

import pytest
from traces import event, launched, loop, records, trace_of

from cudaprof.analysis.compare.comparability import Side
from cudaprof.analysis.compare.criteria import Criteria, Metric
from cudaprof.analysis.compare.headline import headline
from cudaprof.analysis.compare.judging import compare
from cudaprof.analysis.compare.measurement import measure
from cudaprof.analysis.events.families import families
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Filter


def side(*runs, **facts):
    return Side("it", [measure(trace_of(**run), Filter(), NameStyle.FULL, None, Progress()) for run in runs], **facts)


def compared(base, new, **criteria):
    return compare(*(each if isinstance(each, Side) else side(each) for each in (base, new)), Criteria(**criteria))


def with_copies(tables, us, size=1 << 20):
    memory = {"source_memory": "pageable", "target_memory": "device", "bytes": size, "stream": 9}
    starts = [step["start_ns"] for step in tables["ranges"]]
    return tables | {"memcopies": [event("HtoD", at, at + 1000 * us, **memory) for at in starts]}


def test_a_slowdown_is_flagged_on_its_own_row_with_the_reason():
    def run(us, registers):
        return loop(50, big=2000, other=1000, small=(us, {"registers": registers}))

    comparison = compared(run(100, 32), run(105, 64))
    assert records(comparison.tables.kernels, "name", "verdict", "contribution_percent", "why")[0] == (
        *("small", "slower", None),
        "time per call 100 µs → 105 µs; registers 32 → 64",
    )
    assert (comparison.verdict, records(comparison.tables.kernels, "verdict").count(("slower",))) == ("same", 1)


@pytest.mark.parametrize(("new_us", "shares"), [(1011, [None, None]), (1210, [105, -5])])
def test_rows_have_shares_only_of_a_change_beyond_the_noise(new_us, shares):
    comparison = compared(loop(50, a=1000, b=1000), loop(50, a=new_us, b=990))
    assert [row["contribution_percent"] for row in comparison.tables.kernels.records()] == pytest.approx(shares)


def test_different_numbers_of_steps_are_compared_per_step():
    comparison = compared(loop(20, a=500, b=500), loop(40, a=500, b=500))
    assert (comparison.verdict, comparison.per_step, comparison.kernels.new_ns) == ("same", True, 10**6)
    assert comparison.warnings == ["The number of steps differs: 20 and 40, so times are per steady step."]


def test_a_library_kernel_that_took_over_is_one_row():
    comparison = compared(loop(sgemm_128x64=400, a=900), loop(sgemm_256x128=500, a=900))
    assert records(comparison.tables.kernels, "name", "replaces", "change_percent")[0] == (
        "sgemm_256x128",
        "sgemm_128x64",
        25,
    )
    assert records(comparison.tables.kernels, "why")[0][0].startswith("substitution: replaces sgemm_128x64 in 1 call")
    assert records(comparison.tables.families, "family", "contribution_percent")[0] == ("GEMM", 100)


def test_unmatched_kernels_say_which_side_has_them():
    comparison = compared(loop(a=900, gone=50), loop(a=900, come=20))
    assert records(comparison.tables.kernels, "name", "why")[:2] == [
        ("gone", "only in the base"),
        ("come", "only in the new session"),
    ]


def test_copies_count_with_the_kernels_when_their_bytes_changed_or_repeats_confirm_it():
    def run(*copy):
        return with_copies(loop(30, a=1000), *copy)

    assert compared(run(300), run(900), metric=Metric.KERNELS).verdict == "same"
    assert compared(run(300), run(900, 3 << 20), metric=Metric.KERNELS).verdict == "slower"
    assert compared(side(*[run(300)] * 3), side(*[run(900)] * 3), metric=Metric.KERNELS).verdict == "slower"


@pytest.mark.parametrize(("copy_us", "verdict"), [(450, "same"), (900, "slower")])
def test_without_a_clock_copies_count_once_no_load_on_the_host_explains_them(copy_us, verdict):
    def untimed(us):
        (run,) = side(with_copies(loop(30, a=1000), us)).runs
        return Side("it", [replace(run, has_elapsed_time=False)])

    comparison = compared(untimed(300), untimed(copy_us))
    assert (comparison.verdict, bool(comparison.gate_failure(3))) == (verdict, verdict == "slower")


def test_unrelated_programs_are_inconclusive_unless_command_or_ranges_agree():
    first, second = loop(marked="", a=100, b=100), loop(marked="", c=30, d=30)
    unrelated = compared(first, second)
    assert (unrelated.verdict, headline(unrelated)[:34]) == ("inconclusive", "These look like unrelated programs")
    assert set(records(unrelated.tables.kernels, "verdict")) == {("inconclusive",)}
    assert compared(side(first, subject="app"), side(second, subject="app")).verdict == "faster"


def test_a_run_that_was_cut_short_is_not_called_faster():
    base = loop(1, marked="", a=100, b=100, c=100)
    comparison = compared(base, side(loop(1, marked="", a=100, b=100), flaw="failed (exit code 1)"))
    assert (comparison.verdict, bool(comparison.gate_failure(3))) == ("inconclusive", True)


def cut_short(tables):
    return tables | {"kernels": tables["kernels"][:-1]}


def with_kernel_after(tables, us):
    end_ns = tables["ranges"][-1]["end_ns"]
    kernel, call = launched("late", end_ns + 10, end_ns + 20, end_ns + 1000 * us)
    return tables | {"kernels": [*tables["kernels"], kernel], "api_calls": [*tables["api_calls"], call]}


def with_slow_first_step(tables, us):
    first = tables["kernels"][0]
    return tables | {"kernels": [first | {"start_ns": first["start_ns"] - 1000 * us}, *tables["kernels"][1:]]}


def test_a_last_step_that_is_cut_off_neither_feigns_a_gain_nor_hides_a_loss():
    base = loop(20, a=200, b=800)
    assert compared(base, cut_short(base)).verdict == "same"
    assert compared(base, cut_short(loop(20, a=200, b=860))).verdict == "slower"


@pytest.mark.parametrize(
    ("base", "new", "reason"),
    [
        (loop(12, a=500, b=500), loop(2, marked="", a=550, b=550), "launches all its kernels more often"),
        (loop(2, a=1, b=2, c=3), loop(1, a=1, b=2, c=3), "a single step is all warm-up"),
        (loop(12, a=500, b=500), loop(8, marked="lap", c=500, d=500), "12 and 8 steps that are not alike"),
        (loop(12, a=1000), with_kernel_after(loop(11, a=1000), 6000), "outside the steps differ"),
        (loop(1, a=500), loop(12, a=500), "a single step is all warm-up"),
        (loop(12, a=1000), {"memcopies": [event("HtoD", 0, 10)]}, "it has no kernel"),
    ],
    ids=range(6),
)
def test_unequal_work_gets_no_verdict_and_fails_the_gate(base, new, reason):
    comparison = compared(side(base, subject="app"), side(new, subject="app"))
    assert (comparison.verdict, bool(comparison.gate_failure(3))) == ("inconclusive", True)
    assert reason in headline(comparison)


def test_a_loop_fused_into_one_kernel_is_faster():
    sides = loop(50, marked="", a=10, b=10), loop(1, marked="", fused=300)
    assert compared(*(side(tables, subject="app") for tables in sides)).verdict == "faster"


def test_a_change_after_the_steps_counts_and_is_named():
    comparison = compared(loop(40, a=1000), with_kernel_after(loop(40, a=1000), 6000))
    assert (comparison.verdict, "because late is new" in headline(comparison)) == ("slower", True)


@pytest.mark.parametrize("metric", Metric)
def test_a_slow_first_step_hides_no_loss(metric):
    assert compared(with_slow_first_step(loop(12, a=1000), 2000), loop(12, a=1060), metric=metric).verdict == "slower"


def test_a_row_of_several_kernels_is_a_group_with_members():
    comparison = compared(loop(sgemm_a=400, sgemm_b=300, a=900), loop(nvjet_x=200, a=900))
    (name, members), _ = records(comparison.tables.kernels, "name", "members")
    assert (name, members) == ("Group of 3 GEMM kernels, with nvjet_x", 3)
    assert records(comparison.tables.members, "name", "group", "base_ns", "new_ns") == [
        ("sgemm_a", name, 400_000, None),
        ("sgemm_b", name, 300_000, None),
        ("nvjet_x", name, None, 200_000),
    ]
    assert records(comparison.tables.kernel_tree(), "depth") == [(0,), (1,), (1,), (1,), (0,)]


def test_other_devices_drivers_and_collectors_are_warned_of():
    sides = (side(loop(a=100), devices=each, driver=each, collector=each) for each in "AB")
    assert [warning.partition(":")[0] for warning in compared(*sides).warnings] == [
        f"The {what} differ" for what in ("devices", "drivers", "collectors")
    ]


def test_the_step_cannot_be_judged_without_one():
    once = loop(1, marked="", a=100, b=100)
    assert headline(compared(once, once, metric=Metric.STEP)).startswith("The sessions have no common step.")


@pytest.mark.parametrize(("us", "failure"), [(900, ""), (1010, ""), (1029, "It may be more"), (1100, "It is more")])
def test_the_gate_passes_only_on_evidence(us, failure):
    said = compared(loop(50, a=1000), loop(50, a=us)).gate_failure(3)
    assert (said[: len(failure)], bool(said)) == (failure, bool(failure))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ampere_sgemm_128x64_nn", "GEMM"),
        ("fmha_cutlassF_f32_aligned_64x64_rf_sm80(PyTorchMemEffAttention::Params)", "attention"),
        ("ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)", "collective"),
        ("void at::native::reduce_kernel<512, 1>(at::native::ReduceOp<float>)", "reduction"),
        ("void at::native::vectorized_elementwise_kernel<4, convert<float>>(int)", "elementwise"),
        ("void deep_ep::internode::dispatch<4>(int4*)", "collective"),
        ("void vllm::cross_device_reduce_1stage<half, 2>(RankData*)", "collective"),
        ("void vllm::rms_norm_kernel<half>(half*)", "normalization"),
        ("diffuse(float*)", "other"),
    ],
)
def test_families(name, expected):
    assert families([name]) == [expected]
