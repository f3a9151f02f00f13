"""A RenderDoc capture, open for questions. The helper, a separate process that `Engine` runs, answers them."""

import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cudaprof.errors import CudaprofError
from cudaprof.frames.engine import Crashed, Engine
from cudaprof.frames.helper.protocol import Answer
from cudaprof.frames.nodes import Node, read_nodes
from cudaprof.frames.pictures import Picture
from cudaprof.frames.stepping import Invocation, Pixel, ShaderRun, Vertex
from cudaprof.frames.vertices import RESTART, Vertices, read_indices
from cudaprof.system.progress import Progress

_SOFTWARE_DEVICE = re.compile(r"llvmpipe|lavapipe|softpipe|swrast|SwiftShader|Basic Render", re.IGNORECASE)
# The helper tells a draw's coverage by an overlay: an image of half floats, with red where the draw reached.
_OVERLAY_CHANNELS = 4
_OVERLAY_CHANNEL_BYTES = 2


class Replay:
    """Answers questions about a frame. All the questions must come from one thread.

    The first question opens the capture, and so does the first after a crash of the helper.
    `find` returns the capture's file, and messages call the capture `title`.
    """

    def __init__(self, find: Callable[[], Path], title: str, progress: Progress) -> None:
        self.engine: Engine | None = None
        self._find = find
        self._title = title
        self._progress = progress
        self._resources = ExitStack()
        self._opening_answer: Answer = {}
        self._debugged: Invocation | None = None  # The helper keeps only the last run of a shader.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.engine = None
        self._debugged = None
        self._resources.close()

    @property
    def api(self) -> str:
        """The frame's API, such as Vulkan or OpenGL ES."""
        return str(self._about["api"]).replace("GLES", "GL ES")

    @property
    def device(self) -> str:
        """The name of the device that replays the frame."""
        # The capture names the device that it was made on. When a software driver replays it, that name
        # is kept only if it is itself a software driver's, such as llvmpipe.
        name: str = self._about["device"]
        if self.is_software and "pipe" not in name.lower():
            return "a software driver"
        return name or f"{self._about['vendor']} GPU"

    @property
    def is_software(self) -> bool:
        """True if a driver on the CPU replays the frame."""
        if self._about["vendor"] == "Unknown":
            return bool(_SOFTWARE_DEVICE.search(self._about["device"]))
        return bool(self._about["vendor"] == "Software")

    @property
    def is_degraded(self) -> bool:
        """True if RenderDoc replays the frame with reduced support."""
        return bool(self._about["is_degraded"])

    def ask(self, question: str, *arguments: object) -> Answer:
        """Returns the helper's raw answer. The methods below convert such answers into typed values."""
        engine = self._opened_engine()
        try:
            return engine.ask(self._progress, question, *arguments)
        except Crashed:
            self.close()
            raise

    def counters(self, names: list[str]) -> dict[str, list[Any]]:
        """Replays the frame, and returns (event, value) pairs for each named counter that the driver offers."""
        return dict(self.ask("counters", names)["counters"])

    def picture(self, event: int, target: str = "") -> Picture:
        """Returns the event's image with the title `target`, or else the event's first image."""
        return Picture.read(event, self.ask("picture", event, target))

    def pixel(self, picture: Picture, x: int, y: int) -> Sequence[float]:
        """Returns a pixel's components. The helper is asked only for a picture without raw pixels."""
        picture.require_inside(x, y)
        if picture.why_blank:
            raise CudaprofError(picture.why_blank)
        if picture.pixels.raw is None:
            return [self.ask("pixel", picture.event, picture.target, x, y)["value"]]
        return list(picture.format.decode(picture.pixels.raw[y, x]).tolist())

    def coverage(self, picture: Picture) -> NDArray[np.bool_]:
        """Returns by row and column which pixels a picture's draw reached, before any depth or stencil test."""
        data = self.ask("coverage", picture.event, picture.target)["bytes"]
        width, height = picture.size
        if len(data) != width * height * _OVERLAY_CHANNELS * _OVERLAY_CHANNEL_BYTES:
            raise CudaprofError("RenderDoc cannot tell which pixels this draw covers.")
        overlay = np.frombuffer(data, f"<u{_OVERLAY_CHANNEL_BYTES}").reshape(height, width, _OVERLAY_CHANNELS)
        covered: NDArray[np.bool_] = overlay[..., 0] > 0
        return covered[::-1] if picture.is_stored_bottom_up else covered

    def state(self, event: int) -> tuple[Node, ...]:
        """Returns the pipeline's state at an event, with a node for each stage."""
        return read_nodes(self.ask("state", event)["stages"])

    def vertices(self, event: int, count: int, instance: int = 0) -> Vertices:
        """Returns the first `count` vertices of one instance of a draw."""
        return Vertices.read(self.ask("layout", event, instance), count, self._read_buffer)

    def debug(self, invocation: Invocation) -> ShaderRun:
        """Runs a pixel or a vertex through its shader, to the end."""
        if not self._about["debugs_shaders"]:
            raise CudaprofError(f"RenderDoc cannot step through shaders of {self.api}. It can through those of Vulkan.")
        if isinstance(invocation, Pixel):
            answer = self.ask("pixel run", invocation.event, invocation.x, invocation.y)
        else:
            index = self._index_of(invocation)
            answer = self.ask("vertex run", invocation.event, invocation.row, invocation.instance, index)
        self._debugged = invocation
        return ShaderRun.read(invocation, answer)

    def values(self, run: ShaderRun, step: int) -> tuple[Node, ...]:
        """Returns a shader's variables at a step of a run, with a node for each group, such as the locals."""
        if self._debugged != run.invocation:
            self.debug(run.invocation)
        return read_nodes(self.ask("values", step)["groups"])

    @property
    def _about(self) -> Answer:
        """The helper's description of the capture. Reading this opens the capture if need be."""
        self._opened_engine()
        return self._opening_answer

    def _opened_engine(self) -> Engine:
        if self.engine:
            return self.engine
        path = self._find()
        if not path.is_file():
            raise CudaprofError(f"{path} is missing. A project needs its .data folder beside it.")
        self.engine = self._resources.enter_context(Engine())
        try:
            self._opening_answer = self.engine.ask(self._progress, "open", str(path), self._title)
        except Crashed as error:
            self.close()
            raise Crashed(f"{self._title} cannot be replayed. {error}") from error
        except BaseException:
            self.close()
            raise
        return self.engine

    def _read_buffer(self, buffer: str, offset_bytes: int, length_bytes: int) -> bytes:
        return bytes(self.ask("buffer", buffer, offset_bytes, length_bytes)["bytes"])

    def _index_of(self, vertex: Vertex) -> int:
        """Returns where a vertex lies in the vertex buffers, as an index. `vertex.row` is its place in the draw."""
        inputs = self.ask("layout", vertex.event, vertex.instance)["before"]
        # For a draw without indices, RenderDoc itself adds the first vertex's number, so 0 is passed here.
        indices = read_indices(inputs | {"first": 0}, vertex.row + 1, self._read_buffer)
        index = int(indices[vertex.row])
        if index == RESTART:
            raise CudaprofError(f"Row {vertex.row} restarts the strip, and runs no shader.")
        return index
