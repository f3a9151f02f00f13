"""The pipeline's state at an event, stage by stage.

`pipe` is RenderDoc's `PipeState` at the event, and `action` describes that draw, dispatch, copy or clear.
The state is a tree of `SentNode`s, and a `fact` is a leaf with one named value.
"""

from typing import Any

import renderdoc as rd

from . import fixed_stages
from .bindings import Binding, bindings, buffer_facts, level_and_layer, sampler_facts, shader_stages
from .capture import Capture, is_null
from .describing import in_words, variable_node
from .facts import fact, facts, resource_text
from .protocol import Answer, Role, SentNode

_SHADER_TITLES = {
    rd.ShaderStage.Vertex: "Vertex shader",
    rd.ShaderStage.Tess_Control: "Tessellation control shader",
    rd.ShaderStage.Tess_Eval: "Tessellation evaluation shader",
    rd.ShaderStage.Geometry: "Geometry shader",
    rd.ShaderStage.Fragment: "Fragment shader",
    rd.ShaderStage.Compute: "Compute shader",
}


def state(capture: Capture, event: int) -> Answer:
    """Returns the stages that a draw or a dispatch passes through. For any other event, returns its resources."""
    pipe = capture.go_to(event)
    action = capture.actions[event]
    shaders = {stage: _shader(capture, pipe, stage) for stage in shader_stages(pipe, action)}
    if action.flags & rd.ActionFlags.Dispatch:
        groups = fact("Groups", list(action.dispatchDimension))
        return {"stages": [SentNode("Dispatch", members=[groups], role=Role.DATA), *shaders.values()]}
    if not action.flags & rd.ActionFlags.Drawcall:
        return {"stages": [_resources(capture, action)]}

    fragment_shader = shaders.pop(rd.ShaderStage.Fragment, None)  # The only shader that follows the rasteriser.
    stages = [_vertex_input(capture, pipe, action), *shaders.values(), fixed_stages.rasteriser(capture, pipe)]
    if fragment_shader:
        stages.append(fragment_shader)
    stages.append(fixed_stages.depth_and_stencil(capture, pipe))
    stages.append(fixed_stages.blending(capture, pipe))
    return {"stages": stages}


def _resources(capture: Capture, action: Any) -> SentNode:
    """Returns what a copy or a clear reads and writes."""
    resources = {"Source": action.copySource, "Destination": action.copyDestination}
    for number, output in enumerate(action.outputs):
        resources[f"Colour {number}"] = output
    resources["Depth"] = action.depthOut
    texts = {title: resource_text(capture, resource) for title, resource in resources.items() if not is_null(resource)}
    return SentNode("Resources", members=facts(texts))


def _vertex_input(capture: Capture, pipe: Any, action: Any) -> SentNode:
    members = [
        fact("Vertices", action.numIndices),
        fact("Instances", max(action.numInstances, 1)),
        fact("First instance", action.instanceOffset),
    ]
    if action.flags & rd.ActionFlags.Indexed:
        members.append(fact("First index", action.indexOffset))
        members.append(fact("Base vertex", action.baseVertex))
        members.append(_index_buffer(capture, pipe.GetIBuffer()))
    else:
        members.append(fact("First vertex", action.vertexOffset))
    buffers = pipe.GetVBuffers()
    members += [_attribute(capture, attribute, buffers) for attribute in pipe.GetVertexInputs() if attribute.used]
    topology = in_words(rd.Topology, pipe.GetPrimitiveTopology())
    return SentNode("Vertex input", topology, members=members, role=Role.DATA)


def _index_buffer(capture: Capture, buffer: Any) -> SentNode:
    members = [fact("Offset", buffer.byteOffset), fact("Bytes each", buffer.byteStride)]
    return SentNode("Index buffer", capture.name(buffer.resourceId), members=members)


def _attribute(capture: Capture, attribute: Any, buffers: Any) -> SentNode:
    title = f"Attribute {attribute.name}"
    if attribute.genericEnabled or attribute.vertexBuffer >= len(buffers):  # All vertices get one value.
        return fact(title, _constant_value(attribute))
    buffer = buffers[attribute.vertexBuffer]
    members = [
        fact("Format", attribute.format.Name()),
        fact("Per instance", attribute.perInstance),
        fact("Offset", buffer.byteOffset + attribute.byteOffset),
        fact("Stride", buffer.byteStride),
    ]
    return SentNode(title, capture.name(buffer.resourceId), members=members)


def _constant_value(attribute: Any) -> list[float]:
    """Returns the value of an attribute that has no buffer. RenderDoc keeps it in a union, with room for four."""
    union = attribute.genericValue
    components_by_type = {rd.CompType.SInt: union.intValue, rd.CompType.UInt: union.uintValue}
    components = components_by_type.get(attribute.format.compType, union.floatValue)
    return list(components[: attribute.format.compCount])


def _shader(capture: Capture, pipe: Any, stage: Any) -> SentNode:
    shader = pipe.GetShaderReflection(stage)
    members = [fact("Entry point", pipe.GetShaderEntryPoint(stage), Role.DATA)]
    members += [_constants(capture, pipe, stage, index) for index in range(len(shader.constantBlocks))]
    members += [_binding(capture, binding) for binding in bindings(capture, pipe, stage)]
    return SentNode(_SHADER_TITLES[stage], capture.name(shader.resourceId), members=members, role=Role.SHADER)


def _constants(capture: Capture, pipe: Any, stage: Any, block_index: int) -> SentNode:
    """Returns one block of a shader's constants, with their values."""
    shader = pipe.GetShaderReflection(stage)
    block = shader.constantBlocks[block_index]
    array_element = 0
    buffer = pipe.GetConstantBuffer(stage, block_index, array_element)
    if stage == rd.ShaderStage.Compute:
        pipeline = pipe.GetComputePipelineObject()
    else:
        pipeline = pipe.GetGraphicsPipelineObject()
    variables = capture.controller.GetCBufferVariableContents(
        pipeline,
        shader.resourceId,
        stage,
        pipe.GetShaderEntryPoint(stage),
        block_index,
        buffer.resourceId,
        buffer.byteOffset,
        buffer.byteSize,
    )
    return SentNode(
        # RenderDoc gathers OpenGL's loose uniforms in a block called $Globals.
        name="Constants" if block.name == "$Globals" else f"Constants {block.name}",
        value=capture.name(buffer.resourceId) if block.bufferBacked else "",
        members=[variable_node(variable) for variable in variables],
        role=Role.CONSTANTS,
    )


def _binding(capture: Capture, binding: Binding) -> SentNode:
    """Returns a texture, a sampler or a buffer that a shader uses."""
    resource = binding.bound.resourceId
    sampler_values = sampler_facts(capture, binding)
    has_sampler = len(sampler_values) > 0
    if resource in capture.textures:
        kind = "Texture"
        level, layer = level_and_layer(binding.bound)
        values = {"Level": level, "Layer": layer, **sampler_values}
    else:
        kind = "Sampler" if has_sampler else "Buffer"
        values = sampler_values | buffer_facts(capture, binding)
    return SentNode(f"{kind} {binding.name}", resource_text(capture, resource), members=facts(values), role=Role.DATA)
