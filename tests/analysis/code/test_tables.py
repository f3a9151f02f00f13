import pytest
from traces import event, launched, launches, records, trace_of, user_line

from cudaprof.analysis.catalogue import CODE_TABLES, table_kind
from cudaprof.analysis.code.flame import flame_tree
from cudaprof.analysis.query.filtering import filtered
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Filter
from cudaprof.trace.ownership import Owner
from cudaprof.trace.stacks import Frame, FrameKind

LIBRARY = Frame(FrameKind.PYTHON, "Linear.forward", "/site-packages/torch/nn/linear.py", 134)
BACKWARD = Frame(FrameKind.BACKWARD, "AddmmBackward0")


def module(path):
    return Frame(FrameKind.MODULE, path, detail="Linear")


def operator(name):
    return Frame(FrameKind.OPERATOR, f"aten::{name}")


def table(trace, key):
    return table_kind(key).build(trace, NameStyle.FULL, Progress())


@pytest.fixture
def training():
    forward = [user_line(20), module("Net"), user_line(7, "/home/ada/net.py", "Net.forward")]
    linear = [*forward, module("up"), LIBRARY, operator("addmm")]
    tables = launches(
        launched("gemm", 1, 100, 130, stack=linear),
        launched("relu", 3, 130, 135, stack=[*forward, operator("relu")]),
        launched("gemm", 5, 135, 195, stack=[*linear, BACKWARD, operator("mm")]),
        launched("gemm", 7, 195, 205, stack=[user_line(21), module("Critic"), module("up"), operator("addmm")]),
        launched("fill", 9, 205, 207, stack=[LIBRARY]),
        launched("fill", 11, 207, 208),
    )
    item = [user_line(22), operator("item")]
    tables["api_calls"] += [
        event("cudaMemcpyAsync", 20, 210, correlation=1 << 30, stack=item),
        event("cudaStreamSynchronize", 211, 215, stack=item),
    ]
    copies = [event("DtoH", 208, 210, correlation=1 << 30, target_memory="pageable")]
    texts = [{"file": "/home/ada/train.py", "line": 22, "text": "    print(loss.item())"}]
    return trace_of(**tables, memcopies=copies, source_lines=texts)


def test_time_goes_to_the_users_innermost_line(training):
    assert records(table(training, "lines"), "name", "kernels", "kernel_ns", "backward_ns", "mostly", "module") == [
        ("net.py:7", 3, 95, 60, "aten::mm", "up"),
        ("train.py:21", 1, 10, 0, "aten::addmm", "up"),
        ("(no line of yours)", 1, 2, 0, "fill", None),
        ("(no stack)", 1, 1, 0, "fill", None),
        ("train.py:22", 0, 0, 0, "aten::item", None),
    ]


def test_a_copy_to_pageable_memory_and_its_synchronisation_are_one_wait(training):
    row = records(table(training, "lines"), "text", "transfers", "transfer_ns", "waits", "wait_ns")[-1]
    assert row == ("print(loss.item())", 1, 2, 1, 194)


@pytest.mark.parametrize("key", ["lines", "functions", "modules", "operators"])
def test_the_rows_add_up(training, key):
    rows = table(training, key).records()
    assert [sum(row[field] for row in rows) for field in ("kernels", "kernel_ns", "wait_ns")] == [6, 108, 194]


def test_a_function_has_its_own_time_and_that_of_its_callees(training):
    rows = records(table(training, "functions"), "name", "kernel_ns", "inclusive_ns", "site")
    assert rows[:2] == [("Net.forward", 95, 95, "net.py:7"), ("main", 10, 105, "train.py:21")]


def test_a_function_that_calls_itself_counts_once():
    trace = trace_of(**launches(launched("add", 1, 5, 9, stack=[user_line(3), user_line(3), user_line(4)])))
    assert records(table(trace, "functions"), "name", "inclusive_ns") == [("main", 4)]


def test_equal_paths_of_two_models_stay_apart(training):
    assert records(table(training, "modules"), "model", "name", "depth", "kernel_ns", "inclusive_ns")[:4] == [
        ("Net", "Net", 0, 5, 95),
        ("Net", "up", 1, 90, 90),
        ("Critic", "Critic", 0, 0, 10),
        ("Critic", "up", 1, 10, 10),
    ]


def test_an_operator_has_only_the_work_for_which_it_is_the_innermost(training):
    rows = records(table(training, "operators"), "name", "kernel_ns")
    assert rows[:3] == [("aten::mm", 60), ("aten::addmm", 40), ("aten::relu", 5)]


def test_the_flame_graph_folds_libraries_away_unless_asked(training):
    def deepest_path(tree):
        return tree.path(int(tree.depths.argmax()))

    path = ["main", "Net", "Net.forward", "up", "aten::addmm", "AddmmBackward0", "aten::mm", "gemm"]
    folded = table(training, "flame")
    assert deepest_path(folded) == path
    assert sum(row["kernel_ns"] for row in folded.records() if row["depth"] == 0) == 108
    whole = flame_tree(training, NameStyle.FULL, Progress(), with_libraries=True)
    assert deepest_path(whole) == [*path[:4], "Linear.forward", *path[4:]]


def test_files_of_one_name_stay_distinct_and_a_function_stands_in_for_a_line():
    stacks = [
        [user_line(3, "/a/gan/model.py")],
        [user_line(3, "/a/vae/model.py")],
        [user_line(3), Frame(FrameKind.PYTHON, "run", "/site-packages/lib/train.py", 1, Owner.PACKAGE)],
        [Frame(FrameKind.NATIVE, "solve(int)", owner=Owner.USER)],
        [user_line(None, function="step")],
    ]
    trace = trace_of(**launches(*(launched("add", at, 10, 20 - at, stack=stack) for at, stack in enumerate(stacks))))
    names = [name for (name,) in records(table(trace, "lines"), "name")]
    assert names == ["gan/model.py:3", "vae/model.py:3", "train.py:3", "solve(int)", "train.py, in step"]


def test_the_tables_obey_the_filter(training):
    relu = filtered(training, Filter(name="relu"), Progress())
    assert records(table(relu, "lines"), "name", "kernel_ns") == [("net.py:7", 5)]


@pytest.mark.parametrize("kind", CODE_TABLES, ids=lambda kind: kind.key)
def test_a_session_without_stacks_has_no_rows(kind):
    trace = trace_of(**launches(launched("add", 1, 5, 9)))
    assert table(trace, kind.key).records() == []
    assert "`cudaprof record` keeps" in kind.why_empty(trace)


def test_a_parents_backward_share_with_children_is_that_of_its_flame(training):
    net = next(row for row in table(training, "modules").records() if row["name"] == "Net")
    flame = next(row for row in flame_tree(training, NameStyle.FULL, Progress()).records() if row["name"] == "Net")
    assert net["inclusive_backward_percent"] == flame["backward_percent"] == pytest.approx(100 * 60 / 95)
    assert net["backward_percent"] == 0


@pytest.mark.parametrize("key", ["functions", "modules"])
def test_beside_times_with_children_a_rows_own_share_says_so(training, key):
    titles = {column.key: column.title for column in table(training, key).columns}
    assert (titles["share_percent"], titles["inclusive_percent"]) == ("Own share", "Share with children")
