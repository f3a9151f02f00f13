"""Speaks to RenderDoc inside a running program, and in the processes that the program starts."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import renderdoc as rd

from .protocol import Answer, ApiUse
from .versions import PORTS

_FRAMES_IN_CAPTURE = 1
_WATCH_FOR_S = 0.05
_LOOK_EVERY_S = 0.001
# Columns of /proc/net/tcp, and the state of a socket that listens.
_ADDRESS_COLUMN = 1
_STATE_COLUMN = 3
_INODE_COLUMN = 9
_LISTENING = "0A"


def hook(capture_stem: str) -> Answer:
    """Returns the `library` to preload and the `variables` to set, for RenderDoc to capture a program.

    RenderDoc's own launcher is not used, since it would split the arguments again and hide the exit status.
    """
    options = rd.GetDefaultCaptureOptions()
    options.hookIntoChildren = True
    # A mapped file's path follows five other columns.
    mapped_paths = [line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()]
    return {
        "library": next(path for path in mapped_paths if path.endswith("/librenderdoc.so")),
        "variables": {
            "ENABLE_VULKAN_RENDERDOC_CAPTURE": "1",
            "RENDERDOC_CAPFILE": capture_stem,
            "RENDERDOC_CAPOPTS": options.EncodeAsString(),
        },
    }


class Watcher:
    """Keeps a connection to RenderDoc in each of a program's processes. RenderDoc calls such a process a target."""

    def __init__(self) -> None:
        self._seen_sockets: set[str] = set()
        self._targets: list[Any] = []

    def watch(self, session: int, frame: int, captures_now: bool) -> Answer:
        """Listens for a moment to the processes of a Unix session, whose id is the program's pid.

        Each new process is asked to capture frame number `frame`, unless the number is negative.
        With `captures_now`, each connected process is asked to capture its next frame.
        Returns the `apis` that came into use, and the `path` and `frame` of a capture if one was made.
        """
        if captures_now:
            for target in self._targets:
                target.TriggerCapture(_FRAMES_IN_CAPTURE)
        apis: list[ApiUse] = []
        deadline = time.monotonic() + _WATCH_FOR_S
        while time.monotonic() < deadline:
            self._connect_to_new_processes(session, frame)
            for target in self._targets:
                message = target.ReceiveMessage(None)
                if message.type == rd.TargetControlMessageType.NewCapture:
                    return {"apis": apis, "path": message.newCapture.path, "frame": message.newCapture.frameNumber}
                if message.type == rd.TargetControlMessageType.RegisterAPI:
                    use = message.apiUse
                    apis.append(ApiUse(use.name, use.presenting, use.supported, use.supportMessage))
            self._targets = [target for target in self._targets if target.Connected()]
            time.sleep(_LOOK_EVERY_S)
        return {"apis": apis}

    def _connect_to_new_processes(self, session: int, frame: int) -> None:
        """Connects only to ports that the session's processes hold, since any other port may be another program's."""
        ports_by_socket = _listening_on_renderdoc_ports()
        new_sockets = ports_by_socket.keys() - self._seen_sockets
        if not new_sockets:
            return
        self._seen_sockets |= new_sockets
        for socket in new_sockets & _open_files(session):
            evicts_other_client = False
            target = rd.CreateTargetControl("127.0.0.1", ports_by_socket[socket], "cudaprof", evicts_other_client)
            if not target:
                continue
            self._targets.append(target)
            if frame >= 0:
                target.QueueCapture(frame, _FRAMES_IN_CAPTURE)


def _listening_on_renderdoc_ports() -> dict[str, int]:
    """Returns the port of each such socket, by the socket's name in /proc/PID/fd, as in `socket:[1234]`."""
    ports_by_socket = {}
    _heading, *lines = Path("/proc/net/tcp").read_text().splitlines()
    for line in lines:
        columns = line.split()
        port = int(columns[_ADDRESS_COLUMN].rpartition(":")[2], 16)
        if columns[_STATE_COLUMN] == _LISTENING and port in PORTS:
            ports_by_socket[f"socket:[{columns[_INODE_COLUMN]}]"] = port
    return ports_by_socket


def _open_files(session: int) -> set[str]:
    """Returns the names of the files that a session's processes have open. Any of them may vanish during the scan."""
    names = set()
    for process_folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.getsid(int(process_folder.name)) != session:
                continue
            for descriptor in (process_folder / "fd").iterdir():
                with suppress(OSError):
                    names.add(str(descriptor.readlink()))
    return names
