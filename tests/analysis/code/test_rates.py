import json

import pytest
from traces import HOPPER, event, launched, launches, process, records, trace_of, user_line

from cudaprof.analysis.catalogue import table_kind
from cudaprof.analysis.query.filtering import filtered
from cudaprof.hardware.gpu import Gpu
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Filter
from cudaprof.trace.stacks import Frame, FrameKind

# One multiprocessor at 1 GHz, so that a peak in operations per nanosecond is that per cycle.
GPU = Gpu(HOPPER.identity, "H200", HOPPER.gpu.attributes | {"multiprocessor_count": 1, "clock_rate": 1_000_000})
SQUARE = [100, 100]
OPERATIONS = 2 * 100**3


def call(operator, start_ns, end_ns, shapes=(SQUARE, SQUARE), dtype="bfloat16"):
    types = json.dumps([dtype] * len(shapes))
    return event(f"aten::{operator}", start_ns, end_ns, shapes=json.dumps(shapes), types=types)


def kernel(at_ns, gpu_ns, name="gemm", operator="mm", **fields):
    stack = [user_line(3), Frame(FrameKind.OPERATOR, f"aten::{operator}")]
    return launched(name, at_ns, 10_000, 10_000 + gpu_ns, stack=stack, **fields)


def trace_with(calls, *kernels, others=()):
    trace = trace_of(process(operator_calls=calls, **launches(*kernels)), *others)
    trace.gpus = [GPU]
    return trace


def rows(trace, key, *fields):
    return records(table_kind(key).build(trace, NameStyle.FULL, Progress()), *fields)


def test_the_rate_is_that_of_the_calls_whose_shapes_are_known():
    other_process = process(**launches(kernel(15, 7000)))
    kernels = [kernel(15, 1000), kernel(16, 7000, thread=2), kernel(25, 7000)]
    trace = trace_with([call("mm", 10, 20)], *kernels, others=[other_process])
    for key in ("lines", "operators", "shapes"):
        ((rate, share),) = rows(trace, key, "flops_per_s", "peak_percent")
        assert (rate, share) == pytest.approx((OPERATIONS / 1e-6, 100 * 2000 / 4096))
    assert rows(trace, "shapes", "shapes", "arithmetic", "calls", "mean_ns") == [("100×100, 100×100", "BF16", 1, 1000)]


def test_nested_calls_count_once_and_only_kernels_that_multiply():
    with_bias = [[100], SQUARE, SQUARE]
    calls = [call("_addmm_activation", 10, 30, with_bias), call("addmm", 12, 20, with_bias)]
    trace = trace_with(calls, kernel(15, 1000, operator="addmm"), kernel(25, 500, "relu", "relu_"))
    assert rows(trace, "operators", "name", "flops_per_s") == [("aten::addmm", 2e12), ("aten::relu_", None)]


@pytest.mark.parametrize(
    ("name", "arithmetic", "peak"),
    [
        ("sm90_xmma_gemm_f32f32_tf32f32_f32_tn_n", "TF32", 2048),
        ("sm80_xmma_gemm_f32f32_f32f32_f32_tn_n_ffma", "FP32", 256),
        ("a_new_library", "float32", None),
    ],
)
def test_the_kernel_tells_whether_float32_ran_on_tensor_cores(name, arithmetic, peak):
    trace = trace_with([call("mm", 10, 20, dtype="float32")], kernel(15, 10_000, name))
    assert rows(trace, "shapes", "arithmetic", "peak_percent") == [
        (arithmetic, peak and pytest.approx(100 * 200 / peak))
    ]


def test_a_row_has_no_rate_if_most_of_its_products_are_of_unknown_shapes():
    trace = trace_with([call("mm", 10, 20)], kernel(15, 1000), kernel(25, 9000, "fprop", "cudnn_convolution"))
    assert rows(trace, "lines", "flops_per_s", "peak_percent") == [(None, None)]
    assert rows(trace, "operators", "flops_per_s") == [(None,), (2e12,)]


def test_kernels_that_are_sampled_more_often_do_not_outweigh_the_others():
    decoding = [kernel(at_ns, 4000, "gemv") for at_ns in (35, 45, 55, 65)]
    trace = trace_with([call("mm", 10, 20), call("mm", 30, 40)], kernel(15, 1000), *decoding)
    assert rows(trace, "lines", "flops_per_s") == [(pytest.approx(5 * OPERATIONS / 17e-6),)]


def test_a_search_for_an_algorithm_does_not_lower_the_rate():
    search = [kernel(at_ns, 1000) for at_ns in range(11, 19)]
    trace = trace_with([call("mm", 10, 20), call("mm", 30, 40)], *search, kernel(35, 1000))
    assert rows(trace, "shapes", "calls", "flops_per_s") == [(1, 2e12)]


def test_a_filter_that_hides_some_of_a_calls_kernels_does_not_raise_its_rate():
    trace = trace_with([call("mm", 10, 20)], kernel(12, 750), kernel(15, 250, "reduce"))
    assert rows(filtered(trace, Filter(name="reduce"), Progress()), "lines", "flops_per_s") == [(2e12,)]
