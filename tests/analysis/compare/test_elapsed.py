"""The default verdict follows the clock."""

import random
from functools import partial

import pytest
from running import ARGMAX, ZERO_INTEGERS, Program, repeated

from cudaprof.analysis.compare.comparability import Side
from cudaprof.analysis.compare.criteria import Criteria, Metric
from cudaprof.analysis.compare.headline import headline
from cudaprof.analysis.compare.judging import compare
from cudaprof.analysis.compare.measurement import measure
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Filter


def side(*programs, **facts):
    runs = [measure(program.trace(), Filter(), NameStyle.FULL, None, Progress()) for program in programs]
    return Side("it", runs, subject="app", **facts)


def compared(base, new, **criteria):
    return compare(side(base), side(new), Criteria(**criteria))


def step(program, number, kernel_us=1000, host_us=0, streams=1, stall_us=0, size=1):
    program.host(host_us + (stall_us if number % 10 == 9 else 0))
    for part in range(4):
        program.launch("work(float*)", size * kernel_us / 4, stream=part % streams, blocks=round(1000 * size))
    program.wait()
    program.launch("finish(float*)", 10)
    program.wait()


def loop(count=40, **options):
    return repeated(partial(step, **options), count)


@pytest.mark.parametrize(
    ("change", "verdict", "sentence"),
    [
        ({}, "same", "A step of 1.02 ms is the same (+0.0%), though up to 0.3% outside the kernels could have gone"),
        ({"host_us": 1000}, "slower", "2.0x slower (1.02 ms → 2.02 ms), because the GPU idles 1.00 ms longer while"),
        ({"host_us": 60}, "slower", "5.9% slower"),
        ({"stall_us": 1500}, "slower", "longer in stalls that only some steps have."),
        ({"streams": 4}, "faster", "3.6x faster (1.02 ms → 282 µs), because its kernels overlap more."),
        ({"kernel_us": 1050}, "slower", "4.9% slower (1.02 ms → 1.07 ms), because work(float*) takes 50.0 µs longer."),
    ],
)
def test_whatever_moves_the_clock_decides_and_is_named(change, verdict, sentence):
    comparison = compared(loop(), loop(**change))
    assert (comparison.verdict, bool(comparison.gate_failure(3))) == (verdict, verdict == "slower")
    assert sentence in headline(comparison)


@pytest.mark.parametrize("metric", [Metric.ELAPSED, Metric.STEP])
def test_a_host_that_is_slower_at_everything_gives_no_verdict_but_more_work_for_it_does(metric):
    def on_host(slowness, host_us):
        return repeated(partial(step, host_us=slowness * host_us), 40, launch_us=5 * slowness)

    usual = on_host(1, 3000)
    assert compared(usual, on_host(1.5, 3000), metric=metric).verdict == "inconclusive"
    assert "launch calls take 50% longer" in headline(compared(usual, on_host(1.5, 3000), metric=metric))
    assert compared(on_host(1.5, 3000), usual, metric=metric).verdict == "inconclusive"
    assert compared(usual, on_host(1, 4500), metric=metric).verdict == "slower"
    assert compared(usual, on_host(1.5, 6000), metric=metric).verdict == "slower"


def test_a_shorter_run_is_not_faster_for_having_missed_its_last_checkpoint():
    def saving(count, save_us=10_000):
        return repeated(lambda program, number: step(program, number - 1, stall_us=save_us * (number > 0)), count)

    assert compared(saving(100), saving(30)).verdict == "inconclusive"
    assert compared(saving(30), saving(100)).verdict == "inconclusive"
    assert compared(saving(30), saving(100, save_us=30_000)).verdict == "slower"


def test_smaller_steps_are_not_faster_if_it_takes_many_more_of_them():
    def train(program, number, size):
        program.forward(size=size)
        program.backward(size=size)
        program.update()

    comparison = compared(repeated(partial(train, size=1), 30), repeated(partial(train, size=0.75), 60))
    assert (comparison.verdict, "60 instead of 30" in headline(comparison)) == ("inconclusive", True)


