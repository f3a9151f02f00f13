"""A kernel's launch configuration, and how well that fills the GPU."""

from math import prod
from typing import NamedTuple

from cudaprof.analysis.kernel import figures as f
from cudaprof.analysis.kernel.results import Figures
from cudaprof.analysis.kernel.variants import Chosen, extent, shared_bytes
from cudaprof.hardware.architectures import ARCHITECTURES
from cudaprof.hardware.tuning import BlockNeeds, occupancy_advice
from cudaprof.results import columns as c
from cudaprof.results.table import Record
from cudaprof.system.progress import Progress


class Filling(NamedTuple):
    """`advice` is the smallest change that raises the occupancy, and `multiprocessors` are those of the GPU."""

    figures: Figures
    advice: str | None
    multiprocessors: int | None


def filling(chosen: Chosen, progress: Progress) -> Filling:
    """Describes the variant's row with the most time."""
    row = chosen.main_row
    grid = extent(row, c.GRID)
    block = extent(row, c.BLOCK)
    block_bytes = shared_bytes(row)
    figures = {column: row[column.key] for column in (c.OCCUPANCY, c.LIMITER, c.REGISTERS)}
    figures |= {c.GRID: grid, c.BLOCK: block, c.SHARED: block_bytes}
    devices = chosen.trace.query("FROM devices", progress).to_pylist()
    device: Record = next((device for device in devices if device["device"] == row[c.DEVICE.key]), {})
    multiprocessors = device.get("multiprocessors")
    # A limiter is known only if all that follows is.
    if row[c.LIMITER.key] is None or block is None or block_bytes is None:
        return Filling(figures, None, multiprocessors)

    architecture = ARCHITECTURES[device["major"], device["minor"]]
    needs = BlockNeeds(prod(block), row[c.REGISTERS.key], block_bytes, row[c.BARRIERS.key] or 0)
    resident_blocks = needs.occupancy(architecture).blocks_per_sm * (multiprocessors or 0)
    if grid and resident_blocks:
        figures[f.WAVES] = prod(grid) / resident_blocks
    return Filling(figures, occupancy_advice(architecture, needs), multiprocessors)
