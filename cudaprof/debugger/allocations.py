"""Counts a program's live device allocations, by breakpoints on the driver's calls."""

import platform
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from cudaprof.debugger.debugger import Debugger
from cudaprof.debugger.mi import Fields
from cudaprof.debugger.position import rows_of

_ARM = platform.machine() == "aarch64"
_ARGUMENTS = ("$x0", "$x1", "$x2", "$x3") if _ARM else ("$rdi", "$rsi", "$rdx", "$rcx")
_RESULT = "$x0" if _ARM else "$rax"
_SCRATCH = "($sp - 16384)"  # Below the frames of the call that writes there.
_ALLOCATING = (
    *("cuMemAlloc_v2", "cuMemAllocManaged", "cuMemAllocPitch_v2", "cuMemCreate", "cuMemAllocAsync"),
    *("cuMemAllocAsync_ptsz", "cuMemAllocFromPoolAsync", "cuMemAllocFromPoolAsync_ptsz"),
)
_FREEING = ("cuMemFree_v2", "cuMemRelease", "cuMemFreeAsync", "cuMemFreeAsync_ptsz")
_DESTROYING = ("cuCtxDestroy_v2", "cuDevicePrimaryCtxReset", "cuDevicePrimaryCtxReset_v2")


@dataclass(frozen=True)
class Allocation:
    context: int
    size_bytes: int


class Allocations:
    """A call is met twice: for its arguments, and on its return, since it may fail. `live` is by address or handle."""

    def __init__(self, debugger: Debugger) -> None:
        self._debugger, self._gdb = debugger, debugger.gdb
        self._handlers: dict[str, Callable[[Fields], None]] = {}
        self.live: dict[int, Allocation] = {}
        self.from_the_start = False

    @property
    def counting(self) -> bool:
        return bool(self._handlers)

    def count(self, wanted: bool, has_started: bool) -> None:
        if wanted == self.counting:
            return
        if self._handlers:
            self._gdb.ask(f"-break-delete {' '.join(self._handlers)}")
        self._handlers, self.live, self.from_the_start = {}, {}, not has_started
        for name in (*_ALLOCATING, *_FREEING, *_DESTROYING) if wanted else ():
            self._insert(f"-f --function {name}", partial(self._on_call, name))

    def took(self, stop: Fields) -> bool:
        """Whether the stop was at one of our breakpoints."""
        if handler := self._handlers.get(stop.get("bkptno", "")):
            handler(stop)
        return bool(handler)

    def _insert(self, place: str, handler: Callable[[Fields], None]) -> None:
        self._handlers[self._gdb.ask(f"-break-insert {place}")["bkpt"]["number"]] = handler

    def _on_call(self, name: str, stop: Fields) -> None:
        arguments = [self._debugger.number(register) for register in _ARGUMENTS]
        caller = self._gdb.ask("-stack-list-frames 1 1")["stack"][0]["addr"]
        self._insert(f"-p {stop['thread-id']} *{caller}", partial(self._on_return, name, arguments))

    def _on_return(self, name: str, arguments: list[int], stop: Fields) -> None:
        self._gdb.ask(f"-break-delete {stop['bkptno']}")
        del self._handlers[stop["bkptno"]]
        if self._debugger.number(f"(unsigned int){_RESULT}"):
            return
        if name in _FREEING:
            self.live.pop(arguments[0], None)
        elif name in _DESTROYING:
            left = {int(row["context"], 16) for row in rows_of(self._gdb.ask("-cuda-info-contexts"))}
            self.live = {key: each for key, each in self.live.items() if each.context in left}
        else:
            size = self._word(arguments[1]) * arguments[3] if "Pitch" in name else arguments[1]
            if size:
                self.live[self._word(arguments[0])] = Allocation(self._context(), size)

    def _word(self, address: object) -> int:
        return self._debugger.number(f"*(unsigned long long*){address}")

    def _context(self) -> int:
        self._gdb.ask("-gdb-set may-call-functions on")
        try:
            self._debugger.evaluate(f"((int(*)(void*))cuCtxGetCurrent)({_SCRATCH})")
        finally:
            self._gdb.ask("-gdb-set may-call-functions off")
        return self._word(_SCRATCH)
