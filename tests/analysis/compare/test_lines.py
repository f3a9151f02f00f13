from dataclasses import replace

import pytest
from lined import LinedProgram, in_steps
from traces import loop, records, trace_of, user_line

from cudaprof.analysis.compare.comparability import Side
from cudaprof.analysis.compare.criteria import Criteria, Grouping
from cudaprof.analysis.compare.judging import compare
from cudaprof.analysis.compare.line_matching import Line, matched_lines
from cudaprof.analysis.compare.lines import is_gone
from cudaprof.analysis.compare.measurement import measure
from cudaprof.reports.comparison import comparison_html, comparison_json, comparison_markdown, comparison_text
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Filter
from cudaprof.trace.needs import Need


def lines(*texts, file="/a/train.py", first=1, function="main"):
    return [Line(file, number, function, text, frozenset()) for number, text in enumerate(texts, first)]


def numbers(base, new):
    return {line.number: old.number for line, old in matched_lines(base, new).items()}


@pytest.mark.parametrize(
    ("new", "old_numbers"),
    [
        (lines("y = up(x)", "y = relu(y)", "z = down(y)", first=11), {11: 1, 12: 2, 13: 3}),
        (lines("x = norm(x)", "y = up(x)", "y = relu(y)", "z = down(y)"), {2: 1, 3: 2, 4: 3}),
        (lines("y = up(x)", "log(y.max())", "y = gelu(y.float())", "z = down(y)"), {1: 1, 3: 2, 4: 3}),
        (lines("y = up(x)", "fused.activate_()", "z = down(y)"), {1: 1, 2: 2, 3: 3}),
        (lines("z = down(y)", "y = up(x)", "y = relu(y)"), {1: 3, 2: 1, 3: 2}),
        (lines("y = up(x)", "z = down(y)"), {1: 1, 2: 3}),
        (lines("y = up(x)", "y = gelu(y)", file="/b/faster.py", first=5, function="step"), {5: 1, 6: 2}),
    ],
    ids=["shifted", "inserted", "edited", "rewritten", "moved", "removed", "renamed"],
)
def test_a_line_pairs_with_its_old_self(new, old_numbers):
    assert numbers(lines("y = up(x)", "y = relu(y)", "z = down(y)"), new) == old_numbers


def test_files_in_another_folder_pair_by_the_end_of_their_paths():
    base = [*lines("f(x)", file="/old/gan/net.py"), *lines("f(x)", file="/old/vae/net.py")]
    new = [*lines("f(x)", file="/new/vae/net.py"), *lines("f(x)", file="/new/gan/net.py")]
    assert matched_lines(base, new) == {new[0]: base[1], new[1]: base[0]}


def test_without_their_text_lines_pair_by_their_operators():
    def ran(first, *operators):
        return [Line("a.py", number, "f", None, frozenset([name])) for number, name in enumerate(operators, first)]

    assert numbers(ran(1, "mm", "relu"), ran(1, "add", "mm", "relu")) == {2: 1, 3: 2}


def side(steps, code, name="it", **timing):
    """`code` has the line's number, its text and its time for each kernel."""
    kernels = {kernel: (us, {"stack": [user_line(number)]}) for kernel, (number, _, us) in code.items()}
    texts = [{"file": user_line(0).file, "line": number, "text": text} for number, text, _ in code.values()]
    return measured(name, trace_of(**loop(steps, **kernels, **timing), source_lines=texts))


def measured(name, trace, **only):
    return Side(name, [measure(trace, Filter(**only), NameStyle.FULL, None, Progress())], offers=trace.offers)


def test_the_line_that_changed_most_comes_first_with_its_time_per_step():
    base = side(20, {"up": (3, "y = up(x)", 500), "act": (4, "y = relu(y)", 100), "old": (5, "check(y)", 20)})
    new = side(30, {"up": (13, "y = up(x)", 500), "act": (14, "y = <b>gelu(y)", 300)})
    comparison = compare(base, new, Criteria())
    assert records(comparison.tables.lines, "name", "base_site", "base_ns", "new_ns") == [
        ("train.py:14", "train.py:4", pytest.approx(100_000), pytest.approx(300_000)),
        ("train.py:5", "train.py:5", pytest.approx(20_000), 0),
        ("train.py:13", "train.py:3", pytest.approx(500_000), pytest.approx(500_000)),
    ]
    first = comparison_json(comparison)["lines"][0]
    assert (first["file"], first["line"]) == ("/home/ada/train.py", 14)
    text = comparison_text(comparison, [Grouping.LINES], 15, None)
    assert "train.py:14 edited, was train.py:4 100 µs 300 µs +200 µs" in " ".join(text.split())
    assert "train.py:13" not in text
    assert "`y = <b>gelu(y)`" in comparison_markdown(comparison)
    assert "y = &lt;b&gt;gelu(y)" in comparison_html(comparison)


