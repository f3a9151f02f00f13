"""A lens is the two lines that the editor shows above a kernel.

The runtime line has what was measured, and the static line what the compiler says.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

from cudaprof.analysis.compare.spellings import same_kernels
from cudaprof.analysis.counters.diagnoses import LOW_ACHIEVED_PERCENT, faults
from cudaprof.analysis.counters.metrics import BUSY_PERCENT
from cudaprof.compiler.kernel import CompiledKernel, Fit
from cudaprof.hardware.occupancy import FEWEST_LAUNCHED_REGISTERS
from cudaprof.results import columns
from cudaprof.results.units import counted, duration, size

# A measured kernel's figures, by the keys of the kernel table's columns.
Figures = Mapping[str, Any]

_WARNING_BELOW_OCCUPANCY_PERCENT = 50
_BAD_BELOW_OCCUPANCY_PERCENT = 25
_BAD_BELOW_THROUGHPUT_PERCENT = 30
# A launch reports the static shared memory padded to an alignment, which dynamic shared memory may raise.
_SHARED_ALIGNMENT_BYTES = 16
_MOST_DYNAMIC_SHARED_ALIGNMENT_BYTES = 1024
_WHOLE_NUMBERS_FROM_GB_PER_S = 10
_SEPARATOR = " · "


class Level(Enum):
    """A judgement. The value is a symbol that says the same as the level's colour."""

    GOOD = "✔"
    WARNING = "▲"
    BAD = "✖"
    UNKNOWN = "○"


@dataclass(frozen=True)
class Line:
    level: Level
    text: str


@dataclass(frozen=True)
class Lens:
    """All that is said of a kernel. `fit` and `shared_bytes` are for the launch that was measured."""

    kernel: CompiledKernel
    fit: Fit | None
    shared_bytes: int
    runtime: Line
    static: Line
    advice: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Measured:
    """A session's kernels by their full names, each with its metrics and its costliest launch.

    `began_ns` is when the session began. `code_ns` is when the program was built. If that time is
    unknown or later, `code_ns` equals `began_ns`.
    """

    session: str
    arch: str | None
    began_ns: int | None
    code_ns: int | None
    kernels: Mapping[str, Figures]

    def why_outdated(self, changed_ns: int | None) -> str:
        """Returns why the measurements may not match the source, or "" if there is no such reason.

        `changed_ns` is when the source last changed, or None if it has unsaved edits.
        """
        if changed_ns is None or (self.began_ns and self.began_ns < changed_ns):
            return "older than the source"
        if self.code_ns and self.code_ns < changed_ns:
            return "of a program that is older than the source"
        return ""


def lenses(
    kernels: Sequence[CompiledKernel],
    measured: Measured | None,
    changed_ns: int | None,
    removed: Mapping[str, Sequence[int]] | None = None,
    block: int | None = None,
) -> list[Lens]:
    """Returns a lens for each kernel of a source that last changed at `changed_ns`.

    `removed` has the kernels' removed lines, by name. `block` overrides the measured block sizes.
    """
    figures_by_name = measured.kernels if measured else {}
    why_outdated = measured.why_outdated(changed_ns) if measured else ""
    measured_names = same_kernels({kernel.name for kernel in kernels}, set(figures_by_name))
    kernel_lenses = []
    for kernel in kernels:
        figures = figures_by_name.get(measured_names.get(kernel.name, kernel.name), {})
        dynamic_bytes = figures.get(columns.DYNAMIC_SHARED.key) or 0
        fit = kernel.fit(block or figures.get("threads"), dynamic_bytes)
        removed_lines: Sequence[int] = ()
        if removed and not kernel.optimised_away:
            removed_lines = removed.get(kernel.name, ())
        advice = _static_advice(kernel, fit, removed_lines)
        if not why_outdated:
            advice += [f"It {fault.evidence}. {fault.remedy}" for fault in faults(figures)]
        lens = Lens(
            kernel=kernel,
            fit=fit,
            shared_bytes=(kernel.shared_bytes or 0) + dynamic_bytes,
            runtime=_runtime_line(kernel, measured, figures, why_outdated),
            static=_static_line(kernel, fit, dynamic_bytes, has_lost_work=bool(removed_lines)),
            advice=tuple(advice),
        )
        kernel_lenses.append(lens)
    return kernel_lenses


