import json

import pytest
from spools import Spool, rows, user_lines

from cudaprof.analysis.code.stacks import stacks_of
from cudaprof.readers.spool.records import NodeKind, RecordKind
from cudaprof.system.progress import Progress
from cudaprof.trace.needs import Need
from cudaprof.trace.ownership import Owner
from cudaprof.trace.stacks import Frame, FrameKind

TRACEBACK = """  File "/home/ada/model.py", line 8, in forward
    return self.up(x)
           ^^^^^^^^^^
  File "/env/site-packages/torch/nn/linear.py", line 134, in forward
    return F.linear(x)
"""


def frames_of_kernel(trace):
    ((stack_id,),) = rows(trace, "SELECT stack_id FROM kernels")
    return stacks_of(trace, Progress()).frames(stack_id)


def test_each_kind_of_node_becomes_its_frames_in_any_order_of_writing(tmp_path):
    spool = Spool()
    spool.note("directory=/home/ada")
    stack = spool.line(3, spool.line(2**64 - 1, file="<string>"), file="./train.py")
    stack = spool.node(stack, NodeKind.TRACEBACK, TRACEBACK)
    stack = spool.node(stack, NodeKind.MODULE, "layers.3.up", "Linear")
    stack = spool.node(stack, NodeKind.OPERATOR, "aten::addmm")
    spool.launch(spool.node(stack, NodeKind.BACKWARD, "AddmmBackward0"), spool.shape())
    spool.add(RecordKind.SOURCE_LINE, file="./train.py", line=3, text="    größe()")
    spool.add(RecordKind.SOURCE_LINE, file="/home/ada/model.py", line=8, text="        return self.up(x)")
    spool.add(RecordKind.SOURCE_LINE, file="/home/ada/model.py", line=9, text="# No stack names this.")
    spool.add(RecordKind.SOURCE_LINE, file="/env/site-packages/torch/nn/linear.py", line=134, text="return F.linear(x)")
    spool.chunks.reverse()

    trace, problems = spool.read(tmp_path)
    assert frames_of_kernel(trace) == [
        Frame(FrameKind.PYTHON, "main", "<string>", None, Owner.USER),
        Frame(FrameKind.PYTHON, "main", "/home/ada/train.py", 3, Owner.USER),
        Frame(FrameKind.PYTHON, "forward", "/home/ada/model.py", 8, Owner.USER),
        Frame(FrameKind.PYTHON, "forward", "/env/site-packages/torch/nn/linear.py", 134, Owner.PLATFORM),
        Frame(FrameKind.MODULE, "layers.3.up", detail="Linear"),
        Frame(FrameKind.OPERATOR, "aten::addmm"),
        Frame(FrameKind.BACKWARD, "AddmmBackward0"),
    ]
    assert rows(trace, "SELECT file, line, text FROM source_lines ORDER BY file") == [
        ("/home/ada/model.py", 8, "        return self.up(x)"),
        ("/home/ada/train.py", 3, "    größe()"),
    ]
    assert not problems


@pytest.mark.parametrize("texts", [["    x = self.down(x)"], []], ids=["another line", "a blank line"])
def test_a_compiled_line_that_an_edit_has_moved_gives_way_to_the_line_that_called(tmp_path, texts):
    spool = Spool()
    spool.launch(spool.node(spool.line(3), NodeKind.TRACEBACK, TRACEBACK), spool.shape())
    for text in texts:
        spool.add(RecordKind.SOURCE_LINE, file="/home/ada/model.py", line=8, text=text)
    assert user_lines(spool.read(tmp_path)[0]) == [3]


def test_a_missing_record_never_gives_another_line(tmp_path):
    spool = Spool()
    spool.launch(spool.line(9, spool.line(3)), spool.shape())
    whole = spool.chunks
    lines = set()
    for missing in range(len(whole)):
        spool.chunks = whole[:missing] + whole[missing + 1 :]
        lines.update(user_lines(spool.read(tmp_path / str(missing))[0]))
    assert lines == {9, None}


def test_nodes_in_a_circle_are_no_stack(tmp_path):
    spool = Spool()
    spool.add(RecordKind.NODE, id=900, parent=900, name="main", detail="a.py", place=1)
    spool.launch(900, spool.shape())
    assert user_lines(spool.read(tmp_path)[0]) == [None]


