"""Where a draw's vertices lie, before and after the vertex shader.

`pipe` is RenderDoc's `PipeState` at the draw, and `action` describes the draw.
A key is the text by which cudaprof names a buffer to `read_buffer`.
"""

import math
from typing import Any

import renderdoc as rd

from .capture import Capture, Refused, is_null
from .describing import format_fields
from .protocol import Answer, AttributeLayout, IndexBuffer

_FIRST_VIEW = 0
# RenderDoc gives each component of a shader's output at least this many bytes.
_LEAST_OUTPUT_BYTES = 4


def read_buffer(capture: Capture, key: str, offset_bytes: int, length_bytes: int) -> Answer:
    return {"bytes": capture.controller.GetBufferData(capture.resource(key), offset_bytes, length_bytes)}


def layout(capture: Capture, event: int, instance: int) -> Answer:
    """Returns where one instance's vertices lie, `before` and `after` the vertex shader.

    Each side has its `attributes`, and either `indices` or the number of its `first` vertex.
    `restart` is the index that restarts a strip, if there is one.
    """
    pipe = capture.go_to(event)
    before = _inputs(capture, pipe, capture.actions[event], instance)
    return {"before": before, "after": _outputs(capture, pipe, instance)}


def _inputs(capture: Capture, pipe: Any, action: Any, instance: int) -> Answer:
    indices = None
    if action.flags & rd.ActionFlags.Indexed:
        bound = pipe.GetIBuffer()
        offset_bytes = bound.byteOffset + action.indexOffset * bound.byteStride
        key = capture.register(bound.resourceId)
        indices = IndexBuffer(key, offset_bytes, bound.byteStride, action.baseVertex)
    buffers = pipe.GetVBuffers()
    attributes = []
    for attribute in pipe.GetVertexInputs():
        comes_from_buffer = not attribute.genericEnabled and attribute.vertexBuffer < len(buffers)
        if attribute.used and comes_from_buffer:
            attributes.append(_input_layout(capture, attribute, buffers[attribute.vertexBuffer], action, instance))
    return {
        "indices": indices,
        "first": action.vertexOffset,
        "attributes": attributes,
        "restart": pipe.GetRestartIndex() if pipe.IsRestartEnabled() else None,
    }


def _input_layout(capture: Capture, attribute: Any, buffer: Any, action: Any, instance: int) -> AttributeLayout:
    offset_bytes = buffer.byteOffset + attribute.byteOffset
    stride_bytes = buffer.byteStride
    if attribute.perInstance:  # All vertices read the instance's element.
        element = action.instanceOffset
        if attribute.instanceRate:  # The number of instances that share an element. 0 means all of them.
            element += instance // attribute.instanceRate
        offset_bytes += element * buffer.byteStride
        stride_bytes = 0
    key = capture.register(buffer.resourceId)
    return AttributeLayout(attribute.name, key, offset_bytes, stride_bytes, format_fields(attribute.format))


def _outputs(capture: Capture, pipe: Any, instance: int) -> Answer:
    mesh = capture.controller.GetPostVSData(instance, _FIRST_VIEW, rd.MeshDataStage.VSOut)
    capture.forget_position()
    if is_null(mesh.vertexResourceId):
        raise Refused(f"The vertex shader's outputs cannot be read. {mesh.status}")
    indices = None
    if mesh.indexByteStride:
        key = capture.register(mesh.indexResourceId)
        indices = IndexBuffer(key, mesh.indexByteOffset, mesh.indexByteStride, mesh.baseVertex)
    return {"indices": indices, "first": 0, "attributes": _output_layouts(capture, pipe, mesh), "restart": None}


def _output_layouts(capture: Capture, pipe: Any, mesh: Any) -> list[AttributeLayout]:
    """Returns where RenderDoc has put each output: the position first, and the others in their order."""
    signature = pipe.GetShaderReflection(rd.ShaderStage.Vertex).outputSignature
    outputs = sorted(signature, key=lambda output: output.systemValue != rd.ShaderBuiltin.Position)
    is_aligned = pipe.HasAlignedPostVSData(rd.MeshDataStage.VSOut)
    layouts = []
    offset_bytes = 0
    for output in outputs:
        kind = rd.CompType(rd.VarTypeCompType(output.varType)).name
        width = max(rd.VarTypeByteSize(output.varType), _LEAST_OUTPUT_BYTES)
        count = output.compCount
        if is_aligned:
            # A vector of three is aligned like one of four.
            alignment_bytes = width * (4 if count == 3 else count)
            offset_bytes = math.ceil(offset_bytes / alignment_bytes) * alignment_bytes
        layout = AttributeLayout(
            name=output.varName.removeprefix("gl_PerVertex_var."),
            buffer=capture.register(mesh.vertexResourceId),
            offset_bytes=mesh.vertexByteOffset + offset_bytes,
            stride_bytes=mesh.vertexByteStride,
            format={"name": kind, "packing": "Regular", "kind": kind, "count": count, "width": width, "is_bgra": False},
        )
        layouts.append(layout)
        offset_bytes += width * count
    return layouts
