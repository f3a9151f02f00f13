import gzip
import json
from collections import Counter

import pytest
from imported import stack_texts, trace_of_file
from logs import written
from support import FIXTURES, rows_of

STACK = FIXTURES / "stack.json.gz"
EVALUATION = "autograd::engine::evaluate_function: "
MAIN = 1
AUTOGRAD = 2


def span(category, name, start, end, thread=MAIN, **arguments):
    times = {"ts": 1000 + start, "dur": end - start}
    return {"ph": "X", "cat": category, "name": name, "pid": 9, "tid": thread, **times, "args": arguments}


def python(name, start, end, thread=MAIN):
    return span("python_function", name, start, end, thread)


def operator(name, start, end, thread=MAIN, number=None, made_by=0, **arguments):
    if number is not None:
        arguments |= {"Sequence number": number, "Fwd thread id": made_by}
    return span("cpu_op", name, start, end, thread, **arguments)


def node(name, start, number=None, made_by=1):
    """Gives an autograd node that lasts for 10 µs, and the launch of a kernel within it."""
    return [
        operator(EVALUATION + name, start, start + 10, AUTOGRAD, number, made_by),
        operator(name, start + 1, start + 6, AUTOGRAD, number, made_by),
        *launch(start + 2, AUTOGRAD),
    ]


def launch(start, thread=MAIN):
    return [
        span("cuda_runtime", "cudaLaunchKernel", start, start + 1, thread, correlation=start + 1),
        span("kernel", "k", start + 1, start + 2, thread=7, correlation=start + 1, device=0, stream=7),
    ]


def read(*events):
    return trace_of_file(written(json.dumps(events), "trace.json"))


def test_a_stack_has_functions_modules_and_operators_but_no_built_ins():
    trace = read(
        python("train.py(3): step", 0, 100),
        python("nn.Module: Net_0", 1, 90),
        python("nn.Module: Block_1", 2, 80),
        python("nn.Module: Linear_2", 3, 70),
        python("<built-in function linear>", 4, 60),
        operator("aten::linear", 5, 50),
        operator("aten::t", 6, 7),
        operator("aten::addmm", 8, 40),
        *launch(10),
        *launch(92),
        *launch(10_000, thread=5),
    )
    assert stack_texts(trace) == ["step > Net > Block_1 > Block_1.Linear_2 > aten::linear > aten::addmm", "step", ""]
    modules = trace.query("SELECT detail FROM stacks WHERE kind = 'module' ORDER BY ALL")
    assert modules["detail"].to_pylist() == ["Block", "Linear", "Net"]


def test_outermost_modules_of_one_class_have_names_of_their_own():
    trace = read(
        python("nn.Module: Net_0", 0, 10),
        *launch(1),
        python("nn.Module: Net_1", 20, 30),
        *launch(21),
        python("nn.Module: Net_0", 40, 50),
        *launch(41),
    )
    assert stack_texts(trace) == ["Net", "Net#2", "Net"]


def test_a_real_trace_names_the_function_of_every_kernel_and_never_its_first_line():
    sites = trace_of_file(STACK).query(
        """SELECT DISTINCT user_file, user_function, user_line, is_backward
           FROM kernels LEFT JOIN stacks USING (stack_id) ORDER BY ALL"""
    )
    assert rows_of(sites, *sites.column_names) == [("tiny.py", "step", None, False), ("tiny.py", "step", None, True)]


def test_time_by_operator_is_what_pytorch_s_own_links_give():
    events = json.loads(gzip.decompress(STACK.read_bytes()))["traceEvents"]
    names = {event["args"]["External id"]: event["name"] for event in events if event.get("cat") == "cpu_op"}
    expected = Counter()
    for event in events:
        if event.get("cat") == "kernel":
            expected[names[event["args"]["External id"]]] += round(event["dur"] * 1000)
    found = trace_of_file(STACK).query(
        "SELECT stacks.operator, sum(gpu_ns) AS ns FROM kernels JOIN stacks USING (stack_id) GROUP BY ALL"
    )
    assert dict(rows_of(found, "operator", "ns")) == expected


def test_a_node_stands_beneath_the_last_operator_with_its_number():
    trace = read(
        python("train.py(3): step", 0, 50),
        operator("aten::zero_", 1, 2, number=7),
        operator("aten::linear", 3, 9, number=7),
        operator("aten::addmm", 4, 8, number=7),
        operator("aten::mul_", 10, 12, number=8),
        *node("torch::autograd::CopySlices", 100, number=9),
        operator("MulBackward0", 104, 105, AUTOGRAD, number=8, made_by=1),
        *node("AddmmBackward0", 120, number=7),
        *launch(127, AUTOGRAD),
        *node("torch::autograd::AccumulateGrad", 140),
        # The operators of these nodes ran before the recording, or were cut out of it.
        *node("ReluBackward0", 160, number=6),
        *node("torch::autograd::AccumulateGrad", 180),
        *node("TanhBackward0", 200, number=10),
    )
    assert stack_texts(trace) == [
        "step > aten::mul_ > torch::autograd::CopySlices",
        "step > aten::linear > aten::addmm > AddmmBackward0",
        "step > aten::linear > aten::addmm > AddmmBackward0",
        "step > aten::linear > aten::addmm > torch::autograd::AccumulateGrad",
        "ReluBackward0",
        "torch::autograd::AccumulateGrad",
        "TanhBackward0",
    ]
    assert all(trace.query("SELECT is_backward FROM kernels JOIN stacks USING (stack_id)")[0].to_pylist())