def test_the_other_metrics_stay():
    base, new = loop(), loop(stall_us=10_000)
    assert [compared(base, new, metric=metric).verdict for metric in Metric] == ["slower", "same", "same"]


def test_two_checkpoints_are_enough_to_count():
    assert compared(loop(25), loop(25, stall_us=10_000)).verdict == "slower"


def test_the_kernels_decide_by_their_share_while_the_rest_stays_within_its_noise():
    comparison = compared(loop(host_us=300), loop(host_us=290, kernel_us=1050))
    assert (comparison.verdict, comparison.kernels_decide) == ("slower", True)
    assert comparison.judged.percent == pytest.approx(100 * 50 / 1320, abs=0.01)


def test_the_kernels_never_decide_against_the_clock():
    for host_us in (1150, 1080):
        assert compared(loop(host_us=1000), loop(host_us=host_us, kernel_us=900)).verdict == "inconclusive"


def test_same_is_not_said_where_the_host_s_noise_could_hide_ten_percent():
    comparison = compared(loop(host_us=3000), loop(host_us=3000))
    assert (comparison.verdict, comparison.unseen_percent > 10) == ("inconclusive", True)
    assert "compare --commands" in comparison.gate_failure(3)


def test_the_gate_does_not_pass_what_the_clock_measured_above_its_limit():
    comparison = compared(loop(host_us=230), loop(host_us=275))
    assert (comparison.verdict, comparison.elapsed.measured.percent > 3) == ("same", True)
    assert comparison.gate_failure(3)


def test_compilation_and_autotuning_are_left_out_and_reported():
    cold = Program()
    for registers in (32, 48, 64):
        cold.host(2_000_000)
        for _ in range(50):
            cold.launch(ZERO_INTEGERS)
            cold.launch("candidate", 900, registers=registers)
    for number in range(40):
        step(cold, number, host_us=3_000_000 if number == 1 else 0)
    comparison = compared(loop(), cold)
    assert (comparison.verdict, comparison.new.runs[0].warm_up_ns > 7 * 10**9) == ("same", True)


def test_steps_of_different_sizes_are_no_noise_if_both_runs_have_them():
    def varied(factor):
        return repeated(
            lambda program, number: step(program, number, factor * random.Random(number).uniform(200, 3000))
        )

    assert [compared(varied(1), varied(factor)).verdict for factor in (1, 1.05)] == ["same", "slower"]


def test_half_as_many_steps_of_twice_the_size_are_the_same_work():
    comparison = compared(loop(40), loop(20, size=2, kernel_us=800))
    assert (comparison.verdict, comparison.per_step, round(comparison.judged.percent)) == ("faster", False, -21)


def test_a_larger_batch_shows_in_its_uploads_where_the_kernels_hardly_grow():
    def training(batch, count):
        def one(program, number):
            program.upload(size=batch << 12)
            program.forward()
            program.update()

        return repeated(one, count)

    comparison = compared(training(64, 96), training(256, 24))
    assert (comparison.verdict, round(comparison.judged.percent)) == ("faster", -75)


def test_the_kernels_do_not_make_a_large_change_look_small():
    comparison = compared(loop(host_us=5000), loop(host_us=6000, kernel_us=1200))
    assert (comparison.verdict, round(comparison.judged.percent)) == ("slower", 20)


def test_one_command_that_needs_more_steps_does_not_pass():
    comparison = compare(side(loop(20), command="./solve"), side(loop(40), command="./solve"), Criteria())
    assert (comparison.verdict, "since there are 40 instead of 20" in headline(comparison)) == ("inconclusive", True)


@pytest.mark.parametrize(
    ("count", "kernel_us", "verdict"), [(44, 1000, "inconclusive"), (20, 1200, "inconclusive"), (60, 1200, "slower")]
)
def test_a_step_that_only_kernels_show_is_not_judged_against_the_whole_run(count, kernel_us, verdict):
    assert compared(loop(40), loop(count, kernel_us=kernel_us)).verdict == verdict


