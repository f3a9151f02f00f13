"""Speaks to RenderDoc inside a running program, and in the processes that it starts."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import renderdoc as rd

from .capture import Answer
from .versions import PORTS

_LISTENING = "0A"
_ROUND_S = 0.05


class Watcher:
    def __init__(self) -> None:
        self._session = 0
        self._sockets: set[str] = set()
        self._targets: list[Any] = []

    def variables(self, stem: str) -> Answer:
        """RenderDoc's own launcher would split the arguments anew, and keep the exit status to itself."""
        options = rd.GetDefaultCaptureOptions()
        options.hookIntoChildren = True
        mapped = (line.split(None, 5)[-1] for line in Path("/proc/self/maps").read_text().splitlines())
        return {
            "library": next(path for path in mapped if path.endswith("/librenderdoc.so")),
            "variables": {
                "ENABLE_VULKAN_RENDERDOC_CAPTURE": "1",
                "RENDERDOC_CAPFILE": stem,
                "RENDERDOC_CAPOPTS": options.EncodeAsString(),
            },
        }

    def watch(self, session: int, frame: int, triggers: bool) -> Answer:
        """For a moment. A negative `frame` queues none."""
        self._session, ends = session, time.monotonic() + _ROUND_S
        apis: list[Any] = []
        for target in self._targets if triggers else ():
            target.TriggerCapture(1)
        while time.monotonic() < ends:
            self._connect(frame)
            for target in self._targets:
                message = target.ReceiveMessage(None)
                if message.type == rd.TargetControlMessageType.NewCapture:
                    return {"apis": apis, "path": message.newCapture.path, "frame": message.newCapture.frameNumber}
                if message.type == rd.TargetControlMessageType.RegisterAPI:
                    use = message.apiUse
                    apis.append((use.name, use.presenting, use.supported, use.supportMessage))
            self._targets = [target for target in self._targets if target.Connected()]
            time.sleep(0.001)
        return {"apis": apis}

    def _connect(self, frame: int) -> None:
        """Only to ports of the program's own session. Another may be someone else's."""
        rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
        ports = {f"socket:[{row[9]}]": int(row[1][-4:], 16) for row in rows if row[3] == _LISTENING}
        if new := {key for key, port in ports.items() if port in PORTS} - self._sockets:
            self._sockets |= new
            for key in new & self._open_files():
                if target := rd.CreateTargetControl("127.0.0.1", ports[key], "cudaprof", False):
                    self._targets.append(target)
                    if frame >= 0:
                        target.QueueCapture(frame, 1)

    def _open_files(self) -> set[str]:
        found = set()
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                for entry in (folder / "fd").iterdir() if os.getsid(int(folder.name)) == self._session else ():
                    with suppress(OSError):
                        found.add(str(entry.readlink()))
        return found
