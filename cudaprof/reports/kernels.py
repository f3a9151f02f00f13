"""What `analyze` prints of compiled kernels.

A *lens* is a kernel with its occupancy (`fit`) and the advice on it. A kernel has a *doubt* if its figures are not
known. A source line's *fate* is what the compiler made of it.
"""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cudaprof.compiler.compiling import Build
from cudaprof.compiler.fates import Fate, Fates
from cudaprof.compiler.kernel import CompiledKernel, name_of
from cudaprof.compiler.lens import Lens
from cudaprof.compiler.listing import Listing, Row
from cudaprof.compiler.ptx import Place
from cudaprof.results.units import Unit, counted, one_line, show

_TAB_SPACES = 4
_SASS_WIDTH = 72
_INDENT = "  "


def has_words(name: str, words: str) -> bool:
    """Returns whether a name has all these words, in any case."""
    return all(word in name.lower() for word in words.lower().split())


def lens_record(lens: Lens, with_runtime: bool) -> dict[str, Any]:
    """Returns a kernel's record for JSON and CSV."""
    kernel = lens.kernel
    record = {"name": kernel.name, **asdict(kernel)}
    if kernel.doubt:
        record["doubt"] = kernel.doubt.value
    if lens.fit:
        record["block"] = lens.fit.block
        record["occupancy_percent"] = lens.fit.occupancy_percent
        record["limiter"] = lens.fit.limiter
    else:
        record.update(block=None, occupancy_percent=None, limiter=None)
    record["advice"] = list(lens.advice)
    record["level"] = lens.static.level.name.lower()
    if with_runtime:
        record["runtime"] = lens.runtime.text
        record["runtime_level"] = lens.runtime.level.name.lower()
    return record


def kernels_text(lenses: Sequence[Lens], with_runtime: bool, width: int | None) -> str:
    """Returns a paragraph for each kernel, wrapped to a terminal's width if there is one."""
    return "\n\n".join(_paragraph(lens, with_runtime, width) for lens in lenses)


def _paragraph(lens: Lens, with_runtime: bool, width: int | None) -> str:
    kernel = lens.kernel
    heading = kernel.name
    if kernel.file and kernel.line:
        heading += f"  {Path(kernel.file).name}:{kernel.line}"
    details = []
    if with_runtime:
        details.append(f"Runtime: {lens.runtime.text}")
    details.append(f"{kernel.arch}: {', '.join(_facts(lens))}")
    details += lens.advice
    return "\n".join([one_line(heading), *(_indented(detail, width) for detail in details)])


def _facts(lens: Lens) -> list[str]:
    kernel = lens.kernel
    if kernel.doubt:
        return ["its registers and occupancy are not known"]
    facts = [f"{kernel.registers} registers", f"{show(kernel.shared_bytes, Unit.BYTES)} shared"]
    if kernel.has_several_barriers:
        facts.append(f"{kernel.barriers} barriers")
    if fit := lens.fit:
        facts.append(f"occupancy {fit.occupancy_percent:.3g}% with {counted(fit.block, 'thread')}")
        if fit.is_limited:
            facts.append(f"limited by {fit.limiter}")
    return facts


def _indented(text: str, width: int | None) -> str:
    if not width:
        width = len(_INDENT + text)  # Wide enough for one line.
    return textwrap.fill(text, width, initial_indent=_INDENT, subsequent_indent=2 * _INDENT)


def source_text(build: Build, fates: Fates, words: str) -> str:
    """Returns the files of the kernels whose names have these words, with each line's fate."""
    kernels = [kernel for kernel in build.kernels if has_words(kernel.name, words)]
    lines = []
    for file in dict.fromkeys(Path(kernel.file) for kernel in kernels if kernel.file):
        if file not in build.files:  # The file belongs to a library.
            continue
        lines.append(one_line(f"// {file}, {build.arch}"))
        for number, text in enumerate(build.files[file], 1):
            fate = _fate_word(fates.lines.get(Place(file, number)))
            line = f"{number:5} {fate:>16} │ {one_line(text.expandtabs(_TAB_SPACES))}"
            lines.append(line.rstrip())
    return "\n".join(lines)


def _fate_word(fate: Fate | None) -> str:
    """Returns a word also for the fates without a `word`, which the editor only dims."""
    if fate is None:
        return ""
    if fate.word:
        return fate.word
    return "code" if fate.has_code else "no code"


def ptx_text(build: Build, ptx: Listing, words: str) -> str:
    """Returns the PTX of the functions whose names have these words."""
    return _code_text(build, [row.text for row in _chosen_rows(ptx, words)])


def sass_text(build: Build, sass: Listing, words: str) -> str:
    """Returns the SASS of the functions whose names have these words, with its source lines."""
    return _code_text(build, [_with_place(row) for row in _chosen_rows(sass, words)])


def _chosen_rows(listing: Listing, words: str) -> list[Row]:
    symbols = {row.function for row in listing.rows}
    chosen = {symbol for symbol in symbols if has_words(name_of(symbol), words)}
    return [row for row in listing.rows if row.function in chosen]


def _with_place(row: Row) -> str:
    if not row.places:
        return row.text
    innermost = row.places[0]
    return f"{row.text:<{_SASS_WIDTH}} // {innermost.file.name}:{innermost.line}"


def _code_text(build: Build, lines: list[str]) -> str:
    return "\n".join(one_line(line) for line in [f"// {build.arch}", *lines])


def gate_failures(lenses: Sequence[Lens], on_spills: bool, least_percent: float | None) -> Iterator[str]:
    """Yields a message for each failure. A kernel also fails if the figure to be checked is not known."""
    for lens in lenses:
        failures = []
        if on_spills:
            failures.append(_spill_failure(lens.kernel))
        if least_percent is not None:
            failures.append(_occupancy_failure(lens, least_percent))
        for failure in failures:
            if failure:
                yield f"{lens.kernel.name} ({lens.kernel.arch}) {failure}"


def _spill_failure(kernel: CompiledKernel) -> str | None:
    if kernel.all_spill_bytes:
        return f"spills {kernel.all_spill_bytes:,} bytes."
    if kernel.spill_bytes == 0:
        return None
    if kernel.doubt:
        return f"may spill. {kernel.doubt.value}"
    return "may spill. Its source or its log of ptxas -v would tell."


def _occupancy_failure(lens: Lens, least_percent: float) -> str | None:
    if lens.kernel.doubt:
        return f"may have a lower occupancy. {lens.kernel.doubt.value}"
    if not lens.fit:
        return "is for an architecture whose occupancy cudaprof does not know."
    if lens.fit.occupancy_percent < least_percent:
        return f"has an occupancy of {lens.fit.occupancy_percent:.3g}%, below {least_percent:g}%."
    return None
