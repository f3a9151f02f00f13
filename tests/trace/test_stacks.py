import pytest
from traces import event, launched, launches, process, trace_of, user_line

from cudaprof.analysis.code.stacks import stacks_of
from cudaprof.system.progress import Progress
from cudaprof.trace.needs import Need
from cudaprof.trace.ownership import Owner
from cudaprof.trace.stacks import Frame, FrameKind, Site

PACKAGE = Frame(FrameKind.PYTHON, "generate", "/site-packages/serve/loop.py", 7, Owner.PACKAGE)
PLATFORM = Frame(FrameKind.PYTHON, "forward", "/site-packages/torch/nn/linear.py", 134)
MODULE = Frame(FrameKind.MODULE, "layers.3.up", detail="Linear")
ADDMM = Frame(FrameKind.OPERATOR, "aten::addmm")
BACKWARD = [Frame(FrameKind.BACKWARD, "AddmmBackward0"), Frame(FrameKind.OPERATOR, "aten::mm")]


def stack_ids(trace):
    return trace.query("SELECT stack_id FROM kernels ORDER BY start_ns")["stack_id"].to_pylist()


@pytest.mark.parametrize(
    ("frames", "site"),
    [
        ([user_line(3), user_line(9), PACKAGE, PLATFORM], Site("main", "/home/ada/train.py", 9)),
        ([PLATFORM, PACKAGE, PLATFORM], Site("generate", PACKAGE.file, 7)),
        ([PLATFORM, MODULE, ADDMM], Site(module="layers.3.up", operator="aten::addmm")),
        (
            [user_line(3), MODULE, ADDMM, *BACKWARD],
            Site("main", "/home/ada/train.py", 3, "layers.3.up", "aten::mm", is_backward=True),
        ),
    ],
)
def test_a_kernel_leads_to_the_frames_and_the_site_of_its_call(frames, site):
    trace = trace_of(**launches(launched("gemm", 1, 5, 9, stack=frames)))
    (stack_id,) = stack_ids(trace)
    stacks = stacks_of(trace, Progress())
    assert stacks.frames(stack_id) == frames
    assert stacks.site(stack_id) == site


def test_a_stack_of_the_work_itself_stands_before_that_of_its_call():
    calls = [
        event("cudaGraphLaunch", 1, 2, correlation=1, stack=[user_line(30)]),
        event("cudaLaunchKernel", 3, 4, correlation=2),
    ]
    kernels = [
        event("captured", 5, 6, correlation=1, stack=[user_line(12)]),
        event("unknown node", 6, 7, correlation=1),
        event("no stack", 7, 8, correlation=2),
    ]
    trace = trace_of(api_calls=calls, kernels=kernels)
    stacks = stacks_of(trace, Progress())
    assert [stacks.site(stack_id).user_line for stack_id in stack_ids(trace)] == [12, 30, None]


def test_processes_share_equal_stacks():
    ranks = [process(**launches(launched("gemm", 1, 5, 9, stack=[user_line(3), ADDMM]))) for _ in range(2)]
    trace = trace_of(*ranks)
    assert len(set(stack_ids(trace))) == 1
    assert len(trace.query("FROM stacks")) == 2
    assert Need.STACKS in trace.offers


def test_a_session_without_stacks_says_so():
    assert Need.STACKS not in trace_of(**launches(launched("gemm", 1, 5, 9))).offers