def recorded_lens(kernel: CompiledKernel, figures: Figures, measured: Measured, changed_ns: int | None) -> Lens:
    """Returns the lens of a kernel whose compiled facts are from the session too, and which ran with these figures."""
    if figures:  # No other build can be meant, so what the launch was given is not compared.
        figures = {**figures, "registers": None, columns.STATIC_SHARED.key: None}
    (lens,) = lenses([kernel], replace(measured, kernels={kernel.name: figures}), changed_ns)
    if kernel.registers is None:
        return replace(lens, static=Line(Level.UNKNOWN, "the session does not tell its registers"))
    return lens


def not_measured(measured: Measured | None) -> Line:
    """Returns the runtime line of a kernel that has no figures."""
    if not measured:
        return Line(Level.UNKNOWN, "not measured: no session is chosen")
    return Line(Level.UNKNOWN, f'not measured: it did not run in "{measured.session}"')


def _runtime_line(kernel: CompiledKernel, measured: Measured | None, figures: Figures, why_outdated: str) -> Line:
    if not measured or not figures:
        return not_measured(measured)

    facts = [_time_fact(figures), *_counter_facts(figures)]
    doubt = why_outdated
    plain_arch = kernel.arch.rstrip("af")  # Code for sm_90a runs on an sm_90.
    if measured.arch and measured.arch != plain_arch:
        facts.append(f"on {measured.arch}")  # Register counts differ by architecture, so builds are not compared.
    elif not doubt:
        doubt = _why_another_build(kernel, figures)
    if not doubt and not measured.began_ns:
        doubt = "of unknown age"

    text = _SEPARATOR.join(facts)
    if doubt:
        return Line(Level.UNKNOWN, f"{doubt}: {text}")
    return Line(_runtime_level(figures), text)


def _time_fact(figures: Figures) -> str:
    if figures["mean_ns"]:
        which = " after start-up" if figures.get("omits_start_up") else ""
        return f"{duration(figures['mean_ns'])} × {figures['calls']:,}{which}"
    return counted(figures["calls"], "call")


def _counter_facts(figures: Figures) -> list[str]:
    facts = []
    for title, column in (("SM", columns.SM), ("occupancy", columns.ACHIEVED)):
        percent = figures.get(column.key)
        if percent is not None:
            facts.append(f"{title} {percent:.0f}%")
    dram_bytes_per_s = figures.get(columns.DRAM.key)
    if dram_bytes_per_s is not None:
        gb_per_s = dram_bytes_per_s / 1e9
        decimals = 0 if gb_per_s >= _WHOLE_NUMBERS_FROM_GB_PER_S else 1
        facts.append(f"memory {gb_per_s:,.{decimals}f} GB/s")
    if figures.get("bound"):
        facts.append(f"{figures['bound']}-bound")
    return facts or ["no counters were read"]


def _runtime_level(figures: Figures) -> Level:
    sm_percent = figures.get(columns.SM.key)
    memory_percent = figures.get(columns.MEMORY.key)
    if sm_percent is None or memory_percent is None:
        return Level.UNKNOWN
    throughput_percent = max(sm_percent, memory_percent)
    if throughput_percent < _BAD_BELOW_THROUGHPUT_PERCENT:
        return Level.BAD
    achieved_percent = figures.get(columns.ACHIEVED.key)
    has_few_warps = achieved_percent is not None and achieved_percent < LOW_ACHIEVED_PERCENT
    if has_few_warps or throughput_percent < BUSY_PERCENT or any(faults(figures)):
        return Level.WARNING
    return Level.GOOD


