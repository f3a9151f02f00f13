"""`hiccup.py AT UNTIL`: a training loop with batches of changing length, and one slow step after AT seconds."""

import itertools
import os
import sys
import time

import torch

hiccup_s, end_s = map(float, sys.argv[1:])
layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 6).cuda()
optimizer = torch.optim.AdamW(model.parameters())
print(os.getpid(), flush=True)
started_s = time.monotonic()
for step in itertools.takewhile(lambda _: time.monotonic() < started_s + end_s, itertools.count()):
    with torch.cuda.nvtx.range(f"step {step}"):
        loss = model(torch.randn(8, 64 + step % 128, 256, device="cuda")).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        loss.item()
    if time.monotonic() > started_s + hiccup_s:
        hiccup_s = end_s + 1
        time.sleep(0.3)  # FAULT
print(f"steps={step}")
