"""Keeps the tensor cores, the DRAM and PCIe busy in turn, with pauses between them."""

import time

import torch

matrix = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
source = torch.ones(1 << 30, device="cuda")
target = torch.empty_like(source)
pinned = torch.ones(1 << 26, pin_memory=True)
for _ in range(3):
    for work, count in (
        (lambda: matrix @ matrix, 20),
        (lambda: target.copy_(source), 10),
        (lambda: target[: len(pinned)].copy_(pinned, non_blocking=True), 4),
    ):
        for _ in range(count):
            work()
        torch.cuda.synchronize()
        time.sleep(0.05)
