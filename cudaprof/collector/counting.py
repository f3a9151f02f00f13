"""Which hardware counters a session reads, and of which launches."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from cudaprof.errors import CudaprofError
from cudaprof.hardware.metrics import SETS

USUAL_LAUNCHES = 3
# Sizes that follow the input would otherwise make every launch a new configuration.
MOST_CONFIGURATIONS = 16
MOST_LAUNCHES = 2**31 - 1
# A kernel with one of these in its name waits for another process, which does not replay its own half.
WAITING_WORDS = (
    *("nccl", "nvshmem", "mscclpp", "deep_ep", "userbuffers", "multimem", "cross_device_reduce", "symmetric_memory"),
    *(
        "allreduce",
        "all_reduce",
        "allgather",
        "all_gather",
        "reducescatter",
        "reduce_scatter",
        "alltoall",
        "all_to_all",
    ),
)
_METRIC = re.compile(r"[a-z0-9]+__\w+(\.\w+)*", re.ASCII)


@dataclass(frozen=True)
class Counting:
    """`counters` are sets and metrics. `skip` and `take` count the launches of each kernel and launch configuration,
    and a `take` of 0 is all of them. `kernels` are words that a kernel's name must have."""

    counters: tuple[str, ...]
    kernels: str = ""
    skip: int = 0
    take: int = USUAL_LAUNCHES

    def __post_init__(self) -> None:
        if not self.counters:
            raise CudaprofError(f"Name the counters: {', '.join(SETS)}, or metrics.")
        for name in self.named_metrics:
            if not _METRIC.fullmatch(name):
                raise CudaprofError(
                    f'"{name}" is neither a metric nor a set of counters. The sets are: {", ".join(SETS)}. '
                    "Metrics have Nsight Compute's names, such as dram__bytes_read.sum."
                )
            if "." not in name:
                raise CudaprofError(f"The metric {name} needs a suffix, such as {name}.sum, .avg or .pct.")
        if not (0 <= self.skip <= MOST_LAUNCHES and 0 <= self.take <= MOST_LAUNCHES):
            raise CudaprofError(f"The launches to skip and take for counters must be from 0 to {MOST_LAUNCHES:,}.")
        if "\0" in self.kernels:
            raise CudaprofError("A NUL character cannot be part of a kernel's name.")

    @property
    def named_metrics(self) -> list[str]:
        return [name for name in self.counters if name not in SETS]

    @property
    def set_metrics(self) -> list[str]:
        metrics = dict.fromkeys(metric for name in self.counters for metric in SETS.get(name, ()))
        return [metric for metric in metrics if metric not in self.counters]

    def __str__(self) -> str:
        taken = f"{self.take:,} launches" if self.take > 1 else "one launch" if self.take else "every launch"
        which = f'kernel with "{self.kernels}"' if self.kernels else "kernel"
        return f"{', '.join(self.counters)}, in {taken} of each {which}" + f" after {self.skip:,}" * bool(self.skip)


def parse_counting(lists: Iterable[str], kernels: str | None, skip: int, take: int) -> Counting | None:
    """Each list may name several counters, with commas or spaces between them."""
    lists = list(lists)
    if not lists:
        if kernels or skip or take != USUAL_LAUNCHES:
            raise CudaprofError("Launches were chosen for counters, but no counters. Add --counters basic.")
        return None
    names = dict.fromkeys(name for text in lists for name in text.lower().replace(",", " ").split())
    return Counting(tuple(names), " ".join((kernels or "").split()), skip, take)
