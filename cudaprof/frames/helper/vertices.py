"""Where a draw's vertices lie, before and after the vertex shader."""

from typing import Any

import renderdoc as rd

from .capture import Answer, Capture, Refused, described

_KINDS = {"Float": ("Float", 4), "Double": ("Float", 8), "Half": ("Float", 4), "SInt": ("SInt", 4)}


def buffer(capture: Capture, key: str, offset: int, length: int) -> Answer:
    return {"bytes": capture.controller.GetBufferData(capture.ids[key], offset, length)}


def layout(capture: Capture, event: int, instance: int) -> Answer:
    pipe, action = capture.go_to(event), capture.actions[event]
    own, buffers, attributes = pipe.GetIBuffer(), pipe.GetVBuffers(), []
    indices = None
    if action.flags & rd.ActionFlags.Indexed:
        first = own.byteOffset + action.indexOffset * own.byteStride
        indices = capture.key(own.resourceId), first, own.byteStride, action.baseVertex
    for each in pipe.GetVertexInputs():
        if each.used and not each.genericEnabled and each.vertexBuffer < len(buffers):
            bound = buffers[each.vertexBuffer]
            element = action.instanceOffset + (instance // each.instanceRate if each.instanceRate else 0)
            offset = bound.byteOffset + each.byteOffset + element * bound.byteStride * each.perInstance
            stride = 0 if each.perInstance else bound.byteStride
            attributes.append((each.name, capture.key(bound.resourceId), offset, stride, described(each.format)))
    before = {"indices": indices, "first": action.vertexOffset, "attributes": attributes}
    restart = pipe.GetRestartIndex() if pipe.IsRestartEnabled() else None
    return {"before": before | {"restart": restart}, "after": _after(capture, pipe, instance)}


def _after(capture: Capture, pipe: Any, instance: int) -> Answer:
    """RenderDoc puts the position first, and the other outputs in their order."""
    mesh = capture.controller.GetPostVSData(instance, 0, rd.MeshDataStage.VSOut)
    capture.spoil()
    if mesh.vertexResourceId == rd.ResourceId.Null():
        raise Refused(f"The vertex shader's outputs cannot be read. {mesh.status}")
    outputs = pipe.GetShaderReflection(rd.ShaderStage.Vertex).outputSignature
    attributes, at = [], 0
    for each in sorted(outputs, key=lambda each: each.systemValue != rd.ShaderBuiltin.Position):
        kind, width = _KINDS.get(rd.VarType(each.varType).name, ("UInt", 4))
        if pipe.HasAlignedPostVSData(rd.MeshDataStage.VSOut):
            at += -at % (width * (each.compCount + (each.compCount == 3)))
        format = {"name": kind, "packing": "Regular", "is_bgra": False, "kind": kind, "count": each.compCount}
        place = capture.key(mesh.vertexResourceId), mesh.vertexByteOffset + at, mesh.vertexByteStride
        attributes.append((each.varName.removeprefix("gl_PerVertex_var."), *place, format | {"width": width}))
        at += width * each.compCount
    indices = capture.key(mesh.indexResourceId), mesh.indexByteOffset, mesh.indexByteStride, mesh.baseVertex
    return {"indices": indices if mesh.indexByteStride else None, "first": 0, "attributes": attributes, "restart": None}
