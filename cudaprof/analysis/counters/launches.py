"""Matches the launches of the counter pass with the rows of the kernel table.

The counter pass is a further run of the program. Its launches are the *counted* ones, and the main run's are *timed*.
"""

from collections import defaultdict
from typing import NamedTuple

import pyarrow as pa

from cudaprof.hardware.occupancy import FEWEST_LAUNCHED_REGISTERS
from cudaprof.system.progress import Progress
from cudaprof.trace.remembering import remembered
from cudaprof.trace.schema import CONFIGURATION, VARIANT
from cudaprof.trace.trace import Trace

# The counter pass has the compiler's count of registers, and a trace has what the launch was given.
# A launch gets at least `FEWEST_LAUNCHED_REGISTERS`, and at least this many if the kernel can call printf or assert.
_LEAST_REGISTERS_WITH_CALLS = 32
_NAME_AND_CONFIGURATION = ("name_id", *CONFIGURATION)
_ALIKE = " AND ".join(f"launch.{key} = grouped.{key}" for key in (*CONFIGURATION, *VARIANT))
# SQL for the counter sets of the launches that are like a row of `grouped`, which is the kernel table in the making.
# A launch on a GPU that this run did not use has a null device, and `coalesce` lets it match every device.
COUNTED_SETS = f"""(
    SELECT list(counter_set) FROM counted_launches launch JOIN kernel_labels USING (name_id)
    WHERE kernel_labels.label = grouped.label AND coalesce(launch.device = grouped.device, true) AND {_ALIKE})"""


class _Variant(NamedTuple):
    """What tells apart pieces of compiled code that share a name and a launch configuration."""

    registers: int
    static_shared_bytes: int


def counted_launches(trace: Trace, progress: Progress) -> dict[str, pa.Table]:
    """Returns the table that `COUNTED_SETS` reads. A filter does not change it."""
    return {"counted_launches": _matched(trace.whole, progress)}


@remembered
def _matched(trace: Trace, progress: Progress) -> pa.Table:
    """Returns the counted launches that match a timed `_Variant`, each with that variant's fields filled in."""
    timed = _variants(trace, "kernels", progress)
    counted = _variants(trace, "counted", progress)
    sql = "SELECT counted.*, mangled IS NOT NULL AS is_cpp FROM counted JOIN names USING (name_id)"
    launches = trace.query(sql, progress)
    matched = []
    for launch in launches.to_pylist():
        kernel = tuple(launch[key] for key in _NAME_AND_CONFIGURATION)
        # The only timed variant matches if the launch stored no variant, or has a C++ name (one piece of code).
        if len(timed[kernel]) == 1 and (launch["registers"] is None or launch["is_cpp"]):
            (variant,) = timed[kernel]
            matched.append(launch | variant._asdict())
        elif launch["registers"] is not None:
            compiled = _Variant(launch["registers"], launch["static_shared_bytes"])
            traced = _as_traced(compiled, timed[kernel], counted[kernel])
            if traced:
                matched.append(launch | traced._asdict())
    return pa.Table.from_pylist(matched, launches.schema)


def _variants(trace: Trace, table: str, progress: Progress) -> dict[tuple[int, ...], set[_Variant]]:
    """Returns the variants in a table, by name and launch configuration."""
    sql = f"SELECT DISTINCT {', '.join((*_NAME_AND_CONFIGURATION, *VARIANT))} FROM {table} WHERE registers IS NOT NULL"
    variants = defaultdict(set)
    for row in trace.query(sql, progress).to_pylist():
        kernel = tuple(row[key] for key in _NAME_AND_CONFIGURATION)
        variants[kernel].add(_Variant(row["registers"], row["static_shared_bytes"]))
    return variants


def _as_traced(compiled: _Variant, timed: set[_Variant], counted: set[_Variant]) -> _Variant | None:
    """Returns which of the `timed` variants `compiled` is, if any. `counted` has the counter pass's variants.

    A trace may show more registers than the compiler counted, so each number that it may show is tried in turn.
    """
    for registers in (compiled.registers, max(compiled.registers, FEWEST_LAUNCHED_REGISTERS)):
        variant = compiled._replace(registers=registers)
        if variant in timed:
            return variant
    with_calls = compiled._replace(registers=max(compiled.registers, _LEAST_REGISTERS_WITH_CALLS))
    # If the kernel calls printf or assert, none of its timed variants has fewer registers than that minimum.
    if with_calls in timed and with_calls not in counted and min(timed).registers == _LEAST_REGISTERS_WITH_CALLS:
        return with_calls
    return None