def captured_graph(spool, line):
    """Launches a graph of a captured kernel, a kernel without a stack and a copy, from the lines 30 and 40."""
    captured = spool.shape(graph=1)
    stack = spool.line(line)
    spool.add(RecordKind.SHAPE_STACK, shape=captured, stack=stack)
    for launch_line in (30, 40):
        correlation = spool.launch(spool.line(launch_line), captured, spool.shape(graph=1))
        copy = {"start_ns": correlation, "correlation": correlation}
        spool.add(RecordKind.MEMCOPY, end_ns=correlation + 1, graph=1, **copy)
        spool.add(RecordKind.TRANSFER_STACK, stack=stack, **copy)


@pytest.mark.parametrize(
    ("captured_line", "kernels", "copies"), [(12, [12, 30, 12, 40], [12, 12]), (30, [30, 30, 40, 40], [30, 40])]
)
def test_a_graph_has_its_captured_lines_unless_its_first_launch_built_it(tmp_path, captured_line, kernels, copies):
    spool = Spool()
    captured_graph(spool, captured_line)
    trace, _ = spool.read(tmp_path)
    assert user_lines(trace) == kernels
    assert user_lines(trace, "memcopies") == copies
    assert user_lines(trace, "api_calls") == [30, 40]


def test_copies_of_a_graph_that_cannot_be_told_apart_have_the_line_of_their_launch(tmp_path):
    spool = Spool()
    correlation = spool.launch(spool.line(30))
    for line in (11, 12):
        spool.add(RecordKind.MEMSET, start_ns=50, end_ns=60, graph=1, correlation=correlation)
        spool.add(RecordKind.TRANSFER_STACK, start_ns=50, stack=spool.line(line), correlation=correlation)
    assert user_lines(spool.read(tmp_path)[0], "memsets") == [30, 30]


def test_samples_threads_and_arguments_are_stored(tmp_path):
    spool = Spool()
    spool.launch(spool.line(3), spool.shape())
    spool.add(RecordKind.HOST_SAMPLE, start_ns=100, end_ns=200, stack=spool.line(7), thread=1)
    spool.add(RecordKind.HOST_SAMPLE, start_ns=200, end_ns=300, stack=999, thread=1)
    spool.add(RecordKind.THREAD, thread=1, name="python")
    spool.add(RecordKind.THREAD, thread=1, name="loader")
    arguments = '[{"sizes":[8,3],"type":15},{"sizes":[],"type":6},{"sizes":[2],"type":250},[1,false],true,null,'
    arguments += '{"sizes":[0],"type":37}]'
    spool.add(RecordKind.OPERATOR_CALL, start_ns=1, end_ns=90, name="aten::convolution", arguments=arguments, thread=1)

    trace, _ = spool.read(tmp_path)
    assert user_lines(trace, "host_samples") == [7]
    assert rows(trace, "SELECT thread, name FROM threads") == [(1, "loader")]
    (texts,) = rows(trace, "SELECT shapes, types, settings FROM operator_calls")
    assert [json.loads(text) for text in texts] == [
        [[8, 3], [], [2], [], [], [], []],
        ["bfloat16", "float32", None, None, None, None, None],
        [None, None, None, [1, False], True, None, None],
    ]


@pytest.mark.parametrize(
    ("notes", "cost_ns"),
    [([], 1400), (["stack_cost=1 1 1", "stack_cost=100 200 50000"], 2800), (["stack_cost=0 0 0"], 1400)],
)
def test_the_cost_of_recording_is_estimated(tmp_path, notes, cost_ns):
    spool = Spool()
    for note in notes:
        spool.note(note)
    trace, _ = spool.read(tmp_path)
    assert rows(trace, "SELECT recording_ns_per_call FROM processes") == [(cost_ns,)]
    assert Need.STACKS not in trace.offers


@pytest.mark.parametrize(
    ("note", "words"),
    [
        ("unknown_python=3.9.1", "Python 3.9.1"),
        ("unknown_pytorch=9.0", "PyTorch 9.0"),
        ("no_memory_reads=", "process_vm_readv"),
    ],
)
def test_lost_detail_is_said(tmp_path, note, words):
    spool = Spool()
    spool.note(note)
    _, (problem,) = spool.read(tmp_path)
    assert words in problem.message
    assert not problem.incomplete


def test_a_line_in_latin_1_keeps_its_letters(tmp_path):
    spool = Spool()
    spool.launch(spool.line(3, file="/home/ada/train.py"), spool.shape())
    spool.add(RecordKind.SOURCE_LINE, file="/home/ada/train.py", line=3, text="step()  # caf?")
    spool.chunks = [chunk.replace(b"caf?", "café".encode("latin-1")) for chunk in spool.chunks]
    assert rows(spool.read(tmp_path)[0], "SELECT text FROM source_lines") == [("step()  # café",)]
