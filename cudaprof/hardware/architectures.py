"""What a multiprocessor holds, by compute capability."""

import re
from dataclasses import dataclass

KIB = 1024


@dataclass(frozen=True)
class Architecture:
    """The limits of one multiprocessor, at the compute capability `major`.`minor`."""

    major: int
    minor: int
    max_warps: int
    max_blocks: int
    shared_bytes: int
    registers: int = 64 * KIB

    @property
    def name(self) -> str:
        return f"sm_{self.major}{self.minor}"

    @property
    def reserved_shared_bytes(self) -> int:
        """The shared memory that the driver keeps for itself in every block."""
        return KIB if self.major >= 8 else 0

    @property
    def shared_step_bytes(self) -> int:
        """A block's shared memory is rounded up to a multiple of this."""
        return 128 if self.major >= 8 else 256

    @property
    def barriers(self) -> int | None:
        """The number of barriers that a multiprocessor's blocks share. None before sm_90, where they set no limit."""
        if self.major < 9:
            return None
        if (self.major, self.minor) in ((9, 0), (10, 0)):
            return 2 * self.max_blocks
        return self.max_blocks

    @property
    def register_banks(self) -> int:
        """The number of equal parts of the register file. A warp's registers all come from one part."""
        return 2 if (self.major, self.minor) == (6, 0) else 4


ARCHITECTURES = {
    (architecture.major, architecture.minor): architecture
    for architecture in (
        Architecture(3, 0, max_warps=64, max_blocks=16, shared_bytes=48 * KIB),
        Architecture(3, 5, max_warps=64, max_blocks=16, shared_bytes=48 * KIB),
        Architecture(3, 7, max_warps=64, max_blocks=16, shared_bytes=112 * KIB, registers=128 * KIB),
        Architecture(5, 0, max_warps=64, max_blocks=32, shared_bytes=64 * KIB),
        Architecture(5, 2, max_warps=64, max_blocks=32, shared_bytes=96 * KIB),
        Architecture(6, 0, max_warps=64, max_blocks=32, shared_bytes=64 * KIB),
        Architecture(6, 1, max_warps=64, max_blocks=32, shared_bytes=96 * KIB),
        Architecture(7, 0, max_warps=64, max_blocks=32, shared_bytes=96 * KIB),
        Architecture(7, 2, max_warps=64, max_blocks=32, shared_bytes=96 * KIB),
        Architecture(7, 5, max_warps=32, max_blocks=16, shared_bytes=64 * KIB),
        Architecture(8, 0, max_warps=64, max_blocks=32, shared_bytes=164 * KIB),
        Architecture(8, 6, max_warps=48, max_blocks=16, shared_bytes=100 * KIB),
        Architecture(8, 7, max_warps=48, max_blocks=16, shared_bytes=164 * KIB),
        Architecture(8, 8, max_warps=48, max_blocks=16, shared_bytes=100 * KIB),
        Architecture(8, 9, max_warps=48, max_blocks=24, shared_bytes=100 * KIB),
        Architecture(9, 0, max_warps=64, max_blocks=32, shared_bytes=228 * KIB),
        Architecture(10, 0, max_warps=64, max_blocks=32, shared_bytes=228 * KIB),
        Architecture(10, 1, max_warps=48, max_blocks=24, shared_bytes=228 * KIB),  # CUDA 13 calls it sm_110.
        Architecture(10, 3, max_warps=64, max_blocks=32, shared_bytes=228 * KIB),
        Architecture(10, 7, max_warps=32, max_blocks=16, shared_bytes=228 * KIB),
        Architecture(11, 0, max_warps=48, max_blocks=24, shared_bytes=228 * KIB),
        Architecture(12, 0, max_warps=48, max_blocks=24, shared_bytes=100 * KIB),
        Architecture(12, 1, max_warps=48, max_blocks=24, shared_bytes=100 * KIB),
    )
}


def find_architecture(name: str) -> Architecture | None:
    """Finds an architecture by a name such as sm_90, sm_90a or 9.0."""
    match = re.fullmatch(r"(?:sm_?|compute_)?(\d\d?)\.?(\d)[af]?", name.strip().lower())
    if not match:
        return None
    return ARCHITECTURES.get((int(match[1]), int(match[2])))
