"""What `analyze` prints of compiled kernels."""

import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from cudaprof.compiler.compiling import Build
from cudaprof.compiler.inspecting import Inspection
from cudaprof.compiler.kernel import name_of
from cudaprof.compiler.lens import Lens
from cudaprof.compiler.ptx import Place
from cudaprof.results.units import Unit, counted, one_line, show

Record = dict[str, Any]


def has_words(name: str, words: str) -> bool:
    return all(word in name.lower() for word in words.lower().split())


def lens_record(lens: Lens, with_runtime: bool) -> Record:
    runtime = {"runtime": lens.runtime.text, "runtime_level": lens.runtime.level.name.lower()} if with_runtime else {}
    return {**lens.record, "advice": list(lens.advice), "level": lens.static.level.name.lower(), **runtime}


def code_text(build: Build, inspection: Inspection, kind: str, words: str) -> str:
    """The PTX or the SASS of the functions whose names have these words, or the source with each line's fate."""
    if kind == "source":
        files = dict.fromkeys(Path(k.file) for k in build.kernels if k.file and has_words(k.name, words))
        return "\n".join(line for file in files if file in build.files for line in _fated(file, build, inspection))
    rows = (inspection.ptx if kind == "ptx" else inspection.sass).rows
    wanted = {symbol for symbol in {row.function for row in rows} if has_words(name_of(symbol), words)}
    lines = (
        f"{row.text:<72} // {row.places[0].file.name}:{row.places[0].line}"
        if kind == "sass" and row.places
        else row.text
        for row in rows
        if row.function in wanted
    )
    return "\n".join(map(one_line, [f"// {build.arch}", *lines]))


def _fated(file: Path, build: Build, inspection: Inspection) -> Iterator[str]:
    yield one_line(f"// {file}, {build.arch}")
    for number, text in enumerate(build.files[file], 1):
        fate = inspection.fates.lines.get(Place(file, number))
        word = "" if fate is None else fate.word or ("code" if fate.has_code else "no code")
        yield f"{number:5} {word:>16} │ {one_line(text.expandtabs(4))}".rstrip()


def kernels_text(kernels: Sequence[Record], width: int | None) -> str:
    return "\n\n".join("\n".join(_lines(kernel, width)) for kernel in kernels)


def _lines(kernel: Record, width: int | None) -> Iterator[str]:
    place = f"  {Path(kernel['file']).name}:{kernel['line']}" if kernel["line"] else ""
    yield one_line(f"{kernel['name']}{place}")
    if kernel["doubt"]:
        facts = [f"{kernel['arch']}: its registers and occupancy are not known"]
    else:
        shared = show(kernel["shared_bytes"], Unit.BYTES)
        facts = [f"{kernel['arch']}: {kernel['registers']} registers", f"{shared} shared"]
    if (kernel["barriers"] or 0) > 1:
        facts.append(f"{kernel['barriers']} barriers")
    if kernel["block"]:
        facts.append(f"occupancy {kernel['occupancy_percent']:.3g}% with {counted(kernel['block'], 'thread')}")
        facts += [f"limited by {kernel['limiter']}"] * (kernel["limiter"] != "none")
    for text in (
        *([f"Runtime: {kernel['runtime']}"] if "runtime" in kernel else []),
        ", ".join(facts),
        *kernel["advice"],
    ):
        yield textwrap.fill(text, width or len(text) + 2, initial_indent="  ", subsequent_indent="    ")


def gate_failures(kernels: Sequence[Record], on_spills: bool, least_percent: float | None) -> Iterator[str]:
    """Passing takes evidence, as it does for a comparison."""
    for kernel in kernels:
        who, spills, percent = (
            f"{kernel['name']} ({kernel['arch']})",
            kernel["spill_bytes"],
            kernel["occupancy_percent"],
        )
        spills = (spills or 0) + kernel["callee_spill_bytes"] or spills
        if on_spills and spills is None:
            yield f"{who} may spill. {kernel['doubt'] or 'Its source or its log of ptxas -v would tell.'}"
        elif on_spills and spills:
            yield f"{who} spills {spills:,} bytes."
        if least_percent is not None and kernel["doubt"]:
            yield f"{who} may have a lower occupancy. {kernel['doubt']}"
        elif least_percent is not None and percent is None:
            yield f"{who} is for an architecture whose occupancy cudaprof does not know."
        elif least_percent is not None and percent < least_percent:
            yield f"{who} has an occupancy of {percent:.3g}%, below {least_percent:g}%."
