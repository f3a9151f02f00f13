"""Finds the kernels in what `ptxas -v` prints, among whatever else a build says.

A kernel's *report* has four lines. On the right is the class of each in ptxas_lines.py.

    ptxas info    : Compiling entry function 'k' for 'sm_90'                  Entry
    ptxas info    : Function properties for k                                 Properties
        40 bytes stack frame, 24 bytes spill stores, 36 bytes spill loads     Frame
    ptxas info    : Used 128 registers, used 1 barriers, 512 bytes smem       Usage

Three things complicate that:

- A device function that was not inlined, here called a *callee*, has only the two middle lines. They stand before or
  after the end of its caller's report. Its spills count towards that kernel's.
- A parallel build may mix the lines of several reports. A Frame and a Usage name no function, so then nothing tells
  whose they are.
- A log may be cut anywhere.

A kernel whose report is mixed or cut is kept with a `Doubt`, so that no spill goes unseen.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby

from cudaprof.compiler.kernel import UNKNOWN_ARCH, CompiledKernel, Doubt
from cudaprof.compiler.ptxas_lines import Entry, Failure, Frame, Properties, SpillWarning, Usage, read_ptxas_line
from cudaprof.text.log_lines import log_lines
from cudaprof.trace.names import UNNAMED


def read_ptxas_log(lines: Iterable[str]) -> list[CompiledKernel]:
    """Returns the kernels in the whole output of one run of ptxas."""
    return [kernel for kernel in _read_job(lines) if not kernel.doubt]


def read_build_log(lines: Iterable[str]) -> list[CompiledKernel]:
    """Returns the kernels in a build's log, including those with a `doubt`."""
    kernels = []
    # A line's label is the prefix that names the job which printed it.
    for _, lines_of_job in groupby(log_lines(lines), lambda line: line.label):
        kernels += _read_job(line.text for line in lines_of_job)
    return _without_repeats(kernels)


def _read_job(lines: Iterable[str]) -> list[CompiledKernel]:
    reader = _Reader()
    for text in lines:
        reader.read(text)
    return _without_repeats(reader.finish())


def _without_repeats(kernels: list[CompiledKernel]) -> list[CompiledKernel]:
    """Drops kernels that equal an earlier one in every figure. Kernels of two files may share only a name."""
    return list(dict.fromkeys(kernels))


@dataclass
class _Report:
    """What has been read of one function. In the end it has either a `usage` or a `doubt`."""

    symbol: str
    arch: str = UNKNOWN_ARCH
    frame: Frame = field(default_factory=Frame)
    usage: Usage | None = None
    doubt: Doubt | None = None
    callee_spill_bytes: int = 0

    def as_kernel(self) -> CompiledKernel:
        frame = self.frame
        usage = self.usage
        if self.doubt and not frame.spill_bytes:
            # The log may lack the spills of its callees, so its spills are unknown rather than 0.
            frame = Frame(frame.stack_bytes)
        return CompiledKernel(
            symbol=self.symbol,
            arch=self.arch,
            registers=usage.registers if usage else None,
            shared_bytes=usage.shared_bytes if usage else None,
            barriers=usage.barriers if usage else None,
            stack_bytes=frame.stack_bytes,
            spill_bytes=frame.spill_bytes,
            spill_load_bytes=frame.spill_load_bytes,
            callee_spill_bytes=self.callee_spill_bytes,
            doubt=self.doubt,
        )


