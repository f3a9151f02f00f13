from support import CORPUS, cudaprof_json, needs_corpus
from traces import event, launched, launches, process, records, trace_of

from cudaprof.analysis.ranges.tree import ranges_table
from cudaprof.results.name_styles import NameStyle
from cudaprof.results.table import Order
from cudaprof.system.progress import Progress


def tree_of(trace):
    return ranges_table(trace, NameStyle.FULL, Progress())


def test_work_belongs_to_where_it_was_launched_and_parents_include_children():
    ranges = [
        event("step", 0, 100),
        event("a", 10, 20),
        event("b", 30, 40),
        event("step", 200, 300),
        event("a", 210, 220),
    ]
    work = launches(
        launched("k", 15, 32, 39),
        launched("k", 50, 900, 901),
        launched("k", 150, 250, 260),
        launched("k", 210, 950, 980),
    )
    assert records(
        tree_of(trace_of(ranges=ranges, **work)), "name", "depth", "calls", "range_ns", "kernels", "kernel_ns"
    ) == [
        ("step", 0, 2, 200, 3, 38),
        ("a", 1, 2, 20, 2, 37),
        ("b", 1, 1, 10, 0, 0),
    ]


def test_only_a_thread_without_a_range_borrows_those_of_its_own_process():
    ranges = [event("backward", 0, 100), event("loader", 40, 60, thread=2)]
    work = launches(launched("k", 10, 10, 11, thread=2), launched("k", 50, 50, 52, thread=2))
    stranger = process(**launches(launched("k", 10, 10, 14, thread=3)))
    tree = tree_of(trace_of(process(ranges=ranges, **work), stranger))
    assert records(tree, "name", "kernel_ns", "inferred_kernels") == [("backward", 1, 1), ("loader", 2, 0)]


def test_a_range_that_was_never_closed_lasts_to_the_end():
    tree = tree_of(trace_of(ranges=[event("open", 0, None)], **launches(launched("k", 10, 20, 70))))
    assert records(tree, "name", "range_ns", "kernels") == [("open", 70, 1)]


def test_sorting_searching_and_folding_keep_children_under_their_parents():
    tree = tree_of(
        trace_of(ranges=[event("x", 0, 10), event("s", 1, 2), event("l", 3, 9), event("y", 20, 90), event("l", 21, 22)])
    )

    def paths(rows):
        return ["/".join(tree.path(row)) for row in rows]

    assert paths(tree.rows(Order("range_ns", descending=True))) == ["y", "y/l", "x", "x/l", "x/s"]
    assert paths(tree.rows(containing="s")) == ["x", "x/s"]
    assert paths(tree.unfolded(tree.rows(), frozenset([int(tree.rows()[0])]))) == ["x", "y", "y/l"]


@needs_corpus
def test_the_backward_pass_of_a_real_model_has_its_kernels():
    found = {row["name"]: row for row in cudaprof_json("ranges", CORPUS / "h200/model-fp32.sqlite")["ranges"]}
    assert (found["backward"]["kernels"], round(found["backward"]["kernel_ns"] / 1e6, 1)) == (1608, 213.3)
    assert (found["step"]["kernels"], found["step"]["calls"], found["backward"]["path"]) == (
        2412,
        12,
        ["step", "backward"],
    )
