"""What NCCL launched, for the sources that have its NVTX ranges."""
