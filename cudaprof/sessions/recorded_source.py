"""What a session has recorded of the kernels of one source file. None of it needs a compiler or a GPU.

A *variant* is one compiled form of a kernel: an instance of a template, or a configuration that an autotuner tried.
"""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from cudaprof.analysis.compare.spellings import same_kernels
from cudaprof.analysis.findings.stalls import faulty_lines
from cudaprof.analysis.stalls.changes import KernelChange, kernel_change
from cudaprof.analysis.stalls.diagnoses import LineDiagnosis
from cudaprof.analysis.stalls.profile import kernel_stalls
from cudaprof.analysis.stalls.results import Code, KernelStalls, LineStalls, SampledKernel, SourceLine
from cudaprof.compiler.binaries import read_binary
from cudaprof.compiler.kernel import UNKNOWN_ARCH, CompiledKernel
from cudaprof.compiler.lens import Figures, Measured
from cudaprof.compiler.python_source import definition_of, is_python, string_offset, written_name
from cudaprof.compiler.source_text import line_of
from cudaprof.compiler.text_file import TextFile
from cudaprof.errors import CudaprofError
from cudaprof.results.table import Record
from cudaprof.results.units import counted
from cudaprof.sessions.kept_copies import is_kept_copy
from cudaprof.sessions.measured import kernel_figures, kernel_rows, measured
from cudaprof.sessions.opening import OpenRun
from cudaprof.sessions.recorded_files import (
    KeptLines,
    beginning_of,
    is_version_of,
    kept_lines,
    sampled_variants,
    stand_in_text,
)
from cudaprof.system.progress import Progress
from cudaprof.trace.ownership import is_generated
from cudaprof.trace.remembering import remembered
from cudaprof.trace.schema import CONFIGURATION
from cudaprof.trace.trace import Trace

# Sizes that follow the input give a kernel any number of launch configurations.
_MOST_UNSAMPLED_VARIANTS = 100
_WORD = re.compile(r"\w+")


@dataclass(frozen=True, eq=False)
class Variant:
    """A variant that ran. `words` tell it from others of its name, and `stalls` is None if it was not sampled.

    Its samples know this source as `file`, which is None if they have no lines in it. The lines of CUDA C++ in a
    Python string that storing did not find count from that string, and `line_offset` makes them the source's.
    `change` compares it with the same kernel in an earlier session, if it was sampled there too.
    `advice` has the lines that findings blame.
    """

    kernel: CompiledKernel
    figures: Figures
    words: str = ""
    stalls: KernelStalls | None = None
    file: str | None = None
    line_offset: int = 0
    change: KernelChange | None = None
    advice: Sequence[LineDiagnosis] = ()

    @property
    def name(self) -> str:
        return self.kernel.name

    @property
    def code(self) -> Code | None:
        return self.stalls.kernel.code if self.stalls else None

    @property
    def first_line(self) -> int | None:
        """The line of its declaration when it ran, if its samples tell and that is in this source."""
        return self.line_of(beginning_of(self.stalls)) if self.stalls else None

    def line_of(self, place: SourceLine | None) -> int | None:
        """Returns the line that a place had in this source when it ran, or None if it is elsewhere."""
        if place and place.file == self.file:
            return place.line + self.line_offset
        return None

    def earlier_line(self, line: LineStalls) -> LineStalls | None:
        """Returns what one of its lines was in the earlier session."""
        changes = self.change.lines if self.change else ()
        return next((change.base for change in changes if change.new is line), None)


@dataclass(frozen=True, eq=False)
class RecordedSource:
    """A file's variants, the costliest first, and its `lines` as they ran.

    If the file has changed since, only the kept lines are known, and the others are None.
    `written_ns` is the file's date if that was no edit, since the program or the session wrote the file.
    """

    measured: Measured
    variants: tuple[Variant, ...]
    lines: tuple[str | None, ...]
    written_ns: int | None
    earlier_session: str | None


