"""For two ranks: each kind of collective with a size of its own, and then steps in which rank 1 is late."""

import argparse
import contextlib
import os
import time

import torch
import torch.distributed as group

SMALL_IN_STEP = 8


def floats(size_bytes):
    return torch.ones(size_bytes // 4, device="cuda")


def each_kind(rank):
    for size_bytes in (1 << 12, 1 << 16, 1 << 20, 1 << 24):
        group.all_reduce(floats(size_bytes))
    group.all_gather_into_tensor(floats(2 * 20_000), floats(20_000))
    group.reduce_scatter_tensor(floats(30_000), floats(2 * 30_000))
    group.broadcast(floats(40_000), 0)
    group.all_to_all_single(floats(2 * 50_000), floats(2 * 50_000))
    if rank == 0:
        group.send(floats(60_000), 1)
    else:
        group.recv(floats(60_000), 0)
    with group.distributed_c10d._coalescing_manager():
        group.all_reduce(floats(70_000))
        group.all_reduce(floats(10_000))
    sending = group.P2POp(group.isend, floats(90_000), 1 - rank)
    receiving = group.P2POp(group.irecv, floats(90_000), 1 - rank)
    for request in group.batch_isend_irecv([sending, receiving]):
        request.wait()
    torch.cuda.synchronize()


def replay_graph():
    first, second = floats(100_000), floats(110_000)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        for tensor in (first, second):
            group.all_reduce(tensor)
    for _ in range(3):
        graph.replay()
    torch.cuda.synchronize()
    graph.reset()


def train(rank, steps, delay_s):
    weights, gradients, norm = torch.ones(1024, 1024, device="cuda"), floats(1 << 21), floats(8)
    for _ in range(steps):
        weights @ weights
        if rank == 1:
            time.sleep(delay_s)
        group.all_reduce(gradients)
        for _ in range(SMALL_IN_STEP):
            group.all_reduce(norm)
        torch.cuda.synchronize()


parser = argparse.ArgumentParser()
parser.add_argument("store", help="a new file, through which the ranks find each other")
parser.add_argument("--delay", type=float, default=0.04, help="the seconds that rank 1 sleeps in each step")
parser.add_argument("--steps", type=int, default=20)
parser.add_argument("--traces", help="a folder, into which each rank writes a trace of torch.profiler")
options = parser.parse_args()

own_rank = int(os.environ["RANK"])
gpu = torch.device("cuda:0")
group.init_process_group("nccl", f"file://{options.store}", rank=own_rank, world_size=2, device_id=gpu)
with torch.profiler.profile(with_stack=True) if options.traces else contextlib.nullcontext() as profile:
    each_kind(own_rank)
    replay_graph()
    print("training", flush=True)
    train(own_rank, options.steps, options.delay)
if profile:
    profile.export_chrome_trace(f"{options.traces}/rank{own_rank}.json.gz")
group.destroy_process_group()
