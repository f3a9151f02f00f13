"""What `stalls` and `compare --stalls` print."""

from collections.abc import Iterator, Sequence
from typing import Any

from cudaprof.analysis.stalls.changes import KernelChange, LineChange
from cudaprof.analysis.stalls.results import NO_LINES, Cost, KernelStalls, LineStalls, SampledKernel
from cudaprof.analysis.stalls.table import Stalls, WeighedKernel, cost_record
from cudaprof.reports.document import Cell, Grid
from cudaprof.reports.text import cut_lines, grid_text
from cudaprof.results import columns as c
from cudaprof.results.shortening import in_sentence
from cudaprof.results.table import Record
from cudaprof.results.units import Unit, counted, duration, one_line, show

# A line with a smaller share is not worth a row for reading.
_LEAST_PERCENT = 1
_MOST_LINES = 8
_MOST_DIFF_LINES = 40
_SHARE_COLUMNS = (c.STALL_SHARE, c.WAITING_SHARE)
_COUNT_COLUMNS = (c.WASTED_SECTORS, c.LINE_CONFLICTS)


def kernel_record(weighed: WeighedKernel, with_sass: bool) -> Record:
    kernel = weighed.stalls.kernel
    record: Record = {
        "kernel": weighed.shown_name,
        "variant": kernel.variant or None,
        "calls": weighed.calls,
        "total_ns": weighed.time_ns,
        "registers": kernel.launched_registers,
        "raw_samples": kernel.samples,
        "reasons": dict(sorted(weighed.stalls.cost.charged.items(), key=lambda entry: -entry[1])),
    }
    if with_sass:
        record["sass"] = instruction_records(weighed)
    return record


def instruction_records(weighed: WeighedKernel) -> list[Record]:
    records = []
    for instruction in weighed.stalls.instructions:
        record = {
            "kernel": weighed.shown_name,
            "variant": weighed.stalls.kernel.variant or None,
            "address": instruction.address,
            "instruction": instruction.text,
            "file": instruction.place.file if instruction.place else None,
            "line": instruction.place.line if instruction.place else None,
            "inferred": instruction.is_inferred,
            "inlined_file": instruction.inlined.file if instruction.inlined else None,
            "inlined_line": instruction.inlined.line if instruction.inlined else None,
        }
        records.append(record | cost_record(instruction.cost))
    return records


def stalls_text(kernels: Sequence[WeighedKernel], with_sass: bool, width: int | None) -> str:
    """Returns each kernel's heading above its hottest lines, or above all its SASS."""
    parts = []
    for weighed in kernels:
        body = _sass_text(weighed.stalls) if with_sass else _hottest_text(weighed.stalls)
        parts.append(cut_lines(f"{_heading(weighed)}\n{body}", width))
    return "\n\n".join(parts)


def notes(stalls: Stalls) -> Iterator[str]:
    """Tells what is not shown, and how to get it."""
    if without_lines := [weighed for weighed in stalls.kernels if not weighed.stalls.has_lines]:
        yield f"No line information in {counted(len(without_lines), 'kernel')}. {NO_LINES}"
    if stalls.beyond_most:
        yield f"Not shown: {counted(stalls.beyond_most, 'more kernel')}. --limit 0 shows all, and --name chooses."
    if stalls.left_out:
        left_out = counted(stalls.left_out, "kernel or variant", "kernels or variants")
        yield f"Left out as start-up or autotuning: {left_out}. --start-up lists those too."


def _title(kernel: SampledKernel, name: str) -> str:
    return one_line(kernel.title(in_sentence(name)))


def _heading(weighed: WeighedKernel) -> str:
    kernel = weighed.stalls.kernel
    timed = f"{duration(weighed.time_ns)} in {counted(weighed.calls, 'call')}"
    if not weighed.calls:
        timed = "not in the timed run"
    return f"{_title(kernel, weighed.shown_name)}: {timed}, {counted(kernel.samples, 'sample')}"


def _cost_grid(costs: Sequence[Cost], titles: tuple[str, ...], texts: Sequence[Sequence[str]]) -> str:
    """Lays out costs before their texts. A count that is 0 throughout gets no column, and any other 0 is blank."""
    records = [cost_record(cost) for cost in costs]
    columns = [*_SHARE_COLUMNS, *(column for column in _COUNT_COLUMNS if any(row[column.key] for row in records))]
    rows = []
    for record, row_texts in zip(records, texts, strict=True):
        numbers = [show(record[column.key], column.unit) if record[column.key] else "" for column in columns]
        rows.append([Cell(one_line(text)) for text in (*numbers, record[c.STALL_WORDS.key] or "", *row_texts)])
    all_titles = (*(column.title for column in columns), c.STALL_WORDS.title, *titles)
    return grid_text(Grid(all_titles, rows, numbers=tuple(range(len(columns)))))


def _is_hot(cost: Cost) -> bool:
    return max(cost.share_percent, cost.waiting_percent) >= _LEAST_PERCENT


