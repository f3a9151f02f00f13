from cudaprof.analysis.stalls.changes import kernel_change
from cudaprof.analysis.stalls.results import Code, Cost, KernelStalls, LineStalls, SampledKernel, SourceLine


def kernel(*texts, file="a.cu"):
    cost = Cost({"wait": 100 / len(texts)})
    lines = tuple(LineStalls(SourceLine(file, number), text, cost, ()) for number, text in enumerate(texts, 1))
    sampled = SampledKernel(Code("k", 1), "k", "", 16, (file,), 100, 1, 600, 1, 600, ())
    return KernelStalls(sampled, Cost(), lines, ())


def pairs(base, new):
    lines = kernel_change(base, new).lines
    return {(line.base and line.base.place.line, line.new and line.new.place.line) for line in lines}


def test_lines_are_matched_by_their_text_when_they_move():
    assert pairs(kernel("a", "b"), kernel("new", "  a", "b")) == {(None, 1), (1, 2), (2, 3)}
    assert pairs(kernel("a", "b", "c"), kernel("c", "b", "a")) == {(1, 3), (2, 2), (3, 1)}


def test_an_edited_line_is_matched_by_its_place_between_the_others():
    assert pairs(kernel("a", "x[i * 32]", "c"), kernel("a", "x[i]", "c")) == {(1, 1), (2, 2), (3, 3)}


def test_lines_without_text_are_matched_by_number_whatever_their_file_is_called():
    assert pairs(kernel(None, None, file="tmp1.cu"), kernel(None, file="tmp2.cu")) == {(1, 1), (2, None)}


def test_a_line_has_its_share_of_a_call_and_a_missing_one_has_no_time():
    change = kernel_change(kernel("a", "b"), kernel("a"))
    assert {(line.base_ns, line.new_ns) for line in change.lines} == {(300, 600), (300, None)}
    assert change.sass_diff is None
