"""cudaprof, a profiler for CUDA programs. The names in `__all__` are its whole public Python API."""

from typing import TYPE_CHECKING, Any

from cudaprof.errors import CudaprofError

if TYPE_CHECKING:
    from cudaprof.api import (
        Communication,
        Comparison,
        Kernel,
        Memory,
        Profile,
        Steps,
        compare,
        compare_commands,
        open,
        pack,
        record,
        rerun,
        snapshot,
        trend,
    )

__all__ = [
    "Communication",
    "Comparison",
    "CudaprofError",
    "Kernel",
    "Memory",
    "Profile",
    "Steps",
    "compare",
    "compare_commands",
    "open",
    "pack",
    "record",
    "rerun",
    "snapshot",
    "trend",
]


def __getattr__(name: str) -> Any:
    # Loaded on demand, so that `cudaprof record` starts its program before NumPy, Arrow and DuckDB are imported.
    if name in __all__:
        from cudaprof import api

        return getattr(api, name)
    raise AttributeError(f"module 'cudaprof' has no attribute {name!r}")
