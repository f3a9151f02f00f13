"""Counts a program's live device allocations, by breakpoints on the driver's calls."""

import platform
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial

from cudaprof.debugger.debugger import Debugger
from cudaprof.debugger.mi import Fields
from cudaprof.debugger.position import table_rows

if platform.machine() == "aarch64":
    _ARGUMENT_REGISTERS = ("$x0", "$x1", "$x2", "$x3")
    _RESULT_REGISTER = "$x0"
else:
    _ARGUMENT_REGISTERS = ("$rdi", "$rsi", "$rdx", "$rcx")
    _RESULT_REGISTER = "$rax"
# Unused stack to which cuCtxGetCurrent may write its result, below the frames of that call.
_SCRATCH_ADDRESS = "($sp - 16384)"
_CUDA_SUCCESS = 0


class _Effect(Enum):
    ALLOCATES = auto()
    ALLOCATES_PITCHED = auto()
    FREES = auto()
    DESTROYS_CONTEXT = auto()


_DRIVER_CALLS = {
    "cuMemAlloc_v2": _Effect.ALLOCATES,
    "cuMemAllocManaged": _Effect.ALLOCATES,
    "cuMemAllocPitch_v2": _Effect.ALLOCATES_PITCHED,
    "cuMemCreate": _Effect.ALLOCATES,
    "cuMemAllocAsync": _Effect.ALLOCATES,
    "cuMemAllocAsync_ptsz": _Effect.ALLOCATES,
    "cuMemAllocFromPoolAsync": _Effect.ALLOCATES,
    "cuMemAllocFromPoolAsync_ptsz": _Effect.ALLOCATES,
    "cuMemFree_v2": _Effect.FREES,
    "cuMemRelease": _Effect.FREES,
    "cuMemFreeAsync": _Effect.FREES,
    "cuMemFreeAsync_ptsz": _Effect.FREES,
    "cuCtxDestroy_v2": _Effect.DESTROYS_CONTEXT,
    "cuDevicePrimaryCtxReset": _Effect.DESTROYS_CONTEXT,
    "cuDevicePrimaryCtxReset_v2": _Effect.DESTROYS_CONTEXT,
}


@dataclass(frozen=True)
class Allocation:
    context: int
    size_bytes: int


class Allocations:
    """Keeps the allocations that are `live`, by address or handle.

    Each driver call stops the program twice: on entry for the arguments, and on return, since the call may fail.
    `from_the_start` is False if counting began while the program ran, so that earlier allocations are missing.
    """

    def __init__(self, debugger: Debugger) -> None:
        self.live: dict[int, Allocation] = {}
        self.from_the_start = False
        self._debugger = debugger
        self._gdb = debugger.gdb
        self._handlers_by_breakpoint: dict[str, Callable[[Fields], None]] = {}

    @property
    def is_counting(self) -> bool:
        return bool(self._handlers_by_breakpoint)

    def set_counting(self, wanted: bool, has_started: bool) -> None:
        """Starts or ends counting. Either forgets what has been counted."""
        if wanted == self.is_counting:
            return
        if self.is_counting:
            self._gdb.ask(f"-break-delete {' '.join(self._handlers_by_breakpoint)}")
        self._handlers_by_breakpoint = {}
        self.live = {}
        self.from_the_start = not has_started
        if wanted:
            for function, effect in _DRIVER_CALLS.items():
                # With -f, the breakpoint waits for a driver that is not loaded yet.
                self._insert(f"-f --function {function}", partial(self._on_call, effect))

    def take_stop(self, stop: Fields) -> bool:
        """Handles a stop at one of the breakpoints for counting, and returns whether it was one."""
        handler = self._handlers_by_breakpoint.get(stop.get("bkptno", ""))
        if not handler:
            return False
        handler(stop)
        return True

    def _insert(self, location: str, handler: Callable[[Fields], None]) -> None:
        number = self._gdb.ask(f"-break-insert {location}")["bkpt"]["number"]
        self._handlers_by_breakpoint[number] = handler

    def _on_call(self, effect: _Effect, stop: Fields) -> None:
        arguments = [self._debugger.number(register) for register in _ARGUMENT_REGISTERS]
        caller = self._gdb.ask("-stack-list-frames 1 1")["stack"][0]
        on_return_in_this_thread = f"-p {stop['thread-id']} *{caller['addr']}"
        self._insert(on_return_in_this_thread, partial(self._on_return, effect, arguments))

    def _on_return(self, effect: _Effect, arguments: list[int], stop: Fields) -> None:
        self._gdb.ask(f"-break-delete {stop['bkptno']}")
        del self._handlers_by_breakpoint[stop["bkptno"]]
        if self._debugger.number(f"(unsigned int){_RESULT_REGISTER}") != _CUDA_SUCCESS:
            return
        match effect:
            case _Effect.ALLOCATES:
                result_pointer, size_bytes, *_ = arguments
                self._add(result_pointer, size_bytes)
            case _Effect.ALLOCATES_PITCHED:
                result_pointer, pitch_pointer, _width, height = arguments
                self._add(result_pointer, self._read_64_bits(pitch_pointer) * height)
            case _Effect.FREES:
                address, *_ = arguments
                self.live.pop(address, None)
            case _Effect.DESTROYS_CONTEXT:
                self._drop_destroyed_contexts()

    def _add(self, result_pointer: int, size_bytes: int) -> None:
        if size_bytes:
            allocation = Allocation(self._current_context(), size_bytes)
            self.live[self._read_64_bits(result_pointer)] = allocation

    def _drop_destroyed_contexts(self) -> None:
        rows = table_rows(self._gdb.ask("-cuda-info-contexts"))
        contexts = {int(row["context"], 16) for row in rows}
        for address, allocation in list(self.live.items()):
            if allocation.context not in contexts:
                del self.live[address]

    def _read_64_bits(self, address: int | str) -> int:
        return self._debugger.number(f"*(unsigned long long*){address}")

    def _current_context(self) -> int:
        """Returns the stopped thread's context, by calling the driver within the program."""
        self._gdb.ask("-gdb-set may-call-functions on")
        try:
            self._debugger.evaluate(f"((int(*)(void*))cuCtxGetCurrent)({_SCRATCH_ADDRESS})")
        finally:
            self._gdb.ask("-gdb-set may-call-functions off")
        return self._read_64_bits(_SCRATCH_ADDRESS)
