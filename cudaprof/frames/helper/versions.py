"""What cudaprof expects of RenderDoc.

This module does not import RenderDoc, so it serves cudaprof's own process as well as the helper process.
"""

import os
import sys
from operator import attrgetter
from typing import Any

SUPPORTED = "cudaprof is made for RenderDoc 1.24."
UNSUPPORTED_STATUS = 78  # The exit code for any other version: EX_CONFIG of sysexits.h.
# A captured program listens on the first of these ports that is free. native/loopback.cpp repeats the range.
PORTS = range(38920, 38928)
# Names in RenderDoc's module that the helper needs.
_LACKING_IN_EARLIER_VERSIONS = ("ResultCode", "ShaderDebugTrace.instInfo")
_LACKING_IN_LATER_VERSIONS = ("BoundResource", "PipeState.GetBindpointMapping", "PipeState.GetConstantBuffer")
# In the versions that have this class, DebugPixel takes other arguments.
_CLASS_OF_LATER_VERSIONS = "DebugPixelInputs"


def exit_unless_supported(renderdoc: Any) -> None:
    """Ends the process with `UNSUPPORTED_STATUS` if RenderDoc's module lacks anything that the helper uses."""
    if _is_supported(renderdoc):
        return
    version = renderdoc.GetVersionString()
    print(f"RenderDoc {version} is not supported: it lacks calls that cudaprof uses. {SUPPORTED}", file=sys.stderr)
    sys.stderr.flush()
    os._exit(UNSUPPORTED_STATUS)  # RenderDoc's destructors may crash or hang.


def _is_supported(renderdoc: Any) -> bool:
    """Checks the module's names and not its version, since a build between two releases may have the API of either."""
    try:
        for name in (*_LACKING_IN_EARLIER_VERSIONS, *_LACKING_IN_LATER_VERSIONS):
            attrgetter(name)(renderdoc)
    except AttributeError:
        return False
    return not hasattr(renderdoc, _CLASS_OF_LATER_VERSIONS)
