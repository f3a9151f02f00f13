"""The pipeline's state at a draw or a dispatch, stage by stage."""

from typing import Any

import renderdoc as rd

from .bindings import binding_facts, bound_resources, words
from .capture import Answer, Capture, Node, node

_STAGES = {
    "Vertex shader": rd.ShaderStage.Vertex,
    "Tessellation control shader": rd.ShaderStage.Tess_Control,
    "Tessellation evaluation shader": rd.ShaderStage.Tess_Eval,
    "Geometry shader": rd.ShaderStage.Geometry,
    "Fragment shader": rd.ShaderStage.Fragment,
}


def _leaf(name: str, value: Any) -> Node:
    if isinstance(value, bool):
        return name, "on" if value else "off", "", []
    return name, value if isinstance(value, (str, list)) else [value], "", []


def _group(name: str, members: dict[str, Any], text: str = "") -> Node:
    return name, text, "", [_leaf(*pair) for pair in members.items()]


def stages(pipe: Any, action: Any) -> dict[str, Any]:
    own = {"Compute shader": rd.ShaderStage.Compute} if action.flags & rd.ActionFlags.Dispatch else {}
    own = _STAGES if action.flags & rd.ActionFlags.Drawcall else own
    return {title: stage for title, stage in own.items() if pipe.GetShaderReflection(stage)}


def state(capture: Capture, event: int) -> Answer:
    pipe, action = capture.go_to(event), capture.actions[event]
    shaders = [_shader(capture, pipe, *each) for each in stages(pipe, action).items()]
    if action.flags & rd.ActionFlags.Dispatch:
        return {"stages": [_group("Dispatch", {"Groups": list(action.dispatchDimension)}), *shaders]}
    if not action.flags & rd.ActionFlags.Drawcall:
        ends = {"Source": action.copySource, "Destination": action.copyDestination}
        ends |= {f"Colour {n}": each for n, each in enumerate(action.outputs)} | {"Depth": action.depthOut}
        used = {key: _resource(capture, each) for key, each in ends.items() if each != rd.ResourceId.Null()}
        return {"stages": [_group("Resources", used)]}
    before = [each for each in shaders if each[0] != "Fragment shader"]
    raster, depth = _fixed(capture, pipe)
    after = [depth, _blending(capture, pipe)]
    return {"stages": [_input(capture, pipe, action), *before, raster, *shaders[len(before) :], *after]}


def _resource(capture: Capture, resource: Any) -> str:
    if not (texture := capture.textures.get(resource)):
        return capture.name(resource)
    size = "×".join(map(str, (texture.width, texture.height, texture.depth)[: max(texture.dimension, 2)]))
    counts = {"levels": texture.mips, "layers": texture.arraysize, "samples": texture.msSamp}
    more = "".join(f", {count} {what}" for what, count in counts.items() if count > 1)
    return f"{capture.name(resource)}, {size} {texture.format.Name()}{more}"


def _input(capture: Capture, pipe: Any, action: Any) -> Node:
    call = {
        "Vertices": action.numIndices,
        "Instances": max(action.numInstances, 1),
        "First instance": action.instanceOffset,
    }
    members, buffers = [], pipe.GetVBuffers()
    if action.flags & rd.ActionFlags.Indexed:
        call |= {"First index": action.indexOffset, "Base vertex": action.baseVertex}
        own = pipe.GetIBuffer()
        facts = {"Offset": own.byteOffset, "Bytes each": own.byteStride}
        members.append(_group("Index buffer", facts, capture.name(own.resourceId)))
    else:
        call["First vertex"] = action.vertexOffset
    for each in (each for each in pipe.GetVertexInputs() if each.used):
        facts = {"Format": each.format.Name(), "Per instance": each.perInstance}
        if each.genericEnabled or each.vertexBuffer >= len(buffers):
            members.append(_leaf(f"Attribute {each.name}", list(each.genericValue.floatValue)))
            continue
        own = buffers[each.vertexBuffer]
        facts |= {"Offset": own.byteOffset + each.byteOffset, "Stride": own.byteStride}
        members.append(_group(f"Attribute {each.name}", facts, capture.name(own.resourceId)))
    topology = words(rd.Topology, pipe.GetPrimitiveTopology())
    return "Vertex input", topology, "", [*(_leaf(*pair) for pair in call.items()), *members]