def test_threads_that_count_their_nodes_alike_are_told_apart():
    trace = read(
        operator("aten::tanh", 0, 5, number=0),
        operator("aten::mm", 10, 15, number=1),
        operator("CheckpointFunction", 20, 25, number=2),
        operator(EVALUATION + "CheckpointFunctionBackward", 100, 200, AUTOGRAD, number=2, made_by=1),
        operator("aten::relu", 110, 115, AUTOGRAD, number=0),
        operator("aten::mm", 120, 125, AUTOGRAD, number=1),
        *node("MmBackward0", 130, number=1, made_by=2),
        *node("ReluBackward0", 150, number=0, made_by=2),
        *node("MmBackward0", 210, number=1),
        *node("TanhBackward0", 230, number=0),
    )
    assert stack_texts(trace) == [
        "CheckpointFunction > CheckpointFunctionBackward > aten::mm > MmBackward0",
        "CheckpointFunction > CheckpointFunctionBackward > aten::relu > ReluBackward0",
        "aten::mm > MmBackward0",
        "aten::tanh > TanhBackward0",
    ]


@pytest.mark.parametrize(("number", "stack"), [(3, "aten::mm > MmBackward"), (None, "MmBackward")])
def test_old_traces_have_nodes_without_evaluations(number, stack):
    trace = read(
        operator("aten::mm", 0, 5, number=number),
        operator("MmBackward", 10, 20, AUTOGRAD, number, made_by=1),
        *launch(12, AUTOGRAD),
    )
    assert stack_texts(trace) == [stack]
    assert trace.query("SELECT name FROM stacks WHERE kind = 'backward'")[0].to_pylist() == ["MmBackward"]


def test_operators_that_launched_work_keep_their_shapes_and_only_some_their_settings():
    convolution = {
        "Input Dims": [[8, 3, 32, 32], [], [], [], [], []],
        "Input type": ["c10::BFloat16", "", "ScalarList", "Scalar", "Scalar", "ScalarList"],
        "Concrete Inputs": ["", "", "[2, 2]", "False", "0.5", "[True, False]"],
    }
    joining = {
        "Input Dims": [[[2], [3]], [4], []],
        "Input type": ["TensorList", "long int", "Scalar"],
        "Concrete Inputs": ["", "", "1234"],
    }
    trace = read(
        operator("aten::convolution", 0, 10, **convolution),
        operator("aten::empty", 1, 2, **joining),
        operator("aten::cat", 3, 9, **joining),
        *launch(4),
        operator("aten::add", 20, 30, **{"Sequence number": "none"}),
        *launch(21),
    )
    calls = trace.query("SELECT * FROM operator_calls JOIN names USING (name_id) ORDER BY start_ns").to_pylist()
    assert [call["name"] for call in calls] == ["aten::convolution", "aten::cat"]
    assert [json.loads(call["shapes"]) for call in calls] == [convolution["Input Dims"], [[], [4], []]]
    assert [json.loads(call["types"]) for call in calls] == [["bfloat16", *[None] * 5], [None, "int64", None]]
    assert json.loads(calls[0]["settings"]) == [None, None, [2, 2], False, None, [True, False]]
    assert calls[1]["settings"] is None


def test_long_pauses_between_calls_are_sampled():
    trace = read(
        python("train.py(3): step", 0, 20_000),
        *launch(0),
        python("train.py(9): load", 1, 6001),
        *launch(8001),
        python("train.py(20): log", 8002, 9000),
        *launch(9500),
        python("data.py(1): work", 0, 20_000, thread=5),
    )
    samples = trace.query("SELECT * FROM host_samples JOIN stacks USING (stack_id) ORDER BY start_ns")
    assert rows_of(samples, "thread", "name", "start_ns", "end_ns") == [
        (MAIN, "load", 1000, 6_001_000),
        (MAIN, "step", 6_001_000, 8_001_000),
    ]


def test_threads_have_their_names():
    threads = trace_of_file(STACK).query("SELECT thread, name FROM threads ORDER BY ALL")
    assert rows_of(threads, "thread", "name") == [(4302, "python3"), (4520, "pt_autograd_0")]
