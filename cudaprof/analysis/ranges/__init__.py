"""NVTX ranges, and the GPU work that was launched inside them."""
