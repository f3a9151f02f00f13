"""`cudaprof window`. Qt is imported only once the system is known to have what it needs."""

import gc
from typing import Annotated

import typer

from cudaprof.errors import CudaprofError


def window(
    sources: Annotated[
        list[str] | None, typer.Argument(metavar="[SOURCE...]", help="A project, trace files, and .cu files.")
    ] = None,
) -> None:
    """Open the window. This is what `cudaprof` does without a command."""
    gc.disable()  # Imports make many objects and no garbage. The window turns the collector on again.
    from cudaprof.gui.shell.requirements import check_window
    from cudaprof.gui.shell.starting import open_window
    from cudaprof.sessions.opening import Source

    parsed = [Source.parse(source) for source in sources or []]
    for source in parsed:
        if not source.host and not source.path.exists():
            raise CudaprofError(f"{source.path} does not exist.")
    check_window()

    open_window(parsed)
