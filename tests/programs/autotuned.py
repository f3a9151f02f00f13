"""An autotuned Triton kernel. With the argument `slow`, one of its loads is strided, and with `fixed` it is not.

With `--apart`, each variant leaves out another number of rows, so that a profiler can tell them apart by their grids.
"""

import sys

import torch
import triton
import triton.language as tl

WIDTH = 8192
CONFIGS = [triton.Config({"block": block}, num_warps=warps) for block in (256, 1024, 4096) for warps in (4, 8)]


@triton.autotune(CONFIGS, key=["width"])
@triton.jit
def scale_rows(x, gates, y, width, row_stride, column_stride, block: tl.constexpr):
    row = tl.program_id(0)
    for start in range(0, width, block):
        columns = start + tl.arange(0, block)
        value = tl.load(x + row * width + columns)
        gate = tl.load(gates + row * row_stride + columns * column_stride)  # FAULT
        tl.store(y + row * width + columns, value * tl.sigmoid(gate))


def grid(variant):
    rows_left_out = variant["block"] // 256 if "--apart" in sys.argv else 0
    return (WIDTH - rows_left_out,)


x = torch.randn(WIDTH, WIDTH, device="cuda")
gates = torch.randn_like(x)
y = torch.empty_like(x)
if sys.argv[1] == "slow":
    gates = gates.t()
for _ in range(50):
    scale_rows[grid](x, gates, y, WIDTH, *gates.stride())
    sums = y.sum(1)
torch.cuda.synchronize()
