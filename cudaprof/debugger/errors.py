"""The two ways in which a debugger fails."""

from cudaprof.errors import CudaprofError


class Refused(CudaprofError):
    """What was asked cannot be done. Debugging goes on."""


class DebuggerGone(CudaprofError):
    """The debugger has ended, and the program with it."""
