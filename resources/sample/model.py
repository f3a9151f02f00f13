"""A GPU-bound training loop for A/B pairs. usage: model.py fp32|bf16|wider [TRACE.json.gz]"""

import contextlib
import sys

import torch

variant = sys.argv[1]
torch.manual_seed(0)
layer = torch.nn.TransformerEncoderLayer(512, 8, 2304 if variant == "wider" else 2048, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 3).cuda()
optimizer = torch.optim.AdamW(model.parameters())
batch = torch.randn(64, 256, 512)
peer = torch.profiler.profile() if len(sys.argv) > 2 else contextlib.nullcontext()
label = torch.profiler.record_function if len(sys.argv) > 2 else torch.cuda.nvtx.range
with peer:
    for _ in range(12):
        with label("step"):
            with label("forward"), torch.autocast("cuda", torch.bfloat16, enabled=variant == "bf16"):
                loss = model(batch.cuda()).square().mean()
            with label("backward"):
                loss.backward()
            with label("optimizer"):
                optimizer.step()
                optimizer.zero_grad()
            loss.item()
if len(sys.argv) > 2:
    peer.export_chrome_trace(sys.argv[2])
