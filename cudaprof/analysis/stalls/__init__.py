"""What the warps of a kernel wait for, by instruction and by source line, from the samples of the stall pass.

Start with `sampled.sampled_kernels`, which lists the kernels, and `profile.kernel_stalls`, which has one kernel's lines
and instructions. Their results are in `results.py`.
"""
