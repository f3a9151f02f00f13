"""Runs one vertex or pixel through its shader in RenderDoc's interpreter, and keeps every step."""

from bisect import bisect_right
from typing import Any

import renderdoc as rd

from .capture import Capture, Refused
from .describing import text_of
from .protocol import Answer, Origin
from .shader_variables import variable_groups

_MOST_STEPS = 200_000
_ANY_SAMPLE = 0xFFFFFFFF
_ANY_PRIMITIVE = 0xFFFFFFFF
_FIRST_VIEW = 0


class ShaderDebugger:
    """Keeps the last run of a shader, whose `values` can then be asked for at any step."""

    def __init__(self, capture: Capture) -> None:
        self._capture = capture
        self._controller = capture.controller
        self._trace: Any = None
        self._steps: list[Any] = []
        # An info is RenderDoc's record of an instruction's source line and local variables.
        # An instruction without an info uses the nearest info before it.
        self._infos: list[Any] = []
        self._instructions_with_info: list[int] = []
        # A step lists only what it changes, so the registers are built up by applying the steps in order.
        self._registers: dict[str, Any] = {}
        self._applied_steps = 0

    def run_pixel(self, event: int, x: int, y: int) -> Answer:
        shader, listing = self._debuggable_shader(event, rd.ShaderStage.Pixel)
        trace = self._controller.DebugPixel(x, y, _ANY_SAMPLE, _ANY_PRIMITIVE)
        self._collect_steps(trace, why_no_run="This draw does not cover that pixel.")
        return self._described_run(shader, listing)

    def run_vertex(self, event: int, row: int, instance: int, index: int) -> Answer:
        shader, listing = self._debuggable_shader(event, rd.ShaderStage.Vertex)
        trace = self._controller.DebugVertex(row, instance, index, _FIRST_VIEW)
        self._collect_steps(trace, why_no_run="That vertex cannot be debugged.")
        return self._described_run(shader, listing)

    def values(self, step_number: int) -> Answer:
        """Returns the variables at a step of the last run."""
        self._apply_steps(step_number + 1)
        info = self._infos[self._info_index(self._steps[step_number])]
        return {"groups": variable_groups(self._trace, info.sourceVars, list(self._registers.values()))}

    def _debuggable_shader(self, event: int, stage: Any) -> tuple[Any, str]:
        """Goes to an event, and returns a stage's shader and its disassembly."""
        pipe = self._capture.go_to(event)
        shader = pipe.GetShaderReflection(stage)
        if not shader:
            raise Refused("This draw has no such shader.")
        if not shader.debugInfo.debuggable:
            raise Refused(f"RenderDoc cannot debug this shader: {shader.debugInfo.debugStatus}")
        return shader, self._controller.DisassembleShader(pipe.GetGraphicsPipelineObject(), shader, "")

    def _collect_steps(self, trace: Any, why_no_run: str) -> None:
        """Collects the steps of a new run. If RenderDoc could not start it, this raises and keeps the last run."""
        self._capture.forget_position()
        if not trace.debugger:
            self._controller.FreeTrace(trace)
            raise Refused(why_no_run)
        if self._trace:
            self._controller.FreeTrace(self._trace)
        self._trace = trace
        self._registers = {}
        self._applied_steps = 0
        self._steps = []
        while len(self._steps) < _MOST_STEPS and (more_steps := self._controller.ContinueDebug(trace.debugger)):
            self._steps += more_steps
        self._infos = list(trace.instInfo)
        self._instructions_with_info = [info.instruction for info in self._infos]

    def _described_run(self, shader: Any, listing: str) -> Answer:
        """Returns the shader's sources and disassembly, and for each step an index into `origins` and a call stack."""
        return {
            "files": [(text_of(file, "filename"), text_of(file, "contents")) for file in shader.debugInfo.files],
            "listing": listing,
            "origins": self._origins(shader),
            "origin_of_steps": [self._info_index(step) for step in self._steps],
            "stacks": [list(step.callstack) for step in self._steps],
            "is_whole": len(self._steps) < _MOST_STEPS,
        }

    def _origins(self, shader: Any) -> list[Origin]:
        """Returns the place in the source and in the disassembly of each info."""
        places = [info.lineInfo for info in self._infos]
        origins = [Origin(place.fileIndex, place.lineStart, place.disassemblyLine) for place in places]
        # Debian's RenderDoc 1.24 numbers the files of SPIR-V's OpSource from 1. Then no origin has file 0.
        if not shader.debugInfo.sourceDebugInformation and all(origin.file != 0 for origin in origins):
            return [origin._replace(file=origin.file - 1) for origin in origins]
        return origins

    def _info_index(self, step: Any) -> int:
        """Returns the index of the last info at or before the step's instruction, or 0 if there is none."""
        return max(bisect_right(self._instructions_with_info, step.nextInstruction) - 1, 0)

    def _apply_steps(self, count: int) -> None:
        """Brings the registers to how the first `count` steps leave them."""
        if count < self._applied_steps:
            self._registers = {}
            self._applied_steps = 0
        for step in self._steps[self._applied_steps : count]:
            for change in step.changes:
                self._registers.pop(change.before.name, None)
                is_still_in_scope = bool(change.after.name)
                if is_still_in_scope:
                    self._registers[change.after.name] = change.after
        self._applied_steps = count
