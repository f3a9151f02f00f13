"""The CUDA calls in which the host does nothing but wait for the GPU."""

WAITING_CALLS = r"^(cuda(Device|Stream|Event|Thread)|cu(Ctx|Stream|Event))Synchronize"
