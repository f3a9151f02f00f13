"""What a kernel's warps wait for: from the samples of the stall pass, or else from Nsight Compute's metrics."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from cudaprof.analysis.events.labels import shown_names
from cudaprof.analysis.kernel.counted import Counted
from cudaprof.analysis.kernel.results import Stall
from cudaprof.analysis.kernel.variants import Chosen
from cudaprof.analysis.stalls.profile import kernel_stalls
from cudaprof.analysis.stalls.reasons import SELECTED
from cudaprof.analysis.stalls.results import KernelStalls, SampledKernel
from cudaprof.analysis.stalls.sampled import sampled_kernels
from cudaprof.results import columns as c
from cudaprof.system.progress import Progress
from cudaprof.trace.needs import Need
from cudaprof.trace.schema import CONFIGURATION

# Nsight Compute states each reason in one or more of these forms. Within a form, the values are in proportion.
_STALL_METRICS = (
    re.compile(r"smsp__average_warps_issue_stalled_(\w+)_per_issue_active\.ratio"),
    re.compile(r"smsp__pcsamp_warps_issue_stalled_(\w+)(?<!_not_issued)"),
    re.compile(r"Stall ([\w ]+)(?<!Sampling)"),
)
# These are the reasons that those metrics spell otherwise than the samples do.
_SPELLINGS = {"no_instruction": "no_instructions", "dispatch": "dispatch_stall"}


def sampled_stalls(chosen: Chosen, progress: Progress) -> KernelStalls | None:
    """Returns the samples of the variant's code, and only those of its configuration if there are any."""
    trace = chosen.trace
    if Need.STALLS not in trace.offers:
        return None
    names = shown_names(trace, chosen.style)
    named = [kernel for kernel in sampled_kernels(trace, progress) if names.get(kernel.name) == chosen.name]
    row = chosen.main_row
    launches = trace.query("FROM stall_launches", progress).to_pylist()
    alike_ids = {launch["launch"] for launch in launches if all(launch[key] == row[key] for key in CONFIGURATION)}
    kernels = _with_registers(named, row[c.REGISTERS.key])
    for kernel in kernels:
        alike = [launch._replace(time_share=1.0) for launch in kernel.launches if launch.launch in alike_ids]
        if alike:
            is_whole = len(chosen.rows) > 1
            return kernel_stalls(trace, kernel if is_whole else replace(kernel, launches=tuple(alike)), progress)
    return kernel_stalls(trace, kernels[0], progress) if kernels else None


def _with_registers(kernels: Sequence[SampledKernel], registers: int | None) -> Sequence[SampledKernel]:
    """Returns those of a name's compiled variants that may have run with this many registers.

    A launch may be given more registers than the compiler counted, and the samples of graphs tell none.
    """
    ran = [kernel for kernel in kernels if kernel.calls]
    if registers is None or len(ran) == 1:
        return ran
    fitting = [kernel for kernel in ran if (kernel.registers or 0) <= registers]
    most = max((kernel.registers or 0 for kernel in fitting), default=0)
    return [kernel for kernel in fitting if (kernel.registers or 0) == most]


def stall_shares(sampled: KernelStalls | None, counted: Counted) -> list[Stall]:
    """Returns each reason's share of the warps' time, the largest first. It is empty if the session does not tell."""
    amounts = sampled.cost.waiting if sampled else _stated_amounts(counted)
    whole = sum(amounts.values())
    stalls = [Stall(reason, 100 * amount / whole) for reason, amount in amounts.items() if amount > 0]
    return sorted(stalls, key=lambda stall: (-stall.share_percent, stall.reason))


def _stated_amounts(counted: Counted) -> Mapping[str, float]:
    """Returns each reason's share by the first form of metric that the kernel has."""
    for pattern in _STALL_METRICS:
        matches = filter(None, map(pattern.fullmatch, counted.names))
        amounts = {_reason(match[1]): np.nan_to_num(counted.raw[match[0]]) for match in matches}
        # Shares need all reasons. A user who picked some has rarely picked the one for a warp that does not stall.
        if SELECTED in amounts:
            whole = sum(amounts.values())
            divisor = np.where(whole > 0, whole, np.nan)
            return {reason: counted.over_time(amount / divisor) or 0 for reason, amount in amounts.items()}
    return {}


def _reason(stated: str) -> str:
    reason = stated.lower().replace(" ", "_")
    return _SPELLINGS.get(reason, reason)
