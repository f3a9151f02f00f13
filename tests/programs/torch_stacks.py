"""PyTorch on the CPU, with operators that launch on the CUDA double. The argument names a scene.

A comment of the form `# name` marks a line that the tests expect.
"""

import ctypes
import os
import sys
import time

cuda = ctypes.CDLL("libcuda.so.1")
if sys.argv[1] == "late_import":
    cuda.cuInit(0)

import torch  # noqa: E402
import torch.autograd.profiler_legacy  # noqa: E402
from torch import nn  # noqa: E402
from torch.utils.checkpoint import checkpoint  # noqa: E402

if sys.argv[1] != "late_import":
    cuda.cuInit(0)

# The launch stands in a file of PyTorch's, as a real kernel's would, so that the user's line lies above it.
KERNEL = """
def negate(x):
    cuda.double_launch(b"negate", ctypes.c_uint64(1000))
    return x.clone()
"""
kernel = {"cuda": cuda, "ctypes": ctypes}
exec(compile(KERNEL, "/lib/site-packages/torch/kernel.py", "exec"), kernel)
# The gradient of a negation is a negation, so this launches in both passes.
library = torch.library.Library("aten", "IMPL")
library.impl("neg", kernel["negate"], "CPU")


class Up(nn.Module):
    def forward(self, x):
        return -x  # up


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.mlp = nn.ModuleDict({"up": Up()})

    def forward(self, x):
        return self.mlp["up"](x).exp()


class Net(nn.Module):
    def __init__(self, call_layer=lambda layer, x: layer(x)):
        super().__init__()
        self.layers = nn.ModuleList([Block(), Block()])
        self.call_layer = call_layer

    def forward(self, x):
        for layer in self.layers:
            x = self.call_layer(layer, x)
        return -x  # net


def batch():
    return torch.ones(3, 4, dtype=torch.bfloat16, requires_grad=True)


def training():
    Net()(batch()).sum().backward()


def late_import():
    cuda.double_load_module(os.devnull.encode())
    time.sleep(1)  # The collector's thread looks for PyTorch every few milliseconds.
    training()


def checkpointing():
    Net(lambda layer, x: checkpoint(layer, x, use_reentrant=False))(batch()).sum().backward()


def two_models():
    teacher, student = Net(), Net()
    student(teacher(batch()))


def own_profiler():
    with torch.autograd.profiler_legacy.profile() as profiler:
        training()
        torch.ones(1).item()
    assert {"aten::item", "aten::empty"} <= {event.name for event in profiler.function_events}


def workers():
    loader = torch.utils.data.DataLoader([torch.ones(4)] * 8, num_workers=1, multiprocessing_context="fork")
    for x in loader:
        x.neg()  # loop


globals()[sys.argv[1]]()
cuda.cuCtxSynchronize()