def test_the_same_pageable_copies_may_just_have_met_a_busy_host():
    def copying(us, memory="pageable"):
        return repeated(lambda program, number: (program.upload(us, 1 << 25, memory), step(program, number, 28_000)))

    verdicts = [
        compared(copying(5200), new).verdict for new in (copying(8400), copying(40_000), copying(700, "pinned"))
    ]
    assert verdicts == ["inconclusive", "slower", "faster"]


@pytest.mark.parametrize("slow_steps", [range(1, 20), [7], [39]], ids=["first half", "early", "last"])
def test_slow_steps_that_compile_nothing_are_no_warm_up(slow_steps):
    new = repeated(lambda program, number: step(program, number, host_us=200_000 * (number in slow_steps)), 40)
    assert compared(loop(), new).verdict == "slower"


def test_a_host_that_got_slow_after_the_loop_does_not_pass():
    def saving(host_us):
        program = loop()
        program.host(host_us)
        program.read_back()
        return program

    assert "after its loops grew" in headline(compared(saving(100), saving(1_000_000)))


def test_a_deeper_model_with_fewer_steps_is_not_the_same_work():
    def training(layers, count):
        return repeated(lambda program, _: (program.forward(layers), program.backward(layers), program.update()), count)

    assert compared(training(4, 40), training(8, 15)).gate_failure(3)


def test_a_slower_second_loop_counts():
    def two_loops(host_us):
        program = loop(100)
        for _ in range(30):
            program.host(host_us)
            program.launch("other(float*)", 500)
            program.wait()
        return program

    assert compared(two_loops(0), two_loops(1000)).verdict == "slower"


def test_kernels_before_the_loop_cannot_grow_unseen():
    def with_set_up(us):
        program = Program()
        program.launch("factorise(float*)", us)
        for number in range(40):
            step(program, number)
        return program

    assert compared(with_set_up(30_000), with_set_up(60_000)).gate_failure(3)


def test_the_only_prompt_of_a_run_cannot_grow_unseen():
    def generating(prompt_size):
        program = Program()
        for token in range(30):
            program.forward(size=0.3 if token else prompt_size)
            program.launch(ARGMAX, 5)
            program.read_back()
        return program

    assert "the kernels before it take" in headline(compared(generating(10), generating(40)))


def test_without_steps_the_span_is_judged():
    def once(host_us):
        program = Program()
        for stage in range(30):
            program.launch(f"stage_{stage}", 10_000)
            program.wait()
            program.host(host_us)
        return program

    assert [compared(once(0), once(host_us)).verdict for host_us in (0, 15_000)] == ["same", "slower"]


def in_turns(turns, host_factor=1.0, launch_factor=1.0, seed=1):
    """Gives two launch-bound sides, on a host whose speed differs by 6% from run to run."""
    draw = random.Random(seed)
    sides = [], []
    for turn in range(turns):
        for at, runs in enumerate(sides):
            speed = draw.gauss(1, 0.06)
            host_us = 3000 * speed * draw.gauss(1, 0.01) * (host_factor if at else 1)
            launch_us = 4 * speed * (launch_factor if at else 1)
            runs.append(repeated(partial(step, host_us=host_us), 10, origin_ns=2 * turn + at, launch_us=launch_us))
    return compare(side(*sides[0]), side(*sides[1]), Criteria())


def test_turns_pass_a_tight_gate_on_a_noisy_host_and_still_find_a_small_loss():
    same, slower = in_turns(8), in_turns(8, host_factor=1.08)
    assert (same.in_turns, same.verdict, same.is_gate_certain(3), same.gate_failure(3)) == (True, "same", True, "")
    assert (slower.verdict, slower.judged.percent) == ("slower", pytest.approx(6, abs=1.5))


def test_a_change_that_slows_the_launches_too_is_not_put_down_to_the_host():
    comparison = in_turns(8, host_factor=1.2, launch_factor=1.2)
    assert (comparison.verdict, comparison.elapsed.is_host_speed_removed) == ("slower", False)