def with_idle_time(us, **kernels):
    tables = loop(40, **kernels)
    step_ns = tables["ranges"][1]["start_ns"] - tables["ranges"][0]["start_ns"]
    for row in (row for rows in tables.values() for row in rows):
        delay_ns = (row["start_ns"] - 1000) // step_ns * us * 1000
        row["start_ns"] += delay_ns
        row["end_ns"] += delay_ns
    return trace_of(**tables)


@pytest.mark.parametrize(
    ("idle_us", "kernel_us", "verdict"),
    [(0, 1000, "same"), (150, 1000, "inconclusive"), (900, 1000, "slower"), (0, 1150, "slower")],
)
def test_stacks_on_one_side_spoil_only_a_verdict_that_their_cost_could_explain(idle_us, kernel_us, verdict):
    lean = measured("lean", with_idle_time(0, gemm=1000))
    full = measured("full", with_idle_time(idle_us, gemm=(kernel_us, {"stack": [user_line(3)]})))
    comparison = compare(lean, full, Criteria())
    assert comparison.verdict == verdict
    assert ("with stacks" in comparison.obstacle) == (verdict == "inconclusive")
    assert "Only full was recorded with stacks" in comparison.warnings[0]
    assert not len(comparison.tables.lines)


@pytest.mark.parametrize(("idle_us", "verdict"), [(0, "same"), (70, "inconclusive"), (150, "slower")])
def test_so_does_memory_on_one_side(idle_us, verdict):
    lean = measured("lean", with_idle_time(0, gemm=1000))
    full = measured("full", with_idle_time(idle_us, gemm=1000))
    comparison = compare(lean, replace(full, offers=full.offers | {Need.MEMORY}), Criteria())
    assert comparison.verdict == verdict
    assert "Only full was recorded with memory" in comparison.warnings[0]


def sleeping(host_us, line=9, gemm_us=1000, is_sampled=True, count=20):
    """Gives a trace in which a line that launches nothing takes this long."""

    def step(program, number):
        with program.at(line):
            program.host(host_us)
        with program.at(line + 1):
            program.launch("gemm", gemm_us)

    program = in_steps(step, count, LinedProgram(is_sampled))
    return program.trace({line: "time.sleep(pause)", line + 1: "y = up(x)"})


def compared(base, new, **only):
    return compare(measured("base", base, **only), measured("new", new, **only), Criteria())


def line_text(comparison):
    return " ".join(comparison_text(comparison, [Grouping.LINES], 15, None).split())


def test_a_line_that_only_leaves_the_gpu_idle_for_longer_comes_first():
    comparison = compared(sleeping(3000), sleeping(9000, line=19, gemm_us=1100, count=30))
    first, second = comparison_json(comparison)["lines"][:2]
    assert (first["line"], first["base_site"], first["new_ns"], first["inferred"]) == (19, "train.py:9", 0, False)
    assert (first["base_idle_ns"], first["new_idle_ns"]) == pytest.approx((3e6, 9e6), rel=0.01)
    assert not is_gone(first)
    assert (second["line"], second["change_ns"]) == (20, pytest.approx(100_000))
    assert "train.py:19 was train.py:9" in line_text(comparison)
    assert "+6.00 ms time.sleep(pause)" in line_text(comparison)
    assert "+6.00 ms" in comparison_markdown(comparison).partition("Lines that changed most")[2]


def test_idle_time_without_samples_goes_to_the_next_call_and_is_marked_as_inferred():
    comparison = compared(sleeping(3000, is_sampled=False), sleeping(9000, is_sampled=False))
    assert records(comparison.tables.lines, "line", "inferred")[0] == (10, True)
    assert "~ +6.00 ms" in line_text(comparison)


def test_the_hosts_noise_is_no_change_of_a_line():
    comparison = compared(sleeping(3000), sleeping(3300))
    assert "No line changed notably." in line_text(comparison)
    assert "No line changed notably." in comparison_markdown(comparison)


def test_the_hosts_noise_does_not_outrank_a_smaller_change_on_the_gpu():
    assert compared(sleeping(3000), sleeping(3300, gemm_us=1100)).tables.lines.records()[0]["line"] == 10


def test_a_run_without_steps_has_its_lines_idle_time():
    def once(host_us):
        program = LinedProgram()
        for line, kernel in enumerate(["load", "solve"], 1):
            with program.at(line):
                program.launch(kernel, 1000)
                program.wait()
        with program.at(3):
            program.host(host_us)
        with program.at(4):
            program.launch("solve", 1000)
        return program.trace()

    first = compared(once(3000), once(9000)).tables.lines.records()[0]
    assert (first["line"], first["idle_change_ns"]) == (3, pytest.approx(6e6, rel=0.01))


def test_under_a_filter_by_stream_idle_time_is_absent():
    comparison = compared(sleeping(3000), sleeping(9000), stream=7)
    assert records(comparison.tables.lines, "line", "new_idle_ns") == [(10, None)]
    assert "Only GPU time is compared" in line_text(comparison)