class _Reader:
    """Puts the lines of one job together into reports. An `Entry` opens a report, and a `Usage` closes it."""

    def __init__(self) -> None:
        # More than one report is open only in a mixed log.
        self._open: list[_Report] = []
        self._closed: list[_Report] = []
        # How many of the mixed reports have ended. There is no telling which, so all stay open until the last has.
        self._mixed_usages = 0
        # The symbols of the `Properties` whose `Frame` has not come yet.
        self._awaiting_frame: list[str] = []
        # Callees that came before their caller's end. The next kernel that ends and may call anything gets them.
        self._early_callees: list[_Report] = []
        # The kernel that gets the callees which come after its end, up to the next `Entry`.
        self._last_caller: _Report | None = None
        # The spills that ptxas has warned of, by symbol, in case no report shows them.
        self._warned_spill_bytes: dict[str, int] = {}

    def read(self, text: str) -> None:
        line = read_ptxas_line(text)
        match line:
            case Entry():
                self._read_entry(line)
            case Properties():
                self._awaiting_frame.append(line.symbol)
            case Frame():
                self._read_frame(line)
            case Usage():
                self._read_usage(line)
            case SpillWarning():
                self._warned_spill_bytes[line.symbol] = line.spill_bytes
            case Failure() if len(self._open) == 1:  # Among several reports, there is no telling which has failed.
                self._give_up_on_unfinished()

    def finish(self) -> list[CompiledKernel]:
        """Returns a kernel for each report, and one for each spill of which the log has only a warning."""
        self._give_up_on_unfinished()
        kernels = [report.as_kernel() for report in self._closed]
        with_reported_spills = {kernel.symbol for kernel in kernels if kernel.all_spill_bytes}
        for symbol, spill_bytes in self._warned_spill_bytes.items():
            if symbol not in with_reported_spills:
                warned = _Report(symbol, frame=Frame(spill_bytes=spill_bytes), doubt=Doubt.NO_KERNEL)
                kernels.append(warned.as_kernel())
        return kernels

    def _read_entry(self, entry: Entry) -> None:
        if not self._open:
            self._give_up_on_unfinished()  # Callees that are left over from before are not this kernel's.
        self._open.append(_Report(entry.symbol, entry.arch))
        self._last_caller = None

    def _read_frame(self, frame: Frame) -> None:
        """Gives a frame to the open report of its name, or else counts it as a callee's."""
        symbol = self._take_awaiting_symbol()
        owners = [report for report in self._open if report.symbol == symbol]
        if len(owners) == 1:
            owners[0].frame = frame
        elif self._last_caller and symbol != UNNAMED:
            self._last_caller.callee_spill_bytes += frame.spill_bytes or 0
            self._warned_spill_bytes.pop(symbol, None)  # Its spills are now counted.
        else:
            self._early_callees.append(_Report(symbol, frame=frame))

    def _take_awaiting_symbol(self) -> str:
        """Returns the symbol that the next frame belongs to, or `UNNAMED` if that is not known."""
        if not self._awaiting_frame:
            return UNNAMED
        if len(self._awaiting_frame) > 1:
            # Their frames may come in any order, so none of them can be named.
            self._awaiting_frame = [UNNAMED for _ in self._awaiting_frame]
        return self._awaiting_frame.pop()

    def _read_usage(self, usage: Usage) -> None:
        if len(self._open) == 1:
            self._close_whole(self._open.pop(), usage)
        elif len(self._open) > 1:
            self._mixed_usages += 1
            if self._mixed_usages == len(self._open):
                self._give_up_on_unfinished()
        elif self._early_callees:
            # The log begins within this report, so the last frame was no callee's but the kernel's own.
            self._close_in_doubt(self._early_callees.pop(), Doubt.CUT)
        else:
            self._close_in_doubt(_Report(UNNAMED), Doubt.CUT)

    def _close_whole(self, report: _Report, usage: Usage) -> None:
        report.usage = usage
        self._closed.append(report)
        # A call needs a stack, so a kernel without one has no callees.
        if report.frame.stack_bytes or usage.has_cumulative_stack:
            report.callee_spill_bytes = sum(callee.frame.spill_bytes or 0 for callee in self._early_callees)
            self._early_callees.clear()
            self._last_caller = report

    def _close_in_doubt(self, report: _Report, doubt: Doubt) -> None:
        report.doubt = doubt
        self._closed.append(report)

    def _give_up_on_unfinished(self) -> None:
        """Closes the open reports in doubt, and keeps the spills of callees that no kernel has got."""
        doubt = Doubt.MIXED if self._mixed_usages else Doubt.CUT
        for report in self._open:
            self._close_in_doubt(report, doubt)
        for callee in self._early_callees:
            if callee.frame.spill_bytes:
                self._close_in_doubt(callee, Doubt.NO_KERNEL)
        self._open.clear()
        self._early_callees.clear()
        self._awaiting_frame.clear()
        self._mixed_usages = 0
