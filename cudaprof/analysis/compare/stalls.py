"""Matches the sampled kernels of two traces, to compare their lines."""

from collections.abc import Sequence

from cudaprof.analysis.compare.spellings import same_kernels
from cudaprof.analysis.stalls.changes import KernelChange, kernel_change
from cudaprof.analysis.stalls.profile import kernel_stalls
from cudaprof.analysis.stalls.results import SampledKernel
from cudaprof.analysis.stalls.sampled import sampled_kernels
from cudaprof.system.progress import Progress
from cudaprof.trace.trace import Trace


def kernel_changes(base: Trace, new: Trace, progress: Progress) -> list[KernelChange]:
    """Compares the kernels that both traces sampled, the largest change of a call first.

    Of an autotuned kernel, each side's variant with most time outside autotuning is taken.
    """
    base_kernels = _main_variants(sampled_kernels(base, progress))
    new_kernels = _main_variants(sampled_kernels(new, progress))
    renamed = same_kernels(set(base_kernels), set(new_kernels))
    changes = []
    for name, base_kernel in base_kernels.items():
        if new_kernel := new_kernels.get(renamed.get(name, name)):
            stalls = (kernel_stalls(base, base_kernel, progress), kernel_stalls(new, new_kernel, progress))
            changes.append(kernel_change(*stalls))
    return sorted(changes, key=lambda change: -abs(sum(line.change_ns for line in change.lines)))


def _main_variants(kernels: Sequence[SampledKernel]) -> dict[str, SampledKernel]:
    steady = [kernel for kernel in kernels if kernel.steady_ns]
    return {kernel.name: kernel for kernel in reversed(steady or kernels)}
