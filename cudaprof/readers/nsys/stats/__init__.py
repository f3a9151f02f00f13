"""Reads what `nsys stats` prints of CUDA: summaries as totals, and traces as single calls."""
