"""What the compiler makes of kernels. None of it needs a GPU."""
