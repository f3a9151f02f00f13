"""Turns what is known of a binary's addresses into the frames of stacks."""

import posixpath
from collections.abc import Iterable
from dataclasses import replace

from cudaprof.symbols.binutils import Place
from cudaprof.symbols.lookup import BinarySymbols
from cudaprof.symbols.owners import HostStubs, function_name, is_recorder, native_owner
from cudaprof.trace.ownership import Owner
from cudaprof.trace.stacks import Frame, FrameKind

# The CUDA runtime that nvcc links into a program has this and a hash in place of most of its functions' names.
_STATIC_RUNTIME = "libcudart_static"


def platform_frames(binary: str) -> list[Frame]:
    """Returns the frames of any address in a binary that is not looked into."""
    if is_recorder(binary):
        return []
    return [Frame(FrameKind.NATIVE, posixpath.basename(binary), detail=binary)]


class BinaryFrames:
    """The frames of one binary that was looked into."""

    def __init__(self, symbols: BinarySymbols, kernel_symbols: Iterable[str]) -> None:
        self._symbols = symbols
        places = [place for inlined in symbols.places.values() for place in inlined]
        self._host_stubs = HostStubs(kernel_symbols, places)
        self._has_lines_of_user = any(place.line and native_owner(place) is Owner.USER for place in places)

    def at(self, address: int) -> list[Frame]:
        """Returns the frames of an address: its function, and then those inlined there."""
        places = self._symbols.places.get(address)
        if not places:
            # It is not said to be the user's, since it may as well lie in the CUDA runtime that was linked in.
            binary = self._symbols.binary
            return [Frame(FrameKind.NATIVE, f"{binary.name}+{address:#x}", detail=binary.path)]

        frames = [self._frame(place) for place in places]
        # A kernel's host stub is nvcc's code, though it points to the user's file. Only the innermost function with a
        # kernel's name is the stub, since the user's function around it may share the name.
        for depth in reversed(range(len(places))):
            if frames[depth].owner is not Owner.PLATFORM and self._host_stubs.may_be_stub(places[depth]):
                frames[depth] = replace(frames[depth], owner=Owner.PLATFORM)
                break
        return frames

    def _frame(self, place: Place) -> Frame:
        owner = native_owner(place)
        if owner is Owner.USER and place.line is None and self._has_lines_of_user:
            owner = Owner.PACKAGE  # The user's code here has lines, so this was built apart, as a static library is.
        name = _STATIC_RUNTIME if place.function.startswith(_STATIC_RUNTIME) else function_name(place.function)
        return Frame(FrameKind.NATIVE, name, place.file, place.line, owner, self._symbols.binary.path)
