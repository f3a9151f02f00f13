"""Finding the file that defines a kernel, and the source in which a header is compiled."""

from pathlib import Path

from logs import written
from support import cudaprof_json, needs_nvcc

from cudaprof.compiler.locating import files_defining, unit_of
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


def write(path, text=""):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, "utf-8")
    return Path(path).resolve()


def test_a_kernel_s_definition_is_found_and_the_program_tells_copies_apart(tmp_path):
    text = "template <int N>\n__global__ void __launch_bounds__(64)\nblur(float* p) {}"
    old, new = write("old/first.cu", text), write("src/second.cu", text)
    write("src/user.cu", '#include "../lib/blur.cuh"\nvoid f() { blur<<<1, 1>>>(0); }')
    header = write("lib/blur.cuh", "__global__ void blur(float*);\n__global__ void blurry() {}")

    def found(program):
        return set(files_defining("void img::blur<3>(float*)", [tmp_path], write("app", program), Progress()))

    assert [found(text) for text in ("", "tmpxft_01-6_second.cudafe1.cpp", f"\0{old}\0")] == [{old, new}, {new}, {old}]
    assert unit_of(header, [], Progress()).name == "user.cu"
