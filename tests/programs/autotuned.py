"""An autotuned Triton kernel. With the argument `slow`, one of its loads is strided, and with `fixed` it is not."""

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


x = torch.randn(WIDTH, WIDTH, device="cuda")
gates = torch.randn_like(x)
y = torch.empty_like(x)
if sys.argv[1] == "slow":
    gates = gates.t()
for _ in range(50):
    scale_rows[(WIDTH,)](x, gates, y, WIDTH, *gates.stride())
    sums = y.sum(1)
torch.cuda.synchronize()
