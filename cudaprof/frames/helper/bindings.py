"""The textures and buffers that a shader has bound, and how."""

import re
import struct
from collections.abc import Iterator
from typing import Any

import renderdoc as rd

from .capture import Capture

_SHOWN_BYTES = 64
# The set, the binding, and the place in its array.
Slot = tuple[int, int, int]


def words(kind: Any, value: int) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", kind(value).name).lower()


def bound_resources(capture: Capture, pipe: Any, stage: Any) -> Iterator[tuple[str, Any, Slot]]:
    """By the shader's names for them."""
    shader, mapping = pipe.GetShaderReflection(stage), pipe.GetBindpointMapping(stage)
    for declared, points, arrays in (
        (shader.readOnlyResources, mapping.readOnlyResources, pipe.GetReadOnlyResources(stage, False)),
        (shader.readWriteResources, mapping.readWriteResources, pipe.GetReadWriteResources(stage, False)),
    ):
        at_point = {(array.bindPoint.bindset, array.bindPoint.bind): array for array in arrays}
        for each in declared:
            point = points[each.bindPoint]
            if capture.is_opengl and not each.isTexture:  # The arrays have only its textures and images.
                own, is_block = capture.controller.GetGLPipelineState(), bool(each.variableType.members)
                for buffer in (own.shaderStorageBuffers if is_block else own.atomicBuffers)[point.bind :][: point.used]:
                    yield each.name, rd.BoundResource(buffer.resourceId), (0, point.bind, 0)
                continue
            array: Any = at_point.get((point.bindset, point.bind))
            for number, bound in enumerate(array.resources, array.firstIndex) if array and point.used else ():
                yield each.name + f"[{number}]" * (point.arraySize > 1), bound, (point.bindset, point.bind, number)


def binding_facts(capture: Capture, stage: Any, bound: Any, slot: Slot) -> dict[str, Any]:
    is_texture, (group, binding, number) = bound.resourceId in capture.textures, slot
    if capture.is_opengl:
        own = capture.controller.GetGLPipelineState()
        is_sampled = is_texture and binding < len(own.textures) and own.textures[binding].resourceId == bound.resourceId
        sampler = own.samplers[binding] if is_sampled else None
        buffers = own.shaderStorageBuffers[binding : binding + 1]
        buffer = next((each for each in buffers if each.resourceId == bound.resourceId), None)
    else:
        own = capture.controller.GetVulkanPipelineState()
        pipeline = own.compute if stage == rd.ShaderStage.Compute else own.graphics
        element = pipeline.descriptorSets[group].bindings[binding].binds[number]
        sampler = element if element.samplerResourceId != rd.ResourceId.Null() else None
        buffer = None if is_texture else element
    facts: dict[str, Any] = {"Level": max(bound.firstMip, 0), "Layer": max(bound.firstSlice, 0)} if is_texture else {}
    if sampler:
        filters = sampler.filter.minify, sampler.filter.magnify, sampler.filter.mip
        wraps = (getattr(sampler, f"address{axis}") for axis in ("ST" if capture.is_opengl else "UV"))
        facts["Filter min, mag, mip"] = ", ".join(words(rd.FilterMode, each) for each in filters)
        facts["Wrap"] = ", ".join(words(rd.AddressMode, each) for each in wraps)
    if buffer and (whole := capture.buffer_bytes.get(bound.resourceId)):
        size = min(buffer.byteSize or whole, whole - buffer.byteOffset)
        data = capture.controller.GetBufferData(bound.resourceId, buffer.byteOffset, min(size, _SHOWN_BYTES))
        facts |= {"Offset": buffer.byteOffset, "Bytes": size}
        for title, code in (("First words", "I"), ("As floats", "f")):
            facts[title] = list(struct.unpack_from(f"<{len(data) // 4}{code}", data))
    return facts
