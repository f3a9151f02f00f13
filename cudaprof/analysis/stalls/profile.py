"""One kernel's cost for each instruction and each source line."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

import pyarrow as pa

from cudaprof.analysis.stalls.causes import Causes, Step
from cudaprof.analysis.stalls.passing_on import Shares, charge_routines, charge_turns
from cudaprof.analysis.stalls.results import (
    Cost,
    Counts,
    InstructionStalls,
    KernelStalls,
    LineStalls,
    SampledKernel,
    SourceLine,
    total_cost,
)
from cudaprof.hardware.instruction_metrics import (
    IDEAL_SECTORS,
    IDEAL_WAVEFRONTS,
    INSTRUCTION_METRICS,
    SECTORS,
    WAVEFRONTS,
)
from cudaprof.results.table import Record
from cudaprof.system.progress import Progress
from cudaprof.trace.database import quoted
from cudaprof.trace.remembering import remembered
from cudaprof.trace.trace import Trace

_WEIGHTS = pa.schema([("launch", pa.int64()), ("time_share", pa.float64()), ("alike_samples", pa.int64())])


@remembered
def kernel_stalls(trace: Trace, kernel: SampledKernel, progress: Progress) -> KernelStalls:
    """Returns the lines and instructions of one of `sampled_kernels`, with those of the functions that it calls."""
    rows = _instruction_rows(trace, kernel, progress)
    is_counted = any(row[metric] for row in rows for metric in INSTRUCTION_METRICS)
    functions = [_Function(list(members)) for _, members in groupby(rows, lambda row: (row["symbol"], row["cubin"]))]
    charge_turns([shares for function in functions for shares in function.charged])
    instructions = [instruction for function in functions for instruction in function.instructions(is_counted)]

    texts = {_place(row, "file", "line"): row["text"] for row in rows}
    by_place = defaultdict(list)
    for instruction in instructions:
        by_place[instruction.place].append(instruction)
    lines = []
    for place, members in by_place.items():
        lines.append(LineStalls(place, texts[place], total_cost(member.cost for member in members), tuple(members)))
    lines.sort(key=lambda line: -line.cost.share_percent)
    return KernelStalls(kernel, total_cost(line.cost for line in lines), tuple(lines), tuple(instructions))


def _instruction_rows(trace: Trace, kernel: SampledKernel, progress: Progress) -> list[Record]:
    """Returns each instruction with its `waits`, and its counts in the counted launch that stands for most time."""
    is_own = f"(symbol = {quoted(kernel.code.symbol)} AND cubin = {kernel.code.cubin})"
    counts = ", ".join(f"sum(value) FILTER (metric = '{metric}')::BIGINT AS {metric}" for metric in INSTRUCTION_METRICS)
    sql = f"""
        WITH shares AS (
            SELECT cubin, symbol, address, reason, 100 * sum(samples * time_share / alike_samples) AS percent
            FROM stall_samples samples JOIN weights ON samples.launch IS NOT DISTINCT FROM weights.launch
            WHERE time_share > 0 AND (samples.launch IS NOT NULL OR {is_own}) GROUP BY ALL),
        waits AS (SELECT cubin, symbol, address, list((reason, percent)::STRUCT(reason TEXT, percent DOUBLE)) AS waits
                  FROM shares GROUP BY ALL),
        counted AS (SELECT launch FROM weights SEMI JOIN instruction_counts USING (launch)
                    ORDER BY time_share DESC, launch LIMIT 1),
        counts AS (SELECT cubin, symbol, address, {counts} FROM instruction_counts
                   WHERE launch IN (FROM counted) GROUP BY ALL),
        code AS (FROM sass WHERE {is_own} OR (cubin, symbol) IN (SELECT cubin, symbol FROM shares))
        FROM code FULL JOIN waits USING (cubin, symbol, address) LEFT JOIN counts USING (cubin, symbol, address)
        LEFT JOIN source_lines USING (file, line) ORDER BY NOT {is_own}, symbol, cubin, address"""
    given = {"weights": pa.table(list(map(list, zip(*kernel.launches, strict=True))), _WEIGHTS)}
    rows: list[Record] = trace.query(sql, progress, given).to_pylist()
    return rows


class _Function:
    """One function's instructions, with their waits `charged` to the causes within it."""

    def __init__(self, rows: Sequence[Record]) -> None:
        self._rows = rows
        self._counts = [_counts(row) for row in rows]
        self._waiting = [{wait["reason"]: wait["percent"] for wait in row["waits"] or ()} for row in rows]
        self._addresses_of_causes: list[set[int]] = [set() for _ in rows]
        self.charged: list[Shares] = [defaultdict(float) for _ in rows]
        steps = [Step(row["instruction"] or "", row["label"], row["control"] or 0) for row in rows]
        search = Causes(steps)
        for index, waits in enumerate(self._waiting):
            for reason, percent in waits.items():
                causes = search.of(index, reason)
                self._addresses_of_causes[index].update(rows[cause]["address"] for cause in causes)
                self._share_out(reason, percent, causes or [index])
        charge_routines(steps, self._waiting, self.charged)

    def _share_out(self, reason: str, percent: float, causes: Sequence[int]) -> None:
        """Several causes share a wait by their accesses, or else equally."""
        parts = {cause: max(self._counts[cause].sectors + self._counts[cause].wavefronts, 1) for cause in causes}
        whole = sum(parts.values())
        for cause, part in parts.items():
            self.charged[cause][reason] += percent * part / whole

    def instructions(self, is_counted: bool) -> list[InstructionStalls]:
        return [
            InstructionStalls(
                symbol=row["symbol"],
                address=row["address"],
                text=row["instruction"],
                label=row["label"],
                place=_place(row, "file", "line"),
                inlined=_place(row, "inlined_file", "inlined_line"),
                is_inferred=bool(row["is_inferred"]),
                cost=Cost(dict(self.charged[index]), self._waiting[index], self._counts[index] if is_counted else None),
                causes=tuple(sorted(self._addresses_of_causes[index])),
            )
            for index, row in enumerate(self._rows)
        ]


def _counts(row: Record) -> Counts:
    sectors = row[SECTORS] or 0
    wavefronts = row[WAVEFRONTS] or 0
    wasted_sectors = max(sectors - (row[IDEAL_SECTORS] or 0), 0)
    bank_conflicts = max(wavefronts - (row[IDEAL_WAVEFRONTS] or 0), 0)
    return Counts(sectors, wasted_sectors, wavefronts, bank_conflicts)


def _place(row: Record, file_key: str, line_key: str) -> SourceLine | None:
    return None if row[file_key] is None else SourceLine(row[file_key], row[line_key])