def _hottest_text(stalls: KernelStalls) -> str:
    """Lays out the hottest lines or, without line information, the hottest instructions."""
    if stalls.has_lines:
        hot = [line for line in stalls.lines if _is_hot(line.cost)][:_MOST_LINES] or stalls.lines[:_MOST_LINES]
        lines = [*hot, *(line for line in stalls.lines if stalls.is_wasteful(line.cost) and line not in hot)]
        texts = [(str(line.place or ""), (line.text or "").strip()) for line in lines]
        return _cost_grid([line.cost for line in lines], (c.STALL_SITE.title, c.SOURCE_TEXT.title), texts)
    ranked = sorted(stalls.instructions, key=lambda instruction: -instruction.cost.share_percent)
    hottest = [instruction for instruction in ranked[:_MOST_LINES] if _is_hot(instruction.cost)] or ranked[:_MOST_LINES]
    hottest += [other for other in ranked if stalls.is_wasteful(other.cost) and other not in hottest]
    texts = [(f"{instruction.address:04x}", instruction.text or "") for instruction in hottest]
    return _cost_grid([instruction.cost for instruction in hottest], ("Address", "Instruction"), texts)


def _sass_text(stalls: KernelStalls) -> str:
    """Lays out all instructions. One that is hot by waiting names the instructions that it waits for."""
    texts = []
    for instruction in stalls.instructions:
        text = instruction.text or ""
        if instruction.label:
            text = f"{instruction.label}: {text}"
        if instruction.causes and instruction.cost.waiting_percent >= _LEAST_PERCENT:
            text += "  // waits for " + ", ".join(f"{address:04x}" for address in instruction.causes)
        place = str(instruction.place or "")
        if instruction.is_inferred:
            place += "?"
        texts.append((place, f"{instruction.address:04x}", text))
    costs = [instruction.cost for instruction in stalls.instructions]
    return _cost_grid(costs, (c.STALL_SITE.title, "Address", "Instruction"), texts)


def change_record(change: KernelChange) -> Record:
    """Returns a kernel's change, with `base_` and `new_` before the keys of each side's figures."""
    record: Record = {"kernel": change.new.kernel.name}
    for side, stalls in (("base", change.base), ("new", change.new)):
        record[f"{side}_variant"] = stalls.kernel.variant or None
        record[f"{side}_ns"] = stalls.kernel.mean_ns
        record[f"{side}_registers"] = stalls.kernel.launched_registers
        record[f"{side}_instructions"] = len(stalls.instructions) if change.sass_diff is not None else None
    return record | {"lines": [_line_record(line) for line in change.lines], "sass_diff": change.sass_diff}


def _line_record(change: LineChange) -> Record:
    record: dict[str, Any] = {"base_ns": change.base_ns, "new_ns": change.new_ns}
    for side, line in (("base", change.base), ("new", change.new)):
        place = line.place if line else None
        record[f"{side}_file"] = place.file if place else None
        record[f"{side}_line"] = place.line if place else None
        record[f"{side}_text"] = line.text if line else None
        record[f"{side}_share_percent"] = line.cost.share_percent if line else None
        record[f"{side}_reason"] = line.cost.reason if line else None
    return record


def changes_text(changes: Sequence[KernelChange], is_whole: bool, width: int | None) -> str:
    """Returns each kernel's change. Unless `is_whole`, only the beginning of a long diff is given."""
    return "\n\n".join(cut_lines("\n".join(_change_lines(change, is_whole)), width) for change in changes)


def _change_lines(change: KernelChange, is_whole: bool) -> Iterator[str]:
    base = change.base.kernel
    new = change.new.kernel
    times = f"{show(base.mean_ns, Unit.DURATION)} → {show(new.mean_ns, Unit.DURATION)} a call"
    registers = f"{show(base.launched_registers, Unit.COUNT)} → {show(new.launched_registers, Unit.COUNT)} registers"
    yield f"{one_line(in_sentence(new.name))}: {times}, {registers}"
    lines = [line for line in change.lines if any(side and _is_hot(side.cost) for side in (line.base, line.new))]
    rows = [_change_cells(line) for line in lines[: None if is_whole else _MOST_LINES]]
    titles = ("Base", "New", "Change", c.STALL_WORDS.title, c.STALL_SITE.title, c.SOURCE_TEXT.title)
    yield grid_text(Grid(titles, rows, numbers=(0, 1, 2)))
    if change.sass_diff is None:
        return
    if not change.sass_diff:
        yield "The SASS is the same, but for the numbers of registers."
        return
    yield f"SASS: {len(change.base.instructions):,} → {len(change.new.instructions):,} instructions"
    shown = change.sass_diff[: None if is_whole else _MOST_DIFF_LINES]
    yield from map(one_line, shown)
    if len(shown) < len(change.sass_diff):
        yield f"… and {counted(len(change.sass_diff) - len(shown), 'more line')}. --limit 0 shows all."


def _change_cells(change: LineChange) -> list[Cell]:
    sides: list[LineStalls] = [line for line in (change.base, change.new) if line]
    latest = sides[-1]
    reasons = " → ".join(dict.fromkeys(line.cost.reason_words for line in sides if line.cost.reason_words))
    times = [show(change.base_ns, Unit.DURATION), show(change.new_ns, Unit.DURATION)]
    texts = [*times, show(change.change_ns, Unit.DIFFERENCE), reasons, str(latest.place or ""), latest.text or ""]
    return [Cell(one_line(text.strip())) for text in texts]
