"""An open RenderDoc capture: the state shared by all the questions that cudaprof asks this helper process."""

from collections.abc import Iterator
from typing import Any

import renderdoc as rd

from .describing import text_of
from .protocol import Answer

_NEEDS_LIKE_HARDWARE = "A capture replays only with a GPU and a driver like those that it was made with"
_UNSUPPORTED_API = "is of an API that RenderDoc cannot replay here. Direct3D needs Windows"
_OTHER_VERSION = "is from another version of RenderDoc. Capture it again with this one"
_DAMAGED = "is damaged or cut short"
# For each of RenderDoc's result codes: the rest of a message that begins with the capture's title.
_WHY_NOT_OPENED = {
    "APIHardwareUnsupported": f"was made on other hardware. {_NEEDS_LIKE_HARDWARE}",
    "APIInitFailed": f"cannot be replayed, since no driver here starts for its API. {_NEEDS_LIKE_HARDWARE}",
    "APIReplayFailed": f"cannot be replayed here. {_NEEDS_LIKE_HARDWARE}",
    "APIUnsupported": _UNSUPPORTED_API,
    "APIIncompatibleVersion": _OTHER_VERSION,
    "FileIncompatibleVersion": _OTHER_VERSION,
    "FileCorrupted": _DAMAGED,
    "APIDataCorrupted": _DAMAGED,
    "FileIOFailed": _DAMAGED,
    "CompressionFailed": _DAMAGED,
}
# The device is named within a capture's first chunks, under Vulkan's key or OpenGL's.
_CHUNKS_THAT_NAME_DEVICE = 8
_DEVICE_KEYS = ("deviceName", "renderer")


class Refused(Exception):
    """A question cannot be answered. The exception's text is for the user."""


class Capture:
    """A capture that is being replayed. `title` is what messages call it.

    RenderDoc calls a draw, a dispatch, a copy or a marker an action, and a stored API call a chunk.
    """

    def __init__(self, path: str, title: str) -> None:
        self._file = rd.OpenCaptureFile()
        controller = _start_replay(self._file, path, title)
        self.controller = controller
        self.is_opengl = controller.GetAPIProperties().pipelineType == rd.GraphicsAPI.OpenGL
        self.chunks = controller.GetStructuredFile().chunks
        self._root_actions = controller.GetRootActions()  # Kept, since their descendants are freed with them.
        self.actions = {action.eventId: action for action in _with_descendants(self._root_actions)}
        self.textures = {texture.resourceId: texture for texture in controller.GetTextures()}
        self.buffer_bytes = {buffer.resourceId: buffer.length for buffer in controller.GetBuffers()}
        self._names = {resource.resourceId: text_of(resource, "name") for resource in controller.GetResources()}
        self._resources_by_key: dict[str, Any] = {}
        self._replayed_event: Any = None
        self._output: Any = None

    def about(self) -> Answer:
        """Returns the capture's API and device, and what the replay can do."""
        properties = self.controller.GetAPIProperties()
        return {
            "api": self._file.DriverName(),
            "vendor": rd.GPUVendor(properties.vendor).name,
            "device": self._device_name(),
            "is_degraded": properties.degraded,
            "debugs_shaders": properties.shaderDebugging,
        }

    def go_to(self, event: int) -> Any:
        """Replays the frame up to an event, unless the replay is there already, and returns the pipeline's state."""
        if event != self._replayed_event:
            even_if_current = True
            self.controller.SetFrameEvent(event, even_if_current)
            self._replayed_event = event
        status = self.controller.GetFatalErrorStatus()
        if not status.OK():
            # The replay cannot go on. The helper ends, and cudaprof quotes its last line.
            print(status.Message(), flush=True)
            raise SystemExit
        return self.controller.GetPipelineState()

    def forget_position(self) -> None:
        """Makes the next `go_to` replay. Call it after overlays, counters or the like overwrite the render targets."""
        self._replayed_event = None

    def new_output(self, width: int, height: int) -> Any:
        """Returns a surface that RenderDoc can draw a texture on. The previous one is closed."""
        if self._output:
            self._output.Shutdown()
        window = rd.CreateHeadlessWindowingData(width, height)
        self._output = self.controller.CreateOutput(window, rd.ReplayOutputType.Texture)
        return self._output

    def name(self, resource: Any) -> str:
        if resource in self._names:
            return self._names[resource]
        return "none" if is_null(resource) else "unnamed"

    def register(self, resource: Any) -> str:
        """Remembers a resource, and returns a *key*: a text by which cudaprof can name it in a later question."""
        key = str(resource)
        self._resources_by_key[key] = resource
        return key

    def resource(self, key: str) -> Any:
        """Returns the resource for which `register` gave this key."""
        return self._resources_by_key[key]

    def _device_name(self) -> str:
        for chunk in self.chunks[:_CHUNKS_THAT_NAME_DEVICE]:
            for key in _DEVICE_KEYS:
                if name := chunk.FindChildRecursively(key):
                    return str(name.AsString())
        return ""


def is_null(resource: Any) -> bool:
    return bool(resource == rd.ResourceId.Null())


def _start_replay(file: Any, path: str, title: str) -> Any:
    """Opens a capture in `file`, and returns RenderDoc's controller for its replay."""
    _require_opened(file.OpenFile(path, "rdc", None), title)
    if file.LocalReplaySupport() == rd.ReplaySupport.Unsupported:
        raise Refused(f"{title} {_UNSUPPORTED_API}; this is {file.DriverName()}.")
    result, controller = file.OpenCapture(rd.ReplayOptions(), None)
    _require_opened(result, title)
    return controller


def _require_opened(result: Any, title: str) -> None:
    if not result.OK():
        why = _WHY_NOT_OPENED.get(rd.ResultCode(result.code).name, "cannot be opened")
        first_line = result.Message().strip().partition("\n")[0]
        raise Refused(f"{title} {why}. RenderDoc says: {first_line}")


def _with_descendants(actions: Any) -> Iterator[Any]:
    for action in actions:
        yield action
        yield from _with_descendants(action.children)