def recorded_source(file: TextFile, opened: OpenRun, earlier: OpenRun | None, progress: Progress) -> RecordedSource:
    """Returns the variants that a file defines or has lines in. They are compared with those of `earlier`."""
    reader = _Reader(file, opened, progress)
    variants = reader.variants()
    if earlier:
        variants = list(_with_changes(variants, earlier.trace.whole, progress))
    lines = reader.lines_as_they_ran()
    written_ns = None
    if file.stamp and None not in lines and (is_kept_copy(file.path) or is_generated(str(file.path))):
        written_ns = file.stamp.changed_ns
    return RecordedSource(
        measured=reader.measured,
        variants=tuple(variants),
        lines=lines,
        written_ns=written_ns,
        earlier_session=earlier.session.name if earlier else None,
    )


class _Reader:
    def __init__(self, file: TextFile, opened: OpenRun, progress: Progress) -> None:
        self._file = file
        self._trace = opened.trace.whole
        self._progress = progress
        self.measured = measured(opened, progress)
        self._words = set(_WORD.findall(file.text))
        self._kept = kept_lines(self._trace, progress)
        self._sampled = sampled_variants(self._trace, progress)
        named_files = sorted({name for kernel in self._sampled for name in kernel.files})
        # The paths by which the samples know this file.
        self._own_names = [name for name in named_files if is_version_of(name, file.path, file.text, opened, progress)]

    def variants(self) -> list[Variant]:
        rows_by_name = kernel_rows(self._trace, self._progress)
        sampled = []
        for kernel in self._sampled:
            if self._has_lines_of(kernel) or self._may_be_source_of(kernel):
                sampled.append(self._sampled_variant(kernel, rows_by_name.get(kernel.name, [])))
        sampled_names = {kernel.name for kernel in self._sampled}
        unsampled: list[Variant] = []
        for name, rows in rows_by_name.items():
            if name not in sampled_names and self._defines(name):
                unsampled += self._unsampled_variants(name, rows)
        return sampled + sorted(unsampled, key=lambda variant: -variant.figures["total_ns"])

    def lines_as_they_ran(self) -> tuple[str | None, ...]:
        lines = [line.rstrip() for line in self._file.text.split("\n")]
        kept: KeptLines = {}
        for name in self._own_names:
            kept = {**kept, **self._kept.get(name, {})}
        if kept:
            is_unchanged = all(lines[line - 1 : line] == [text.rstrip()] for line, text in kept.items())
        else:
            changed_ns = self._file.stamp.changed_ns if self._file.stamp else None
            is_unchanged = is_kept_copy(self._file.path) or not self.measured.why_outdated(changed_ns)
        if is_unchanged:
            return tuple(lines)
        return tuple(kept.get(line) for line in range(1, max(kept, default=1) + 1))

    def _has_lines_of(self, kernel: SampledKernel) -> bool:
        return any(name in self._own_names for name in kernel.files)

    def _may_be_source_of(self, kernel: SampledKernel) -> bool:
        """Tells whether this file defines a kernel of that name, and nothing shows that another file is its source."""
        if self._file.text == stand_in_text(kernel.name):
            return True
        if not self._defines(kernel.name):
            return False
        return not any(name in self._kept for name in kernel.files)

    def _defines(self, name: str) -> bool:
        if written_name(name) not in self._words:  # This rules most kernels out quickly.
            return False
        if is_python(self._file.path):
            return definition_of(name, self._file.text) is not None
        return line_of(name, self._file.text) is not None

    def _sampled_variant(self, kernel: SampledKernel, rows: list[Record]) -> Variant:
        stalls = kernel_stalls(self._trace, kernel, self._progress)
        figures = self._figures_of(kernel, rows)
        compiled = _kernels_in_cubin(self._trace, kernel.code.cubin, self._progress).get(kernel.code.symbol)
        if not compiled:
            launched = self._as_launched(kernel.code.symbol, figures)
            compiled = replace(launched, registers=kernel.registers or launched.registers)
        own_name = next((name for name in kernel.files if name in self._own_names), None)
        variant = Variant(compiled, figures, kernel.variant, stalls, own_name, advice=faulty_lines(stalls))

        beginning = beginning_of(stalls)
        if own_name or not beginning or not is_python(self._file.path):
            return variant
        lines = [line.place.line for line in stalls.lines if line.place and line.place.file == beginning.file]
        offset = string_offset(kernel.name, self._file.text, beginning.line, lines)
        return variant if offset is None else replace(variant, file=beginning.file, line_offset=offset)

    def _figures_of(self, kernel: SampledKernel, rows: list[Record]) -> Figures:
        """Returns a variant's time, and the other figures of the launch configuration that it was mostly sampled in."""
        if not rows or not kernel.calls:
            return {}
        if kernel.variant:
            rows = _most_alike(rows, _main_launch(self._trace, kernel, self._progress))
        calls = kernel.steady_calls or kernel.calls
        return kernel_figures(rows) | {
            "calls": calls,
            "mean_ns": kernel.mean_ns,
            "omits_start_up": calls < kernel.calls,
        }

    def _unsampled_variants(self, name: str, rows: list[Record]) -> Iterator[Variant]:
        """Without its code, a Python kernel's variants can only be told apart by how they were launched."""
        if not is_python(self._file.path) or len(rows) == 1:
            figures = kernel_figures(rows)
            yield Variant(self._as_launched(name, figures), figures)
            return
        for row in rows[:_MOST_UNSAMPLED_VARIANTS]:
            figures = kernel_figures([row])
            yield Variant(self._as_launched(name, figures), figures, _launch_words(row))

    def _as_launched(self, symbol: str, figures: Figures) -> CompiledKernel:
        arch = self.measured.arch or UNKNOWN_ARCH
        return CompiledKernel(symbol, arch, figures.get("registers"), figures.get("static_shared_bytes"))