def _why_another_build(kernel: CompiledKernel, figures: Figures) -> str:
    """Returns how the kernel that ran differs from the compiled one, or "" if no difference is known."""
    if kernel.registers is None or kernel.shared_bytes is None:
        return ""
    registers = figures["registers"]
    # A launch gets at least FEWEST_LAUNCHED_REGISTERS, so it may report more registers than its kernel uses.
    if registers not in (None, kernel.registers, max(kernel.registers, FEWEST_LAUNCHED_REGISTERS)):
        return f"of another build, with {registers} registers"

    shared_bytes = figures.get(columns.STATIC_SHARED.key)
    alignment_bytes = _SHARED_ALIGNMENT_BYTES
    if figures.get(columns.DYNAMIC_SHARED.key):
        alignment_bytes = _MOST_DYNAMIC_SHARED_ALIGNMENT_BYTES
    if shared_bytes is not None and not 0 <= shared_bytes - kernel.shared_bytes < alignment_bytes:
        return f"of another build, with {size(shared_bytes)} of shared memory"
    return ""


def _static_line(kernel: CompiledKernel, fit: Fit | None, dynamic_bytes: int, has_lost_work: bool) -> Line:
    if kernel.doubt:
        return Line(Level.BAD if kernel.spill_bytes else Level.UNKNOWN, kernel.doubt.value)
    text = _SEPARATOR.join(_static_facts(kernel, fit, dynamic_bytes))
    return Line(_static_level(kernel, fit, has_lost_work), text)


def _static_facts(kernel: CompiledKernel, fit: Fit | None, dynamic_bytes: int) -> list[str]:
    facts = []
    if kernel.optimised_away:
        facts.append("optimised away")
    facts.append(f"{kernel.registers} registers")

    shared = f"{size(kernel.shared_bytes or 0)} shared"
    if dynamic_bytes:
        shared += f" + {size(dynamic_bytes)} at launch"
    facts.append(shared)
    if kernel.has_several_barriers:
        facts.append(f"{kernel.barriers} barriers")

    if fit:
        occupancy = f"max. occupancy {fit.occupancy_percent:.3g}% at {counted(fit.block, 'thread')}"
        if fit.is_limited:
            occupancy += f", limited by {fit.limiter}"
        facts.append(occupancy)
    else:
        facts.append(f"occupancy is not known for {kernel.arch}")

    if kernel.all_spill_bytes:
        facts.append(f"spills {size(kernel.all_spill_bytes)}")
    elif kernel.stack_bytes:
        facts.append(f"{size(kernel.stack_bytes)} local")
    return facts


def _static_level(kernel: CompiledKernel, fit: Fit | None, has_lost_work: bool) -> Level:
    if kernel.optimised_away or kernel.all_spill_bytes:
        return Level.BAD
    if fit and fit.occupancy_percent < _BAD_BELOW_OCCUPANCY_PERCENT:
        return Level.BAD
    if kernel.stack_bytes or has_lost_work:
        return Level.WARNING
    if not fit:
        return Level.UNKNOWN
    if fit.occupancy_percent < _WARNING_BELOW_OCCUPANCY_PERCENT:
        return Level.WARNING
    return Level.GOOD


def _static_advice(kernel: CompiledKernel, fit: Fit | None, removed_lines: Sequence[int]) -> list[str]:
    advice = []
    if code_advice := kernel.code_advice():
        advice.append(code_advice)
    if kernel.doubt:
        advice.append(kernel.doubt.value)
    if fit and fit.advice:
        advice.append(fit.advice)
    if removed_lines:
        advice.append(_removed_advice(removed_lines))
    return advice


def _removed_advice(lines: Sequence[int]) -> str:
    if len(lines) == 1:
        loss = f"Line {lines[0]} was removed, since its result is never stored."
    else:
        loss = f"Lines {_as_ranges(lines)} were removed, since their results are never stored."
    return f"{loss} To keep the work, store a result to global memory."


def _as_ranges(lines: Sequence[int]) -> str:
    """Writes rising line numbers as "15, 18–20"."""
    firsts = [line for line in lines if line - 1 not in lines]
    lasts = [line for line in lines if line + 1 not in lines]
    ranges = []
    for first, last in zip(firsts, lasts, strict=True):
        ranges.append(str(first) if first == last else f"{first}–{last}")
    return ", ".join(ranges)
