"""The state of the stages that run no shader: the rasteriser, the depth and stencil tests, and blending.

`pipe` is RenderDoc's `PipeState`. Settings that `pipe` lacks come from RenderDoc's OpenGL or Vulkan state.
A `fact` is one named value in the tree that describes the state.
"""

from typing import Any

import renderdoc as rd

from .capture import Capture, is_null
from .describing import in_words
from .facts import fact, resource_text
from .protocol import Role, SentNode

_MULTIPLIERS_WITH_FACTOR = (
    rd.BlendMultiplier.FactorRGB,
    rd.BlendMultiplier.InvFactorRGB,
    rd.BlendMultiplier.FactorAlpha,
    rd.BlendMultiplier.InvFactorAlpha,
)


def rasteriser(capture: Capture, pipe: Any) -> SentNode:
    if capture.is_opengl:
        settings = capture.controller.GetGLPipelineState().rasterizer.state
    else:
        settings = capture.controller.GetVulkanPipelineState().rasterizer
    viewport = pipe.GetViewport(0)
    scissor = pipe.GetScissor(0)
    scissor_area = [scissor.x, scissor.y, scissor.width, scissor.height]
    members = [
        fact("Viewport", [viewport.x, viewport.y, viewport.width, viewport.height], Role.DATA),
        fact("Depth range", [viewport.minDepth, viewport.maxDepth]),
        fact("Scissor", scissor_area if scissor.enabled else "off", Role.DATA),
        fact("Fill", in_words(rd.FillMode, settings.fillMode)),
        fact("Cull", in_words(rd.CullMode, settings.cullMode).replace("no cull", "none"), Role.CULLING),
        fact("Front face", "counter-clockwise" if settings.frontCCW else "clockwise"),
        fact("Depth bias", [settings.depthBias, settings.slopeScaledDepthBias]),
    ]
    return SentNode("Rasteriser", members=members)


def depth_and_stencil(capture: Capture, pipe: Any) -> SentNode:
    if capture.is_opengl:
        opengl = capture.controller.GetGLPipelineState()
        tests_depth = opengl.depthState.depthEnable
        writes_depth = opengl.depthState.depthWrites
        depth_function = opengl.depthState.depthFunction
        tests_stencil = opengl.stencilState.stencilEnable
    else:
        vulkan = capture.controller.GetVulkanPipelineState()
        tests_depth = vulkan.depthStencil.depthTestEnable
        writes_depth = vulkan.depthStencil.depthWriteEnable
        depth_function = vulkan.depthStencil.depthFunction
        tests_stencil = vulkan.depthStencil.stencilTestEnable
    members = [
        fact("Target", resource_text(capture, pipe.GetDepthTarget().resourceId)),
        fact("Depth test", in_words(rd.CompareFunction, depth_function) if tests_depth else "off", Role.DEPTH_TEST),
        fact("Depth write", tests_depth and writes_depth),
        fact("Stencil test", tests_stencil),
    ]
    if tests_stencil:
        front, back = pipe.GetStencilFaces()
        members += _stencil_facts("Front", front)
        members += _stencil_facts("Back", back)
    return SentNode("Depth and stencil", members=members)


def _stencil_facts(side: str, face: Any) -> list[SentNode]:
    operations = (face.failOperation, face.depthFailOperation, face.passOperation)
    operations_text = ", ".join(in_words(rd.StencilOperation, operation) for operation in operations)
    return [
        fact(f"{side} test", in_words(rd.CompareFunction, face.function)),
        fact(f"{side} fail, depth fail, pass", operations_text),
        fact(f"{side} reference, masks", [face.reference, face.compareMask, face.writeMask]),
    ]


def blending(capture: Capture, pipe: Any) -> SentNode:
    """Returns each colour target with its blending, and the constant factor if any target blends with that factor."""
    members = []
    uses_factor = False
    for number, (target, blend) in enumerate(zip(pipe.GetOutputTargets(), pipe.GetColorBlends(), strict=False)):
        if is_null(target.resourceId):
            continue
        text = resource_text(capture, target.resourceId)
        members.append(SentNode(f"Colour {number}", text, members=_blend_facts(blend), role=Role.COLOUR_TARGET))
        if blend.enabled and (_has_factor(blend.colorBlend) or _has_factor(blend.alphaBlend)):
            uses_factor = True
    if uses_factor:
        members.append(fact("Factor", _blend_factor(capture), Role.DATA))
    return SentNode("Blending", members=members)


def _blend_facts(blend: Any) -> list[SentNode]:
    written_channels = [channel for bit, channel in enumerate("RGBA") if blend.writeMask & (1 << bit)]
    return [
        fact("Blend", _equation_text(blend.colorBlend) if blend.enabled else "off", Role.BLENDING),
        fact("Blend alpha", _equation_text(blend.alphaBlend) if blend.enabled else "off"),
        fact("Writes", "".join(written_channels) or "nothing"),
    ]


def _equation_text(equation: Any) -> str:
    """Returns a blend equation as in `add(src alpha, inv src alpha)`."""
    operation = in_words(rd.BlendOperation, equation.operation)
    source = in_words(rd.BlendMultiplier, equation.source)
    destination = in_words(rd.BlendMultiplier, equation.destination)
    return f"{operation}({source}, {destination})"


def _has_factor(equation: Any) -> bool:
    return equation.source in _MULTIPLIERS_WITH_FACTOR or equation.destination in _MULTIPLIERS_WITH_FACTOR


def _blend_factor(capture: Capture) -> list[float]:
    if capture.is_opengl:
        return list(capture.controller.GetGLPipelineState().framebuffer.blendState.blendFactor)
    return list(capture.controller.GetVulkanPipelineState().colorBlend.blendFactor)
