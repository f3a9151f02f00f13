"""Generates tokens from a CUDA graph until the file `stop` exists. Each request notes its prompt's length and time."""

import itertools
import time
from pathlib import Path

import torch

WIDTH, WORDS, TOKENS = 1024, 8000, 24
embedding = torch.nn.Embedding(WORDS, WIDTH).cuda()
layers = [torch.nn.Linear(WIDTH, WIDTH).cuda() for _ in range(6)]
head = torch.nn.Linear(WIDTH, WORDS).cuda()
token = torch.zeros(4, dtype=torch.long, device="cuda")


def decode():
    state = embedding(token)  # graph
    for layer in layers:
        state = layer(state)  # graph
        state = state.tanh()  # graph
    logits = head(state)  # graph
    token.copy_(logits.argmax(-1))  # graph


with torch.no_grad(), Path("requests").open("w", buffering=1) as log:
    decode()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        decode()
    for request in itertools.takewhile(lambda _: not Path("stop").exists(), itertools.count()):
        with torch.cuda.nvtx.range(f"request {request}"):
            torch.ones(1024 * (request % 500 + 1), device="cuda").cos()  # prompt
            for _ in range(TOKENS):
                graph.replay()
                token.tolist()
        print(request, time.time(), file=log)