def _shader(capture: Capture, pipe: Any, title: str, stage: Any) -> Node:
    shader, entry = pipe.GetShaderReflection(stage), pipe.GetShaderEntryPoint(stage)
    pipeline = pipe.GetComputePipelineObject() if stage == rd.ShaderStage.Compute else pipe.GetGraphicsPipelineObject()
    members = [_leaf("Entry point", entry)]
    for at, block in enumerate(shader.constantBlocks):
        bound = pipe.GetConstantBuffer(stage, at, 0)
        where = bound.resourceId, bound.byteOffset, bound.byteSize
        values = capture.controller.GetCBufferVariableContents(pipeline, shader.resourceId, stage, entry, at, *where)
        buffer = capture.name(bound.resourceId) if block.bufferBacked else ""
        members.append((f"Constants {block.name}".replace(" $Globals", ""), buffer, "", [node(v) for v in values]))
    for name, bound, slot in bound_resources(capture, pipe, stage):
        facts = binding_facts(capture, stage, bound, slot)
        kind = "Texture" if bound.resourceId in capture.textures else "Sampler" if "Wrap" in facts else "Buffer"
        members.append(_group(f"{kind} {name}", facts, _resource(capture, bound.resourceId)))
    return title, capture.name(shader.resourceId), "", members


def _fixed(capture: Capture, pipe: Any) -> tuple[Node, Node]:
    if capture.is_opengl:
        own = capture.controller.GetGLPipelineState()
        raster, depth, has_stencil = own.rasterizer.state, own.depthState, own.stencilState.stencilEnable
        tests, writes = depth.depthEnable, depth.depthWrites
    else:
        own = capture.controller.GetVulkanPipelineState()
        raster, depth, has_stencil = own.rasterizer, own.depthStencil, own.depthStencil.stencilTestEnable
        tests, writes = depth.depthTestEnable, depth.depthWriteEnable
    view, cut = pipe.GetViewport(0), pipe.GetScissor(0)
    rasteriser = {
        "Viewport": [view.x, view.y, view.width, view.height],
        "Depth range": [view.minDepth, view.maxDepth],
        "Scissor": [cut.x, cut.y, cut.width, cut.height] if cut.enabled else False,
        "Fill": words(rd.FillMode, raster.fillMode),
        "Cull": words(rd.CullMode, raster.cullMode).replace("no cull", "none"),
        "Front face": "counter-clockwise" if raster.frontCCW else "clockwise",
        "Depth bias": [raster.depthBias, raster.slopeScaledDepthBias],
    }
    testing = {
        "Target": _resource(capture, pipe.GetDepthTarget().resourceId),
        "Depth test": tests and words(rd.CompareFunction, depth.depthFunction),
        "Depth write": tests and writes,
        "Stencil test": has_stencil,
    }
    for side, face in zip(("Front", "Back"), pipe.GetStencilFaces(), strict=True) if has_stencil else ():
        steps = (
            words(rd.StencilOperation, s) for s in (face.failOperation, face.depthFailOperation, face.passOperation)
        )
        testing[f"{side} test"] = words(rd.CompareFunction, face.function)
        testing[f"{side} fail, depth fail, pass"] = ", ".join(steps)
        testing[f"{side} reference, masks"] = [face.reference, face.compareMask, face.writeMask]
    return _group("Rasteriser", rasteriser), _group("Depth and stencil", testing)


def _blending(capture: Capture, pipe: Any) -> Node:
    def equation(own: Any) -> str:
        source, target = (words(rd.BlendMultiplier, each) for each in (own.source, own.destination))
        return f"{words(rd.BlendOperation, own.operation)}({source}, {target})"

    members = []
    for number, (bound, blend) in enumerate(zip(pipe.GetOutputTargets(), pipe.GetColorBlends(), strict=False)):
        if bound.resourceId != rd.ResourceId.Null():
            facts = {
                "Blend": blend.enabled and equation(blend.colorBlend),
                "Blend alpha": blend.enabled and equation(blend.alphaBlend),
                "Writes": "".join(name for bit, name in enumerate("RGBA") if blend.writeMask >> bit & 1) or "nothing",
            }
            members.append(_group(f"Colour {number}", facts, _resource(capture, bound.resourceId)))
    if any("factor" in str(facts) for _, _, _, facts in members):
        is_opengl, controller = capture.is_opengl, capture.controller
        own = (
            controller.GetGLPipelineState().framebuffer.blendState
            if is_opengl
            else controller.GetVulkanPipelineState().colorBlend
        )
        members.append(_leaf("Factor", list(own.blendFactor)))
    return "Blending", "", "", members
