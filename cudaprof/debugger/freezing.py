"""Frozen warps, which the user wants to stay where they are.

cuda-gdb cannot hold a warp while the GPU runs, but it can step one warp while the others stand still.
"""

from cudaprof.debugger.debugger import Debugger
from cudaprof.debugger.errors import Refused
from cudaprof.debugger.position import WarpKey

FREEZING = (
    "A frozen warp stands while you step others, with breakpoints off. "
    "cuda-gdb cannot hold it while the program runs, "
    "nor when another warp of its block steps over a barrier."
)
CANNOT_RUN = "cuda-gdb cannot hold a frozen warp while the program runs. Step another warp, or thaw them all first."
IS_FROZEN = "This warp is frozen. Thaw it, or turn to another."
# A warp has stayed put as long as none of these changes in its row of cuda-gdb's table.
_PLACE_COLUMNS = ("kernel", "blockIdx", "active_physical_pc", "active_lanes_mask")


class Freezer:
    """Keeps the set of frozen warps, refuses moves that would run them, and notices when such a warp has moved."""

    def __init__(self, debugger: Debugger) -> None:
        self._debugger = debugger
        self._places: dict[WarpKey, list[str]] = {}

    @property
    def frozen(self) -> frozenset[WarpKey]:
        return frozenset(self._places)

    def freeze(self, warps: frozenset[WarpKey]) -> None:
        """Freezes these warps where they stand, and thaws all others. A warp that has ended is left out."""
        places = {}
        for warp in warps:
            if row := self._debugger.warp_row(warp):
                places[warp] = [row[column] for column in _PLACE_COLUMNS]
        self._places = places

    def require_free(self, is_step: bool) -> None:
        """Raises Refused if going on from the focus would run a frozen warp."""
        if not self._places:
            return
        warp = self._debugger.here.warp_key
        if not is_step or not warp:
            raise Refused(CANNOT_RUN)
        if warp in self._places:
            raise Refused(IS_FROZEN)

    def refreeze(self) -> int:
        """Freezes the frozen warps again where they now stand, and returns how many had moved or ended.

        They move when another warp of their block steps over a barrier.
        """
        before = self._places
        if self._debugger.position:
            self.freeze(self.frozen)
        else:
            self._places = {}
        return sum(self._places.get(warp) != place for warp, place in before.items())
