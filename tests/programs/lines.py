"""Launches kernels in the way that its argument names. Each line that should be named ends in a mark."""

import os
import sys

STEPS = 10


def graph():
    import torch

    x = torch.ones(512, 512, device="cuda")
    y = x.clone()
    (x @ x).sin()
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        product = x @ x  # graph
        y.copy_(product.sin())  # graph
    for _ in range(STEPS):
        captured.replay()
    torch.cuda.synchronize()


def compiled():
    import torch

    class Block(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.up = torch.nn.Linear(256, 256)

        def forward(self, x):
            x = self.up(x)  # compiled
            return x.softmax(-1)  # compiled

    model = torch.compile(Block().cuda())
    x = torch.randn(64, 256, device="cuda")
    for _ in range(STEPS):
        model(x).backward(x)
    torch.cuda.synchronize()


def jax():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    @jax.jit
    def layers(x):
        for _ in range(8):
            x = jax.nn.softmax(x @ x)
        return x

    x = layers(jax.numpy.ones((256, 256)))
    for _ in range(STEPS):
        x = layers(x)  # jax
        x = layers(x).block_until_ready()  # jax


def cupy():
    import cupy

    x = cupy.ones((512, 512))
    for _ in range(STEPS):
        y = x * 2  # cupy
        float(y.sum())  # cupy


globals()[sys.argv[1]]()
