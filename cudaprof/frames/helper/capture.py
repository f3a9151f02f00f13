"""An open capture, and what all questions about it share."""

from collections.abc import Iterator
from typing import Any

import renderdoc as rd

Answer = dict[str, Any]
# A name, a text or a list of numbers, a type, and members.
Node = tuple[str, Any, str, list[Any]]
_ELSEWHERE = "A capture replays only with a GPU and a driver like those that it was made with"
_WHY_NOT_OPENED = {
    "APIHardwareUnsupported": f"was made on other hardware. {_ELSEWHERE}",
    "APIInitFailed": f"cannot be replayed, since no driver here starts for its API. {_ELSEWHERE}",
    "APIReplayFailed": f"cannot be replayed here. {_ELSEWHERE}",
    "APIUnsupported": "is of an API that RenderDoc cannot replay here. Direct3D needs Windows",
    "APIIncompatibleVersion": "is from another version of RenderDoc. Capture it again with this one",
    "FileIncompatibleVersion": "is from another version of RenderDoc. Capture it again with this one",
    **dict.fromkeys(
        ("FileCorrupted", "APIDataCorrupted", "FileIOFailed", "CompressionFailed"), "is damaged or cut short"
    ),
}
_NUMBERS = {"Float": "f32v", "Double": "f64v", "Half": "f16v", "Bool": "u32v", "GPUPointer": "u64v"}
_NUMBERS |= {f"{s}{n}": f"{s.lower()}{b}v" for s in "SU" for n, b in dict(Byte=8, Short=16, Int=32, Long=64).items()}  # noqa: C408


class Refused(Exception):
    """Its text is for the user."""


def text_of(owner: Any, field: str) -> str:
    """A program may give any bytes, and RenderDoc's bindings raise at those that are not UTF-8."""
    try:
        return str(getattr(owner, field))
    except UnicodeDecodeError as error:
        return error.object.decode(errors="replace")


def walk(actions: Any) -> Iterator[Any]:
    for action in actions:
        yield action
        yield from walk(action.children)


def numbers(variable: Any) -> list[Any]:
    field = _NUMBERS.get(rd.VarType(variable.type).name)
    values = getattr(variable.value, field)[: max(variable.rows, 1) * variable.columns] if field else []
    return [float(value) for value in values] if field == "f16v" else list(values)


def type_name(own: Any) -> str:
    shape = f"{own.rows}x{own.columns}" if own.rows > 1 else str(own.columns) * (own.columns > 1)
    return str(rd.VarType(own.type).name.lower().replace("sint", "int") + shape)


def node(variable: Any, name: str = "") -> Node:
    if members := list(variable.members):
        return name or variable.name, "", "", [node(member) for member in members]
    return name or variable.name, numbers(variable), type_name(variable), []


def described(format: Any) -> Answer:
    return {
        **{"name": format.Name(), "packing": rd.ResourceFormatType(format.type).name, "is_bgra": format.BGRAOrder()},
        **{"kind": rd.CompType(format.compType).name, "count": format.compCount, "width": format.compByteWidth},
    }


class Capture:
    def open(self, path: str, title: str) -> Answer:
        self._file = file = rd.OpenCaptureFile()
        result = file.OpenFile(path, "rdc", None)
        if result.OK() and file.LocalReplaySupport() != rd.ReplaySupport.Unsupported:
            result, self.controller = file.OpenCapture(rd.ReplayOptions(), None)
        elif result.OK():
            raise Refused(f"{title} {_WHY_NOT_OPENED['APIUnsupported']}; this is {file.DriverName()}.")
        if not result.OK():
            why = _WHY_NOT_OPENED.get(rd.ResultCode(result.code).name, "cannot be opened")
            raise Refused(f"{title} {why}. RenderDoc says: {result.Message().strip().splitlines()[0]}")
        controller = self.controller
        self.api, self.chunks = file.DriverName(), controller.GetStructuredFile().chunks
        self._roots = controller.GetRootActions()
        self.actions = {action.eventId: action for action in walk(self._roots)}
        self.names = {each.resourceId: text_of(each, "name") for each in controller.GetResources()}
        self.textures = {each.resourceId: each for each in controller.GetTextures()}
        self.buffer_bytes = {each.resourceId: each.length for each in controller.GetBuffers()}
        self.ids: dict[str, Any] = {}
        self._event = -1
        self._output: Any = None
        properties = controller.GetAPIProperties()
        self.is_opengl = properties.pipelineType == rd.GraphicsAPI.OpenGL
        named = (chunk.FindChildRecursively(key) for chunk in self.chunks[:8] for key in ("deviceName", "renderer"))
        return {
            **{"api": self.api, "vendor": rd.GPUVendor(properties.vendor).name, "is_degraded": properties.degraded},
            "device": next((each.AsString() for each in named if each), ""),
            "debugs_shaders": properties.shaderDebugging,
        }

    def go_to(self, event: int) -> Any:
        """Gives the pipeline's state. Overlays and counters leave the targets spoilt, so they `spoil` the place."""
        if event != self._event:
            self.controller.SetFrameEvent(event, True)
            self._event = event
        if not (status := self.controller.GetFatalErrorStatus()).OK():
            print(status.Message(), flush=True)
            raise SystemExit
        return self.controller.GetPipelineState()

    def spoil(self) -> None:
        self._event = -1

    def output(self, width: int, height: int) -> Any:
        if self._output:
            self._output.Shutdown()
        self._output = self.controller.CreateOutput(
            rd.CreateHeadlessWindowingData(width, height), rd.ReplayOutputType.Texture
        )
        return self._output

    def name(self, resource: Any) -> str:
        return str(self.names.get(resource, "none" if resource == rd.ResourceId.Null() else "unnamed"))

    def key(self, resource: Any) -> str:
        self.ids[str(resource)] = resource
        return str(resource)
