"""Ways to use, and to run out of, GPU memory. The argument names one of them."""

import contextlib
import os
import signal
import sys

GIB = 1 << 30


def leak():
    """Keeps 256 MiB more in each step, until it dies."""
    import torch

    torch.cuda.set_per_process_memory_fraction(8 * GIB / torch.cuda.mem_get_info()[1])
    layer = torch.nn.Linear(4096, 4096).cuda()
    optimizer = torch.optim.Adam(layer.parameters())
    x = torch.randn(16384, 4096, device="cuda")
    outputs = []
    while True:
        layer(x).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        outputs.append(layer(x).detach())  # leak


def caught():
    """Halves its batch until that fits."""
    import torch

    torch.cuda.set_per_process_memory_fraction(3 * GIB / torch.cuda.mem_get_info()[1])
    rows = 1 << 24
    while True:
        with contextlib.suppress(torch.OutOfMemoryError):
            batch = torch.ones(rows, 256, device="cuda")  # caught
            break
        rows //= 2
    for _ in range(20):
        batch.mul_(0.5).sum().item()


def fragmented():
    """Leaves a small tensor in each large segment, and then asks for a larger one."""
    import torch

    torch.cuda.set_per_process_memory_fraction(4.5 * GIB / torch.cuda.mem_get_info()[1])
    large = [torch.ones(GIB, dtype=torch.uint8, device="cuda") for _ in range(4)]
    small = []
    while large:
        large.pop()
        small.append(torch.ones(GIB * 6 // 10, dtype=torch.uint8, device="cuda"))
    torch.ones(GIB * 12 // 10, dtype=torch.uint8, device="cuda")  # fragmented


def retries():
    """Each step needs the memory that the allocator has cached in another shape."""
    import torch

    torch.cuda.set_per_process_memory_fraction(4.5 * GIB / torch.cuda.mem_get_info()[1])
    for step in range(40):
        torch.ones(3 * GIB + step * (16 << 20), dtype=torch.uint8, device="cuda").add_(1)  # retries
    torch.cuda.synchronize()
    print("retries", torch.cuda.memory_stats()["num_alloc_retries"])


def cache():
    """Keeps the last twenty results."""
    import torch

    x = torch.randn(4096, 4096, device="cuda")
    recent = []
    for _ in range(80):
        recent = [*recent[-19:], (x @ x).relu()]
    torch.cuda.synchronize()


def gradients():
    """Accumulates over two batches. Its activations are as large as its weights."""
    import torch
    from torch.utils.checkpoint import checkpoint

    layers = [torch.nn.Linear(2048, 2048, bias=False) for _ in range(3)]
    model = torch.nn.Sequential(torch.nn.Embedding(2048, 2048), layers[0], torch.nn.Tanh(), *layers[1:]).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    tokens = torch.arange(2048, device="cuda")
    for _ in range(5):
        model(tokens).sum().backward()
        checkpoint(model, tokens, use_reentrant=False).sum().backward()
        print("gradients", sum(parameter.grad.nbytes for parameter in model.parameters()))
        optimizer.step()
        optimizer.zero_grad()


def killed():
    import torch

    kept = [torch.ones(1 << 20, device="cuda") for _ in range(5)]
    kept.append(torch.empty(GIB, dtype=torch.uint8, device="cuda"))  # killed
    os.kill(os.getpid(), signal.SIGKILL)


def jax_refused():
    import jax.numpy as jnp

    kept = jnp.ones(GIB // 4).block_until_ready()
    with contextlib.suppress(RuntimeError, ValueError):
        jnp.tile(kept, (6, 1)).block_until_ready()  # jax_refused


def cupy_refused():
    import cupy

    cupy.get_default_memory_pool().set_limit(size=2 * GIB)
    kept = cupy.ones(GIB, dtype="uint8")
    cupy.tile(kept, 6)  # cupy_refused


def jax():
    import jax.numpy as jnp

    x = jnp.ones((1024, 1024))
    for _ in range(20):
        x = jnp.tanh(x @ x)
    x.block_until_ready()


def cupy():
    import cupy

    x = cupy.ones((1024, 1024), dtype="float32")
    for _ in range(20):
        x = cupy.tanh(x @ x)
    x.get()


globals()[sys.argv[1]]()
