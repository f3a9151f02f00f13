"""Reads the traces of JAX's profiler."""
