"""Which hardware counters a session reads, and of which launches."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from cudaprof.errors import CudaprofError
from cudaprof.hardware.metrics import SETS

# The set that has no metrics, but asks for the stall pass. The largest set of metrics includes it.
STALLS_SET = "stalls"
SETS_WITH_STALLS = (STALLS_SET, "full")
SET_NAMES = (*SETS, STALLS_SET)
USUAL_LAUNCHES = 3
# A configuration is a launch's grid, block and shared memory. At most this many are counted for each kernel,
# since sizes that follow the input would give every launch a new configuration.
MOST_CONFIGURATIONS = 16
MOST_LAUNCHES = 2**31 - 1
# A kernel with one of these in its name waits for another process. Reading counters runs a kernel several
# times, and that process would answer only once.
WAITING_WORDS = (
    "nccl",
    "nvshmem",
    "mscclpp",
    "deep_ep",
    "userbuffers",
    "multimem",
    "cross_device_reduce",
    "symmetric_memory",
    "allreduce",
    "all_reduce",
    "allgather",
    "all_gather",
    "reducescatter",
    "reduce_scatter",
    "alltoall",
    "all_to_all",
)
_METRIC = re.compile(r"[a-z0-9]+__\w+(\.\w+)*", re.ASCII)
_NO_COUNTERS = f"Name the counters: {', '.join(SET_NAMES)}, or metrics."


@dataclass(frozen=True)
class Counting:
    """What is read in the counter pass and the stall pass, the program's extra runs for hardware counters."""

    # Names of single metrics, and of the sets in `SET_NAMES`.
    counters: tuple[str, ...]
    # Words that a kernel's name must have.
    kernels: str = ""
    # For each kernel and configuration, `skip` launches are left out and the next `take` are read (0 for all).
    skip: int = 0
    take: int = USUAL_LAUNCHES

    def __post_init__(self) -> None:
        if not self.counters:
            raise CudaprofError(_NO_COUNTERS)
        for name in self.named_metrics:
            _check_metric(name)
        if not (0 <= self.skip <= MOST_LAUNCHES and 0 <= self.take <= MOST_LAUNCHES):
            raise CudaprofError(f"The launches to skip and take for counters must be from 0 to {MOST_LAUNCHES:,}.")
        if "\0" in self.kernels:
            raise CudaprofError("A NUL character cannot be part of a kernel's name.")

    @property
    def named_metrics(self) -> list[str]:
        """The metrics that the user asked for one by one."""
        return [name for name in self.counters if name not in SET_NAMES]

    @property
    def has_metrics(self) -> bool:
        return any(name != STALLS_SET for name in self.counters)

    @property
    def has_stalls(self) -> bool:
        return any(name in SETS_WITH_STALLS for name in self.counters)

    @property
    def set_metrics(self) -> list[str]:
        """The metrics of the chosen sets, without those that are also named."""
        metrics: list[str] = []
        for name in self.counters:
            metrics += SETS.get(name, ())
        return [metric for metric in dict.fromkeys(metrics) if metric not in self.counters]

    def __str__(self) -> str:
        if self.take == 0:
            launches = "every launch"
        elif self.take == 1:
            launches = "one launch"
        else:
            launches = f"{self.take:,} launches"
        text = f"{', '.join(self.counters)}, in {launches} of each kernel"
        if self.kernels:
            text += f' with "{self.kernels}"'
        if self.skip:
            text += f" after {self.skip:,}"
        return text


def _check_metric(name: str) -> None:
    if not _METRIC.fullmatch(name):
        raise CudaprofError(
            f'"{name}" is neither a metric nor a set of counters. The sets are: {", ".join(SET_NAMES)}. '
            "Metrics have Nsight Compute's names, such as dram__bytes_read.sum."
        )
    if "." not in name:
        raise CudaprofError(f"The metric {name} needs a suffix, such as {name}.sum, .avg or .pct.")


def parse_counters(texts: Sequence[str]) -> tuple[str, ...]:
    """Returns each name once. A text may hold several, with commas or spaces between them."""
    names = " ".join(texts).lower().replace(",", " ").split()
    if texts and not names:
        raise CudaprofError(_NO_COUNTERS)
    return tuple(dict.fromkeys(names))


def counting_of(counters: tuple[str, ...], kernels: str | None, skip: int, take: int) -> Counting | None:
    """Returns what to count, or None without `counters`. Raises if launches are chosen but no counters."""
    if counters:
        words = (kernels or "").split()
        return Counting(counters, " ".join(words), skip, take)
    if kernels or skip or take != USUAL_LAUNCHES:
        raise CudaprofError("Launches were chosen for counters, but no counters. Add --counters basic.")
    return None
