"""Small known workloads. The argument names one of those at the bottom, or a way to start worker processes."""

import multiprocessing
import os
import signal
import sys


def add_1000_times():
    import torch

    x = torch.zeros(16, device="cuda")
    for _ in range(1000):
        x += 1
    torch.cuda.synchronize()


def multiply():
    """In three precisions, and then once more from a graph."""
    import torch

    torch.manual_seed(0)
    for kind in (torch.bfloat16, torch.float16, torch.float32):
        x = torch.randn(4096, 4096, device="cuda", dtype=kind)
        product = x @ x
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        product.tanh_()
    graph.replay()
    print(product.sum().item())


def run_nccl():
    """Rank 1 multiplies three times as often as rank 0."""
    import torch
    import torch.distributed as group

    group.init_process_group("nccl", device_id=torch.device("cuda:0"))
    x, shared = torch.ones(4096, 4096, device="cuda"), torch.zeros(1024, device="cuda")
    for _ in range(40):
        for _ in range(1 + 2 * group.get_rank()):
            x @ x
        group.all_reduce(shared)
        torch.cuda.synchronize()
    group.destroy_process_group()


def run_cupy():
    import cupy

    kernel = cupy.RawKernel('extern "C" __global__ void cupy_probe(float* x) { *x += 1; }', "cupy_probe")
    x = cupy.zeros(1, dtype=cupy.float32)
    for _ in range(25):
        kernel((1,), (1,), (x,))
    assert x.item() == 25


def run_jax():
    import jax

    step = jax.jit(lambda x: jax.numpy.tanh(x) + 1)
    x = jax.numpy.zeros(1024)
    for _ in range(25):
        x = step(x)
    x.block_until_ready()


def run_triton():
    import torch
    import triton
    import triton.language as tl

    globals()["tl"] = tl  # Triton resolves a kernel's names in its module.

    @triton.jit
    def triton_probe(x):
        tl.store(x, tl.load(x) + 1)

    x = torch.zeros(1, device="cuda")
    for _ in range(25):
        triton_probe[(1,)](x)
    assert x.item() == 25


def run_workers(method):
    workers = [multiprocessing.get_context(method).Process(target=add_1000_times) for _ in range(2)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def run_torch_profiler():
    import torch

    add_1000_times()
    with torch.profiler.profile() as profile:
        add_1000_times()
    print("torch saw", sum(event.device_type.name == "CUDA" for event in profile.events()))
    add_1000_times()


def run_torch_profiler_first():
    import torch

    with torch.profiler.profile():
        add_1000_times()


def run_interrupted():
    add_1000_times()
    os.kill(os.getpid(), signal.SIGINT)
    signal.pause()


if __name__ == "__main__":
    if sys.argv[1] in multiprocessing.get_all_start_methods():
        run_workers(sys.argv[1])
    else:
        workloads = {"cupy": run_cupy, "jax": run_jax, "triton": run_triton, "ranks": add_1000_times}
        workloads |= {"interrupt": run_interrupted, "torch-profiler": run_torch_profiler}
        workloads |= {"torch-profiler-first": run_torch_profiler_first, "multiply": multiply, "nccl": run_nccl}
        workloads[sys.argv[1]]()
