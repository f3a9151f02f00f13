"""One Triton kernel in variants that differ in registers alone, and products of several kinds."""

import torch
import triton
import triton.language as tl


@triton.jit
def scale_rows(x, y, width, block: tl.constexpr):
    for start in range(0, width, block):
        at = tl.program_id(0) * width + start + tl.arange(0, block)
        tl.store(y + at, tl.sigmoid(tl.load(x + at)))


@triton.jit(debug=True)
def checked(x):
    tl.device_assert(tl.load(x) < 1000, "too large")


x = torch.randn(8192, 8192, device="cuda")
y = torch.empty_like(x)
for block in (256, 1024, 8192):
    for _ in range(4):
        scale_rows[(8192,)](x, y, 8192, block, num_warps=4)
checked[(1,)](x)

integers = torch.ones(4096, 4096, device="cuda", dtype=torch.int8)
torch._int_mm(integers, integers.t())
eights = integers.to(torch.float8_e4m3fn)
one = torch.ones((), device="cuda")
torch._scaled_mm(eights, eights.t(), one, one, out_dtype=torch.bfloat16)
torch.cuda.synchronize()
