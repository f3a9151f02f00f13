"""Frozen warps. cuda-gdb cannot hold a warp while the GPU runs, but it steps one warp while the others stand."""

from cudaprof.debugger.debugger import Debugger
from cudaprof.debugger.errors import Refused
from cudaprof.debugger.position import WarpKey

FREEZING = (
    "A frozen warp stands while you step others, with breakpoints off. cuda-gdb cannot hold it while the program runs, "
    "nor when another warp of its block steps over a barrier."
)
CANNOT_RUN = "cuda-gdb cannot hold a frozen warp while the program runs. Step another warp, or thaw them all first."
IS_FROZEN = "This warp is frozen. Thaw it, or turn to another."
_STANDING = ("kernel", "blockIdx", "active_physical_pc", "active_lanes_mask")


class Freezer:
    def __init__(self, debugger: Debugger) -> None:
        self._debugger = debugger
        self._standing: dict[WarpKey, tuple[str, ...] | None] = {}

    @property
    def frozen(self) -> frozenset[WarpKey]:
        return frozenset(self._standing)

    def _where(self, warp: WarpKey) -> tuple[str, ...] | None:
        row = self._debugger.warps(*warp[:2]).get(warp[2])
        return tuple(row[key] for key in _STANDING) if row else None

    def freeze(self, warps: frozenset[WarpKey]) -> None:
        """These, and no others."""
        self._standing = {warp: where for warp in warps if (where := self._where(warp))}

    def require_free(self, stepping: bool) -> None:
        focus = self._debugger.here.focus
        if self._standing and not (stepping and focus):
            raise Refused(CANNOT_RUN)
        if focus and focus.warp_key in self._standing:
            raise Refused(IS_FROZEN)

    def moved(self) -> int:
        """How many did not stay put, as at a barrier that the stepped warp had to pass. Those left stay frozen."""
        before = self._standing
        self.freeze(self.frozen if self._debugger.position else frozenset())
        return sum(self._standing.get(warp) != where for warp, where in before.items())
