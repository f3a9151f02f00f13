"""What cudaprof expects of RenderDoc. This module does not import it, so cudaprof's own Python may import this."""

import os
import sys
from operator import attrgetter
from typing import Any

SUPPORTED = "cudaprof is made for RenderDoc 1.24."
UNSUPPORTED_STATUS = 78
# A captured program listens on the first of these that is free. native/loopback.cpp has them too.
PORTS = range(38920, 38928)
# Earlier versions lack the first two of these, and later ones the others.
_NEEDED = (
    "ResultCode",
    "ShaderDebugTrace.instInfo",
    "BoundResource",
    "PipeState.GetBindpointMapping",
    "PipeState.GetConstantBuffer",
)
# With this class, DebugPixel takes other arguments.
_TOO_NEW = "DebugPixelInputs"


def exit_unless_supported(renderdoc: Any) -> None:
    """Goes by the calls that the module has, since a build between two releases may have either's."""
    try:
        attrgetter(*_NEEDED)(renderdoc)
        if not hasattr(renderdoc, _TOO_NEW):
            return
    except AttributeError:
        pass
    version = renderdoc.GetVersionString()
    print(f"RenderDoc {version} is not supported: it lacks calls that cudaprof uses. {SUPPORTED}", file=sys.stderr)
    sys.stderr.flush()
    os._exit(UNSUPPORTED_STATUS)  # RenderDoc's destructors may crash or hang.
