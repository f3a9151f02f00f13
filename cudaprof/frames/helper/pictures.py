"""The targets and textures of an event, as they are after it."""

from typing import Any

import renderdoc as rd

from .bindings import bound_resources
from .capture import Answer, Capture, Refused, described
from .state import stages

_UNCAST = rd.CompType.Typeless


def _targets(capture: Capture, event: int) -> dict[str, tuple[Any, Any]]:
    """An event that has none shows those of the last one that had."""
    pipe, action, whole = capture.go_to(event), capture.actions[event], rd.Subresource(0, 0, 0)

    def part(bound: Any) -> tuple[Any, Any]:
        return bound.resourceId, rd.Subresource(max(bound.firstMip, 0), max(bound.firstSlice, 0), 0)

    def kept(found: dict[str, tuple[Any, Any]]) -> dict[str, tuple[Any, Any]]:
        return {title: pair for title, pair in found.items() if pair[0] in capture.textures}

    found = {}
    if action.flags & rd.ActionFlags.Drawcall:
        found = {f"Colour {n}": part(bound) for n, bound in enumerate(pipe.GetOutputTargets())}
        found["Depth"] = part(pipe.GetDepthTarget())
    elif not action.flags & rd.ActionFlags.Dispatch:
        found["Destination"] = action.copyDestination, action.copyDestinationSubresource
        found["Source"] = action.copySource, action.copySourceSubresource
        if action.flags & rd.ActionFlags.ClearDepthStencil and action.depthOut != action.copyDestination:
            found["Depth"] = action.depthOut, whole
    found, earlier = kept(found), action
    while earlier and not found:
        found = {f"Colour {n}": (each, whole) for n, each in enumerate(earlier.outputs)}
        found, earlier = kept(found | {"Depth": (earlier.depthOut, whole)}), earlier.previous
    for stage in stages(pipe, action).values():
        found |= kept({f"Texture {name}": part(bound) for name, bound, _ in bound_resources(capture, pipe, stage)})
    return found


def _size(capture: Capture, resource: Any, part: Any) -> tuple[int, int]:
    texture = capture.textures[resource]
    return max(texture.width >> part.mip, 1), max(texture.height >> part.mip, 1)


def picture(capture: Capture, event: int, wanted: str) -> Answer:
    targets = _targets(capture, event)
    if not targets:
        raise Refused("Nothing has been drawn into an image yet.")
    title = wanted if wanted in targets else next(iter(targets))
    resource, part = targets[title]
    texture, (width, height), controller = (
        capture.textures[resource],
        _size(capture, resource, part),
        capture.controller,
    )
    answer: Answer = {
        "targets": list(targets),
        "target": title,
        "name": capture.name(resource),
        "size": (width, height),
    }
    answer |= {"format": described(texture.format), "bottom_up": capture.is_opengl, "samples": texture.msSamp}
    if capture.is_opengl and texture.format.compType == rd.CompType.Depth:  # OpenGL ES would read it as zeros.
        low, high = (each.floatValue[0] for each in controller.GetMinMax(resource, part, _UNCAST))
        answer["is_unread"] = texture.msSamp > 1 and not high
        display, output = rd.TextureDisplay(), capture.output(width, height)
        display.resourceId, display.subresource, display.scale = resource, part, -1
        display.rangeMin, display.rangeMax = (low, high) if low < high else (0, 1)
        display.green = display.blue = display.alpha = False
        output.SetTextureDisplay(display)
        output.Display()
        return answer | {"range": (display.rangeMin, display.rangeMax), "bytes": output.ReadbackOutputTexture()}
    data = controller.GetTextureData(resource, part)
    if (slices := max(texture.depth >> part.mip, 1)) > 1:
        data = data[len(data) // slices * min(part.slice, slices - 1) :][: len(data) // slices]
    return answer | {"bytes": data, "is_unread": capture.is_opengl and texture.msSamp > 1 and not data.strip(b"\0")}


def pixel(capture: Capture, event: int, target: str, x: int, y: int) -> Answer:
    """Only for OpenGL's depth. With Mesa's software Vulkan, it crashes."""
    resource, part = _targets(capture, event)[target]
    return {"value": capture.controller.PickPixel(resource, x, y, part, _UNCAST).floatValue[0]}


def coverage(capture: Capture, event: int, target: str) -> Answer:
    """Four half floats a pixel. Red is 0 where the draw did not reach."""
    resource, part = _targets(capture, event)[target]
    display, output = rd.TextureDisplay(), capture.output(1, 1)
    display.resourceId, display.subresource, display.overlay = resource, part, rd.DebugOverlay.Drawcall
    output.SetTextureDisplay(display)
    data = capture.controller.GetTextureData(output.GetDebugOverlayTexID(), part)
    display.overlay = rd.DebugOverlay.NoOverlay
    output.SetTextureDisplay(display)
    capture.spoil()
    return {"bytes": data}
