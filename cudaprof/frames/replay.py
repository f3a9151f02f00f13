"""A capture, open for questions. They come from one thread. After a crash, the next one opens it again."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cudaprof.errors import CudaprofError
from cudaprof.frames.engine import Answer, Crashed, Engine
from cudaprof.frames.nodes import Node
from cudaprof.frames.pictures import Picture
from cudaprof.frames.stepping import Invocation, ShaderRun
from cudaprof.frames.vertices import RESTART, Vertices, read_indices
from cudaprof.system.progress import Progress

NO_DEBUGGING = "RenderDoc cannot step through shaders of {}. It can through those of Vulkan."


class Replay:
    """`title` is what messages call it. `find` gives its file."""

    def __init__(self, find: Callable[[], Path], title: str, progress: Progress) -> None:
        self._find, self._title, self._progress = find, title, progress
        self._held = ExitStack()
        self.engine: Engine | None = None
        self._about: Answer = {}
        self._run: ShaderRun | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.engine = self._run = None
        self._held.close()

    @property
    def about(self) -> Answer:
        if not self.engine:
            if not (path := self._find()).is_file():
                raise CudaprofError(f"{path} is missing. A project needs its .data folder beside it.")
            self.engine = self._held.enter_context(Engine())
            try:
                self._about = self.engine.ask(self._progress, "open", str(path), self._title)
            except BaseException as error:
                self.__exit__()
                if isinstance(error, Crashed):
                    raise Crashed(f"{self._title} cannot be replayed. {error}") from error
                raise
        return self._about

    def ask(self, question: str, *arguments: object) -> Answer:
        assert self.about
        assert self.engine
        try:
            return self.engine.ask(self._progress, question, *arguments)
        except Crashed:
            self.__exit__()
            raise

    def picture(self, event: int, target: str = "") -> Picture:
        """Of its first target, if it has no such one."""
        return Picture.read(event, self.ask("picture", event, target))

    def pixel(self, picture: Picture, x: int, y: int) -> Sequence[float]:
        """Only if the picture has no `raw` does this ask the engine."""
        picture.require_inside(x, y)
        if picture.why_blank:
            raise CudaprofError(picture.why_blank)
        if picture.raw is None:
            return [self.ask("pixel", picture.event, picture.target, x, y)["value"]]
        return list(picture.format.decode(picture.raw[y, x]).tolist())

    def coverage(self, picture: Picture) -> NDArray[np.bool_]:
        """The pixels that its draw reached, before any test."""
        data, (width, height) = self.ask("coverage", picture.event, picture.target)["bytes"], picture.size
        if len(data) != 8 * width * height:
            raise CudaprofError("RenderDoc cannot tell which pixels this draw covers.")
        covered: NDArray[np.bool_] = np.frombuffer(data, np.uint16).reshape(height, width, 4)[..., 0] > 0
        return covered[::-1] if picture.bottom_up else covered

    def state(self, event: int) -> tuple[Node, ...]:
        return Node.read(self.ask("state", event)["stages"])

    def _read(self, buffer: str, offset: int, length: int) -> bytes:
        return bytes(self.ask("buffer", buffer, offset, length)["bytes"])

    def vertices(self, event: int, count: int, instance: int = 0) -> Vertices:
        return Vertices.read(self.ask("layout", event, instance), count, self._read)

    def debug(self, invocation: Invocation) -> ShaderRun:
        if not self.about["debugs_shaders"]:
            raise CudaprofError(NO_DEBUGGING.format(self.about["api"].replace("GLES", "GL ES")))
        which = [invocation.x, invocation.y]
        if not invocation.is_pixel:
            side = self.ask("layout", invocation.event, invocation.y)["before"] | {"first": 0}
            if (index := int(read_indices(side, invocation.x + 1, self._read)[-1])) == RESTART:
                raise CudaprofError(f"Row {invocation.x} restarts the strip, and runs no shader.")
            which.append(index)
        self._run = ShaderRun.read(invocation, self.ask("debug", invocation.event, invocation.is_pixel, *which))
        return self._run

    def values(self, run: ShaderRun, step: int) -> tuple[Node, ...]:
        if not self._run or self._run.invocation != run.invocation:
            self.debug(run.invocation)
        return Node.read(self.ask("values", step)["groups"])
