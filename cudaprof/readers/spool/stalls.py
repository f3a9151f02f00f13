"""Reads the spool of the stall pass: its launches, their samples and counts, and the code that those belong to."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import pyarrow as pa

from cudaprof.compiler.disassembly import SassInstruction
from cudaprof.compiler.inlining import Placing, placings
from cudaprof.compiler.ptx import Place
from cudaprof.readers.destination import first_counter_set
from cudaprof.readers.lookup import Columns
from cudaprof.readers.spool.counters import launch_columns
from cudaprof.readers.spool.header import SpoolHeader
from cudaprof.readers.spool.kernel_code import SampledModule, Sources, sampled_modules, sources_of
from cudaprof.readers.spool.problems import listed_kernels, spool_problems
from cudaprof.readers.spool.python_kernels import PythonProgram
from cudaprof.readers.spool.records import RecordKind, SpoolFile
from cudaprof.system.progress import Progress
from cudaprof.trace.manifest import Manifest, Problem
from cudaprof.trace.schema import CUBINS, INSTRUCTION_COUNTS, SASS, SOURCE_LINES, STALL_LAUNCHES, STALL_SAMPLES
from cudaprof.trace.writer import ProcessWriter

_MOST_LINE_CHARACTERS = 400


def is_stall_pass(spool: SpoolFile) -> bool:
    return bool(spool.notes["stalls"])


def read_stall_pass(
    spool: SpoolFile, header: SpoolHeader, path: Path, writer: ProcessWriter, part: int, progress: Progress
) -> Manifest:
    """Stores one process of the stall pass. `path` is its spool's, and `part` numbers it among the processes."""
    modules = sampled_modules(spool, progress)
    program = PythonProgram.of(spool)
    sources = sources_of(modules, program, path, header.start_ns, progress)
    with writer:
        _write_samples(spool, writer, first_counter_set(part))
        _write_code(modules, program, sources, writer)
        stored, _ = writer.finish()
    return Manifest(processes=(stored,), problems=(*spool_problems(spool, header), *_code_problems(modules)))


def _write_samples(spool: SpoolFile, writer: ProcessWriter, first_launch: int) -> None:
    """Writes what was measured. `first_launch` is added to the launches' ids, to keep those of processes apart."""
    launches = launch_columns(spool, writer, first_launch)
    del launches["identity"], launches["name_id"]
    launches["launch"] = launches.pop("counter_set")
    launches["symbol"] = [spool.names[name] for name in spool.all(RecordKind.COUNTED)["name"].tolist()]
    writer.add(STALL_LAUNCHES.name, launches)
    for columns in _values(spool, RecordKind.STALL_SAMPLES, first_launch, "reason", "samples"):
        writer.add(STALL_SAMPLES.name, columns)
    for columns in _values(spool, RecordKind.INSTRUCTION_COUNT, first_launch, "metric", "value"):
        writer.add(INSTRUCTION_COUNTS.name, columns)


def _values(spool: SpoolFile, kind: RecordKind, first_launch: int, name_key: str, value_key: str) -> Iterator[Columns]:
    """Gives batches of rows, in which the records that repeat are added up."""
    keys = ["counted", "cubin", "function", "offset", "name"]
    for records in spool.batches(kind):
        table = pa.table({key: records[key] for key in (*keys, "value")})
        sums = table.group_by(keys, use_threads=False).aggregate([("value", "sum")])
        launches = sums["counted"].to_numpy()
        yield {
            "launch": pa.array(launches + first_launch, mask=launches == 0),
            "cubin": sums["cubin"].combine_chunks(),
            "symbol": _texts(spool, sums["function"]),
            "address": sums["offset"].combine_chunks(),
            name_key: _texts(spool, sums["name"]),
            value_key: sums["value_sum"].combine_chunks(),
        }


def _texts(spool: SpoolFile, name_ids: pa.ChunkedArray) -> pa.Array:
    encoded = name_ids.combine_chunks().dictionary_encode()
    texts = [spool.names[name_id] for name_id in encoded.dictionary.to_pylist()]
    return pa.array(texts, pa.string()).take(encoded.indices)


def _write_code(
    modules: Sequence[SampledModule], program: PythonProgram, sources: Sources, writer: ProcessWriter
) -> None:
    """Writes the cubins, their sampled functions' SASS, and the text of the lines that it comes from."""

    def text_of(place: Place) -> str:
        lines = sources.get(str(place.file), ())
        return lines[place.line - 1][:_MOST_LINE_CHARACTERS] if 0 < place.line <= len(lines) else ""

    places: set[Place] = set()
    rows = []
    for module in modules:
        for _, group in groupby(module.instructions, lambda instruction: instruction.symbol):
            instructions = program.at_home(list(group), sources)
            for instruction, placing in zip(instructions, placings(instructions, text_of), strict=True):
                rows.append(_sass_row(module.id, instruction, placing))
                if placing.place:
                    places.add(placing.place)
    writer.add_rows(SASS.name, rows)
    lines = [{"file": _path(place), "line": place.line, "text": text_of(place)} for place in sorted(places)]
    writer.add_rows(SOURCE_LINES.name, [line for line in lines if line["text"]])
    writer.add_rows(CUBINS.name, [{"cubin": module.id, "content": module.cubin} for module in modules if module.cubin])


def _sass_row(cubin_id: int, instruction: SassInstruction, placing: Placing) -> dict[str, Any]:
    row = {
        "cubin": cubin_id,
        "symbol": instruction.symbol,
        "address": instruction.offset,
        "instruction": instruction.text,
        "label": instruction.label,
        "control": instruction.control,
        "is_inferred": placing.is_inferred,
    }
    if placing.place:
        row |= {"file": _path(placing.place), "line": placing.place.line}
    if placing.inlined:
        row |= {"inlined_file": _path(placing.inlined), "inlined_line": placing.inlined.line}
    return row


def _path(place: Place) -> str:
    """Returns the file's path as text that can be stored, which bytes that are not UTF-8 cannot."""
    return bytes(place.file).decode(errors="replace")


def _code_problems(modules: Sequence[SampledModule]) -> Iterator[Problem]:
    symbols_by_failure: dict[str, list[str]] = defaultdict(list)
    for module in modules:
        if module.failure:
            symbols_by_failure[module.failure] += sorted(module.symbols)
    for failure, symbols in symbols_by_failure.items():
        yield Problem("no_sass", f"The samples of {listed_kernels(symbols)} have no SASS and no lines. {failure}")
