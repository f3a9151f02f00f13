"""Runs one vertex or pixel through its shader in RenderDoc's interpreter, and keeps every step."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import Any

import renderdoc as rd

from .capture import Answer, Capture, Node, Refused, node, numbers, text_of, type_name

MOST_STEPS = 200_000
_ANY = 0xFFFFFFFF
# RenderDoc fills a variable with the byte 0xCC until it is written. This is a float, an int and a uint of those.
_UNWRITTEN = {-107374176.0, -858993460, 0xCCCCCCCC}


def _by_path(variables: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for variable in variables:
        path = prefix + "." * bool(prefix and not variable.name.startswith("[")) + variable.name
        yield path, variable
        yield from _by_path(variable.members, path)


class ShaderRun:
    def __init__(self, capture: Capture) -> None:
        self._capture = capture
        self._trace: Any = None
        self._steps: list[Any] = []

    def debug(self, event: int, is_pixel: bool, *which: int) -> Answer:
        """`which` is x and y, or the vertex's row, its instance and its index."""
        controller, stage = self._capture.controller, rd.ShaderStage.Pixel if is_pixel else rd.ShaderStage.Vertex
        pipe = self._capture.go_to(event)
        if not (shader := pipe.GetShaderReflection(stage)):
            raise Refused("This draw has no such shader.")
        if not shader.debugInfo.debuggable:
            raise Refused(f"RenderDoc cannot debug this shader: {shader.debugInfo.debugStatus}")
        listing = controller.DisassembleShader(pipe.GetGraphicsPipelineObject(), shader, "")
        trace = controller.DebugPixel(*which, _ANY, _ANY) if is_pixel else controller.DebugVertex(*which, 0)
        self._capture.spoil()
        if not trace.debugger:
            controller.FreeTrace(trace)
            raise Refused("This draw does not cover that pixel." if is_pixel else "That vertex cannot be debugged.")
        if self._trace:
            controller.FreeTrace(self._trace)
        self._trace, self._steps, self._done, self._live = trace, [], 0, dict[str, Any]()
        while len(self._steps) < MOST_STEPS and (more := controller.ContinueDebug(trace.debugger)):
            self._steps += more
        self._infos = list(trace.instInfo)
        self._instructions = [info.instruction for info in self._infos]
        lines: list[Any] = [
            (i.lineInfo.fileIndex, i.lineInfo.lineStart, i.lineInfo.disassemblyLine) for i in self._infos
        ]
        # Debian's 1.24 counts the files of OpSource from 1.
        if not shader.debugInfo.sourceDebugInformation and all(file for file, _, _ in lines):
            lines = [(file - 1, *rest) for file, *rest in lines]
        return {
            "files": [(text_of(file, "filename"), text_of(file, "contents")) for file in shader.debugInfo.files],
            "listing": listing,
            "steps": [(*lines[self._place(step)], list(step.callstack)) for step in self._steps],
            "is_whole": len(self._steps) < MOST_STEPS,
        }

    def _place(self, step: Any) -> int:
        return max(bisect_right(self._instructions, step.nextInstruction) - 1, 0)

    def values(self, step: int) -> Answer:
        if step < self._done - 1:
            self._done, self._live = 0, {}
        for state in self._steps[self._done : step + 1]:
            for change in state.changes:
                self._live.pop(change.before.name, None)
                if change.after.name:
                    self._live[change.after.name] = change.after
        self._done, trace, kinds = step + 1, self._trace, rd.DebugVariableType
        held = {kinds.Input: trace.inputs, kinds.Constant: trace.constantBlocks, kinds.Variable: self._live.values()}
        known = {(kind, path): each for kind, variables in held.items() for path, each in _by_path(variables)}
        groups: dict[str, list[Node]] = {title: [] for title in ("Locals", "Outputs", "Inputs", "Constants", "Globals")}
        groups["Locals"] = [_resolved(each, known) for each in self._infos[self._place(self._steps[step])].sourceVars]
        for each in (each for each in trace.sourceVars if each.variables and each.variables[0].type in held):
            title = {kinds.Input: "Inputs", kinds.Constant: "Constants"}.get(each.variables[0].type)
            if title or each.signatureIndex >= 0 or not each.name.startswith("gl_PerVertex"):
                groups[title or ("Outputs" if each.signatureIndex >= 0 else "Globals")].append(_resolved(each, known))
        groups["Registers"] = [node(each) for each in self._live.values()]
        return {"groups": [_written((title, "", "", members)) for title, members in groups.items() if members]}


def _written(own: Node) -> Node:
    name, value, type, members = own
    return name, "not set" if value and set(value) <= _UNWRITTEN else value, type, list(map(_written, members))


def _resolved(source: Any, known: dict[tuple[Any, str], Any]) -> Node:
    name, parts = source.name.removeprefix("gl_PerVertex_var."), list(source.variables)
    found = [known.get((part.type, part.name)) for part in parts]
    if not found or any(each is None for each in found):
        return name, "not set", "", []
    first: Any = found[0]
    if first.members or (len(parts) == 1 and source.rows * source.columns != 1):
        return node(first, name)
    values = [v for part, each in zip(parts, found, strict=True) for v in numbers(each)[part.component :][:1]]
    return name, values, type_name(source), []