@remembered
def _kernels_in_cubin(trace: Trace, cubin: int, progress: Progress) -> dict[str, CompiledKernel]:
    """Returns a cubin's kernels by their symbols. There are none if it was not kept, or cuobjdump cannot read it."""
    rows = trace.query(f"SELECT content FROM cubins WHERE cubin = {cubin} AND content NOTNULL LIMIT 1", progress)
    for content in rows["content"].to_pylist():
        with TemporaryDirectory(prefix="cudaprof-") as folder, suppress(CudaprofError):
            path = Path(folder, "recorded.cubin")
            path.write_bytes(content)
            return {kernel.symbol: kernel for kernel in read_binary(path, progress)}
    progress.check()
    return {}


def _main_launch(trace: Trace, kernel: SampledKernel, progress: Progress) -> Record:
    """Returns the sampled launch that stands for most of a variant's time. Within a graph nothing is known of it."""
    launch = max(kernel.launches, key=lambda launch: launch.time_share).launch
    if launch is None:
        return {}
    rows: list[Record] = trace.query(f"FROM stall_launches WHERE launch = {launch}", progress).to_pylist()
    return rows[0] if rows else {}


def _most_alike(rows: list[Record], launch: Record) -> list[Record]:
    """Returns the kernel table's rows of this launch's configuration, and of those the nearest in registers."""
    for key in CONFIGURATION:
        rows = [row for row in rows if row.get(key) == launch.get(key)] or rows

    def distance(row: Record) -> int:
        return int(abs((row["registers"] or 0) - (launch.get("registers") or 0)))

    nearest = min(map(distance, rows))
    return [row for row in rows if distance(row) == nearest]


def _launch_words(row: Record) -> str:
    counts = {
        "block": math.prod(row[f"grid_{axis}"] or 0 for axis in "xyz"),
        "thread": math.prod(row[f"block_{axis}"] or 0 for axis in "xyz"),
        "register": row["registers"],
    }
    return ", ".join(counted(count, noun) for noun, count in counts.items() if count)


def _with_changes(variants: list[Variant], earlier: Trace, progress: Progress) -> Iterator[Variant]:
    """Compares each kernel's costliest variant with its costliest one before. An autotuner may have chosen anew."""
    earlier_kernels = {kernel.name: kernel for kernel in reversed(sampled_variants(earlier, progress))}
    spellings = same_kernels({variant.name for variant in variants}, set(earlier_kernels))
    for variant in variants:
        kernel = earlier_kernels.pop(spellings.get(variant.name, variant.name), None)
        if kernel and variant.stalls:
            yield replace(variant, change=kernel_change(kernel_stalls(earlier, kernel, progress), variant.stalls))
        else:
            yield variant
