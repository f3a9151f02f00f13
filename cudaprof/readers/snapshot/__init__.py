"""Reads the memory snapshots that PyTorch's `torch.cuda.memory._dump_snapshot` writes.

A snapshot has the allocator's segments and blocks as they were at its end, and perhaps a *history* of the latest
events. content.py loads it, history.py replays the events, and reader.py stores the result.
"""
