"""The images that an event draws into (its targets) and the textures that it uses, as they are after the event.

`pipe` is RenderDoc's `PipeState` at the event, and `action` describes that draw, dispatch, copy or clear.
An image's title, such as "Colour 0" or "Depth", identifies it within its event.
"""

from dataclasses import dataclass
from typing import Any

import renderdoc as rd

from .bindings import bindings, level_and_layer, shader_stages
from .capture import Capture, Refused
from .describing import format_fields
from .protocol import Answer

_OWN_TYPE = rd.CompType.Typeless  # Has RenderDoc read a texture as its format says, without a cast.
_SCALE_TO_FIT = -1


@dataclass(frozen=True)
class _Image:
    """One level and layer of a texture. `part` is RenderDoc's `Subresource`, of level, layer and sample.

    `is_input` is true for a texture that a shader has bound, and false for a target.
    """

    resource: Any
    part: Any
    is_input: bool = False


def picture(capture: Capture, event: int, wanted_title: str) -> Answer:
    """Returns the pixels of the event's image with that title, or else of the event's first image."""
    images = _images(capture, event)
    if not images:
        raise Refused("Nothing has been drawn into an image yet.")
    title = wanted_title if wanted_title in images else next(iter(images))
    image = images[title]
    texture = capture.textures[image.resource]
    answer = {
        "targets": list(images),
        "target": title,
        "is_input": image.is_input,
        "name": capture.name(image.resource),
        "size": _size(texture, image),
        "format": format_fields(texture.format),
        "bottom_up": capture.is_opengl,
        "samples": texture.msSamp,
    }
    if capture.is_opengl and texture.format.compType == rd.CompType.Depth:
        return answer | _depth_as_grey(capture, texture, image)
    return answer | _raw_pixels(capture, texture, image)


def pixel(capture: Capture, event: int, title: str, x: int, y: int) -> Answer:
    """Returns one pixel's depth. Call this only for OpenGL, since it crashes Mesa's software Vulkan."""
    image = _images(capture, event)[title]
    value = capture.controller.PickPixel(image.resource, x, y, image.part, _OWN_TYPE)
    return {"value": value.floatValue[0]}


def coverage(capture: Capture, event: int, title: str) -> Answer:
    """Returns an image of four half floats a pixel, in which red is 0 where the draw did not reach."""
    image = _images(capture, event)[title]
    output = capture.new_output(1, 1)  # Only its overlay is read, which has the texture's size.
    display = _display_of(image)
    display.overlay = rd.DebugOverlay.Drawcall
    output.SetTextureDisplay(display)
    data = capture.controller.GetTextureData(output.GetDebugOverlayTexID(), image.part)
    display.overlay = rd.DebugOverlay.NoOverlay
    output.SetTextureDisplay(display)
    capture.forget_position()
    return {"bytes": data}


def _images(capture: Capture, event: int) -> dict[str, _Image]:
    """Returns an event's targets and then its shaders' textures, by their titles.

    An event that has no target gets the targets of the latest earlier event that has any.
    """
    pipe = capture.go_to(event)
    action = capture.actions[event]
    images = _only_textures(capture, _targets(pipe, action))
    earlier = action
    while earlier and not images:
        images = _only_textures(capture, _outputs(earlier))
        earlier = earlier.previous
    for stage in shader_stages(pipe, action):
        for binding in bindings(capture, pipe, stage):
            if binding.bound.resourceId in capture.textures:
                images[f"Texture {binding.name}"] = _bound_image(binding.bound, is_input=True)
    return images


def _only_textures(capture: Capture, images: dict[str, _Image]) -> dict[str, _Image]:
    """Leaves out unbound targets, and the buffers that a copy may read or write."""
    return {title: image for title, image in images.items() if image.resource in capture.textures}


def _targets(pipe: Any, action: Any) -> dict[str, _Image]:
    """Returns what a draw renders into, or the destination and source of a copy or a clear. A dispatch has none."""
    targets = {}
    if action.flags & rd.ActionFlags.Drawcall:
        for number, bound in enumerate(pipe.GetOutputTargets()):
            targets[f"Colour {number}"] = _bound_image(bound)
        targets["Depth"] = _bound_image(pipe.GetDepthTarget())
    elif not action.flags & rd.ActionFlags.Dispatch:
        targets["Destination"] = _Image(action.copyDestination, action.copyDestinationSubresource)
        targets["Source"] = _Image(action.copySource, action.copySourceSubresource)
        if action.flags & rd.ActionFlags.ClearDepthStencil and action.depthOut != action.copyDestination:
            targets["Depth"] = _first_level_and_layer(action.depthOut)
    return targets


def _outputs(action: Any) -> dict[str, _Image]:
    """Returns the targets that RenderDoc lists in the action itself. Unlike `_targets`, this needs no replay."""
    outputs = {f"Colour {number}": _first_level_and_layer(resource) for number, resource in enumerate(action.outputs)}
    outputs["Depth"] = _first_level_and_layer(action.depthOut)
    return outputs


def _bound_image(bound: Any, is_input: bool = False) -> _Image:
    level, layer = level_and_layer(bound)
    return _Image(bound.resourceId, rd.Subresource(level, layer, 0), is_input)


def _first_level_and_layer(resource: Any) -> _Image:
    return _Image(resource, rd.Subresource(0, 0, 0))


def _at_level(length: int, image: _Image) -> int:
    """Returns a texture's width, height or depth at an image's mip level."""
    return max(length >> int(image.part.mip), 1)


def _size(texture: Any, image: _Image) -> tuple[int, int]:
    return _at_level(texture.width, image), _at_level(texture.height, image)


def _display_of(image: _Image) -> Any:
    display = rd.TextureDisplay()
    display.resourceId = image.resource
    display.subresource = image.part
    return display


def _raw_pixels(capture: Capture, texture: Any, image: _Image) -> Answer:
    data = capture.controller.GetTextureData(image.resource, image.part)
    slice_count = _at_level(texture.depth, image)
    if slice_count > 1:  # A 3D texture comes whole.
        slice_bytes = len(data) // slice_count
        start = slice_bytes * min(image.part.slice, slice_count - 1)
        data = data[start : start + slice_bytes]
    # On OpenGL, a multisampled image may read as zeros whatever it holds. Such an image counts as unread.
    is_unread = capture.is_opengl and texture.msSamp > 1 and not data.strip(b"\0")
    return {"bytes": data, "is_unread": is_unread}


def _depth_as_grey(capture: Capture, texture: Any, image: _Image) -> Answer:
    """Has RenderDoc draw a depth image in grey, since OpenGL ES would read the image's bytes as zeros.

    The answer's `range` has the depths that are drawn as black and as white.
    """
    least, most = capture.controller.GetMinMax(image.resource, image.part, _OWN_TYPE)
    low = least.floatValue[0]
    high = most.floatValue[0]
    display = _display_of(image)
    display.scale = _SCALE_TO_FIT
    display.rangeMin, display.rangeMax = (low, high) if low < high else (0, 1)
    display.green = display.blue = display.alpha = False  # RenderDoc draws a lone channel as grey.
    output = capture.new_output(*_size(texture, image))
    output.SetTextureDisplay(display)
    output.Display()
    return {
        "bytes": output.ReadbackOutputTexture(),
        "range": (display.rangeMin, display.rangeMax),
        "is_unread": texture.msSamp > 1 and high == 0,
    }
