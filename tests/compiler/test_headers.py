"""Finding the source in which a header's kernels are compiled."""

from logs import written
from support import cudaprof_json, needs_nvcc

from cudaprof.compiler.locating import unit_of
from cudaprof.system.progress import Progress

TEMPLATE = "#pragma once\ntemplate <int W> __global__ void blend(float *v) { v[threadIdx.x] *= W; }\n"


@needs_nvcc
def test_a_kernel_is_found_through_another_header_past_a_source_that_does_not_use_it():
    written('#include "kernels/blend.cuh"\n', "app/all.cuh")
    written('#include "kernels/blend.cuh"\n', "app/unused.cu")
    written('#include "all.cuh"\nvoid go(float *v) { blend<3><<<1, 32>>>(v); }\n', "app/main.cu")
    header = written(TEMPLATE, "app/kernels/blend.cuh")
    kernels = cudaprof_json("analyze", header, "--arch=sm_90")["kernels"]
    assert [kernel["name"] for kernel in kernels] == ["void blend<3>(float*)"]


def test_headers_that_include_each_other_and_namesakes_do_not_mislead():
    written('#include "two.h"\n#include "kernels/blend.cuh"\n', "app/one.h")
    written('#include "one.h"\n', "app/two.h")
    written('#include "other/blend.cuh"\n', "app/namesake.cu")
    header = written(TEMPLATE, "app/kernels/blend.cuh").resolve()
    assert unit_of(header, [], Progress()) == header
    written('#include "../two.h"\n', "app/src/main.cu")
    assert unit_of(header, [], Progress()).name == "main.cu"
