"""Keeps other hosts away from RenderDoc, which would serve captures to anyone on every network interface.

A preloaded library moves RenderDoc's ports to 127.0.0.1. A process can lose that library and keep RenderDoc's Vulkan
layer, so `kept_local` also stops any process from binding those ports to the wildcard address, 0.0.0.0.
"""

import errno
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from cudaprof.collector import cupti
from cudaprof.collector.injection import can_be_preloaded
from cudaprof.errors import CudaprofError
from cudaprof.frames.helper.versions import PORTS

LOOPBACK_LIBRARY = cupti.LIBRARIES / "libcudaprof_loopback.so"


def loopback_library(scratch: Path) -> str:
    """Returns the library's path for LD_PRELOAD, or a link in `scratch` if that path has a space or a colon."""
    if not LOOPBACK_LIBRARY.exists():
        raise CudaprofError(
            "This cudaprof was built without the library that keeps RenderDoc off the network. "
            "Install g++, then install cudaprof again."
        )
    if can_be_preloaded(LOOPBACK_LIBRARY):
        return str(LOOPBACK_LIBRARY)
    link = scratch / LOOPBACK_LIBRARY.name
    link.symlink_to(LOOPBACK_LIBRARY)
    return str(link)


@contextmanager
def kept_local() -> Iterator[list[int]]:
    """Holds RenderDoc's ports on another loopback address than 127.0.0.1, and yields the sockets' descriptors.

    Linux then refuses to bind those ports to 0.0.0.0, but still allows them on 127.0.0.1.
    """
    # Each capture has an address of its own, so that several can run at once.
    third_byte, fourth_byte = os.urandom(2)
    address = f"127.1.{third_byte}.{fourth_byte}"
    with ExitStack() as stack:
        blockers = [stack.enter_context(socket.socket()) for _ in PORTS]
        for port, blocker in zip(PORTS, blockers, strict=True):
            try:
                blocker.bind((address, port))
            except OSError as error:
                if error.errno == errno.EADDRINUSE:
                    continue  # The port's present holder blocks RenderDoc just as well.
                raise CudaprofError(f"A capture needs the loopback interface: {error.strerror}.") from error
        yield [blocker.fileno() for blocker in blockers]
