"""The shaders of an event, the textures and buffers that each has bound, and how.

`pipe` is RenderDoc's `PipeState` at the event, and `action` is RenderDoc's description of that draw or dispatch.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import renderdoc as rd

from .capture import Capture, is_null
from .describing import in_words

_SHOWN_BUFFER_BYTES = 64
_WORD_BYTES = 4
_GRAPHICS_STAGES = (
    rd.ShaderStage.Vertex,
    rd.ShaderStage.Tess_Control,
    rd.ShaderStage.Tess_Eval,
    rd.ShaderStage.Geometry,
    rd.ShaderStage.Fragment,
)


@dataclass(frozen=True)
class Binding:
    """A resource that a shader uses, under the shader's name for it. `bound` is RenderDoc's `BoundResource`.

    `number` is the binding's number within `descriptor_set`, and `element` the index into that binding's array.
    """

    stage: Any
    name: str
    bound: Any
    descriptor_set: int
    number: int
    element: int


def shader_stages(pipe: Any, action: Any) -> list[Any]:
    """Returns the stages that run a shader for an action, in the pipeline's order."""
    if action.flags & rd.ActionFlags.Drawcall:
        stages = list(_GRAPHICS_STAGES)
    elif action.flags & rd.ActionFlags.Dispatch:
        stages = [rd.ShaderStage.Compute]
    else:
        stages = []
    return [stage for stage in stages if pipe.GetShaderReflection(stage)]


def bindings(capture: Capture, pipe: Any, stage: Any) -> Iterator[Binding]:
    """Yields the resources that a stage's shader uses, first those that it only reads."""
    shader = pipe.GetShaderReflection(stage)
    mapping = pipe.GetBindpointMapping(stage)
    only_used = False
    read_only = pipe.GetReadOnlyResources(stage, only_used)
    yield from _bindings_of(capture, stage, shader.readOnlyResources, mapping.readOnlyResources, read_only)
    writable = pipe.GetReadWriteResources(stage, only_used)
    yield from _bindings_of(capture, stage, shader.readWriteResources, mapping.readWriteResources, writable)


def _bindings_of(capture: Capture, stage: Any, declarations: Any, bind_points: Any, arrays: Any) -> Iterator[Binding]:
    """Yields what is bound to a shader's declarations. Each names a bind point, which has an array of resources."""
    arrays_by_point = {(array.bindPoint.bindset, array.bindPoint.bind): array for array in arrays}
    for declaration in declarations:
        point = bind_points[declaration.bindPoint]
        if not point.used:
            continue
        if capture.is_opengl and not declaration.isTexture:  # OpenGL's arrays have only textures and images.
            yield from _opengl_buffer_binding(capture, stage, declaration, point.bind)
        elif array := arrays_by_point.get((point.bindset, point.bind)):
            for element, bound in enumerate(array.resources, array.firstIndex):
                name = f"{declaration.name}[{element}]" if point.arraySize > 1 else declaration.name
                yield Binding(stage, name, bound, descriptor_set=point.bindset, number=point.bind, element=element)


def _opengl_buffer_binding(capture: Capture, stage: Any, declaration: Any, number: int) -> Iterator[Binding]:
    """Yields the storage buffer or the atomic counter at a binding's number, if there is one."""
    opengl = capture.controller.GetGLPipelineState()
    is_block = bool(declaration.variableType.members)
    buffers = opengl.shaderStorageBuffers if is_block else opengl.atomicBuffers
    if number < len(buffers):
        bound = rd.BoundResource(buffers[number].resourceId)
        yield Binding(stage, declaration.name, bound, descriptor_set=0, number=number, element=0)


def level_and_layer(bound: Any) -> tuple[int, int]:
    """Returns the first mip level and array layer of a bound texture. RenderDoc has -1 where there is no choice."""
    return max(bound.firstMip, 0), max(bound.firstSlice, 0)


def sampler_facts(capture: Capture, binding: Binding) -> dict[str, Any]:
    """Returns how a binding is filtered and wrapped, or nothing if it has no sampler."""
    if capture.is_opengl:
        opengl = capture.controller.GetGLPipelineState()
        if binding.bound.resourceId not in capture.textures or not _holds(opengl.textures, binding):
            return {}
        sampler = opengl.samplers[binding.number]
        wraps = (sampler.addressS, sampler.addressT)
    else:
        vulkan = capture.controller.GetVulkanPipelineState()
        sampler = _vulkan_descriptor(vulkan, binding)
        if is_null(sampler.samplerResourceId):
            return {}
        wraps = (sampler.addressU, sampler.addressV)
    filters = (sampler.filter.minify, sampler.filter.magnify, sampler.filter.mip)
    return {
        "Filter min, mag, mip": ", ".join(in_words(rd.FilterMode, mode) for mode in filters),
        "Wrap": ", ".join(in_words(rd.AddressMode, mode) for mode in wraps),
    }


def buffer_facts(capture: Capture, binding: Binding) -> dict[str, Any]:
    """Returns which part of a buffer is bound and its first words, or nothing if the binding is not a buffer."""
    resource = binding.bound.resourceId
    whole_bytes = capture.buffer_bytes.get(resource)
    if not whole_bytes:
        return {}
    if capture.is_opengl:
        opengl = capture.controller.GetGLPipelineState()
        if not _holds(opengl.shaderStorageBuffers, binding):
            return {}
        part = opengl.shaderStorageBuffers[binding.number]
    else:
        vulkan = capture.controller.GetVulkanPipelineState()
        part = _vulkan_descriptor(vulkan, binding)
    size_bytes = min(part.byteSize or whole_bytes, whole_bytes - part.byteOffset)
    data = capture.controller.GetBufferData(resource, part.byteOffset, min(size_bytes, _SHOWN_BUFFER_BYTES))
    word_count = len(data) // _WORD_BYTES
    return {
        "Offset": part.byteOffset,
        "Bytes": size_bytes,
        "First words": list(struct.unpack_from(f"<{word_count}I", data)),
        "As floats": list(struct.unpack_from(f"<{word_count}f", data)),
    }


def _holds(opengl_slots: Any, binding: Binding) -> bool:
    """Returns whether a binding's resource is in these slots. OpenGL numbers each kind's slots separately."""
    if binding.number >= len(opengl_slots):
        return False
    return bool(opengl_slots[binding.number].resourceId == binding.bound.resourceId)


def _vulkan_descriptor(vulkan: Any, binding: Binding) -> Any:
    pipeline = vulkan.compute if binding.stage == rd.ShaderStage.Compute else vulkan.graphics
    return pipeline.descriptorSets[binding.descriptor_set].bindings[binding.number].binds[binding.element]
