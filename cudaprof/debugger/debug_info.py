"""Whether a program can be followed line by line."""

from pathlib import Path

from cudaprof.compiler.locating import mentions
from cudaprof.compiler.toolkit import run_tool
from cudaprof.system.progress import Progress

HOW_TO_BUILD = "Build it with `nvcc -g -G`. With NVRTC give -G, and for a PyTorch extension add it to nvcc's flags."
NO_LINES = f"This code has no debug information, so there are instructions but no lines or variables. {HOW_TO_BUILD}"


def lacks_debug_info(program: Path, progress: Progress) -> bool:
    """Returns whether a program holds kernels, and none of them has debug information.

    A program that loads its kernels at run time, such as Python, gives False. The lack shows at a stop in a kernel.
    """
    if not mentions(program, ".nv_fatbin"):
        return False
    succeeded, output = run_tool("cuobjdump", ["-res-usage", str(program)], progress)
    return succeeded and "has debug info" not in output
