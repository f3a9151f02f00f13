"""Turns a spool's readings of its GPUs into the tables of their states and their metrics over time."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.readers.lookup import Columns, translate
from cudaprof.readers.spool.records import RecordKind, Records, SpoolFile
from cudaprof.trace.schema import DEVICE_STATES, GPU_METRICS
from cudaprof.trace.writer import ProcessWriter

_MILLIWATTS_IN_WATT = 1000.0


def device_samples(spool: SpoolFile, writer: ProcessWriter, zero_ns: int) -> Iterator[tuple[str, Columns]]:
    """Gives each batch with the name of its table. The time `zero_ns` becomes 0."""
    for states in spool.batches(RecordKind.DEVICE_STATE):
        columns = {"time_ns": states["time_ns"] - zero_ns, "device": states["device"]}
        for field in ("sm_clock_mhz", "memory_clock_mhz", "celsius", "clock_reasons"):
            columns[field] = _known(states, field)
        columns["watts"] = pc.divide(_known(states, "milliwatts"), _MILLIWATTS_IN_WATT)
        yield DEVICE_STATES.name, columns
    for samples in spool.batches(RecordKind.GPU_METRIC):
        columns = {"time_ns": samples["time_ns"] - zero_ns, "device": samples["device"], "value": samples["value"]}
        columns["name_id"] = translate(samples["name"], lambda name: writer.name("metric", spool.names[name]))
        yield GPU_METRICS.name, columns


def _known(states: Records, field: str) -> pa.Array:
    """Returns a field, with null for the negative numbers by which the collector says "unknown"."""
    return pa.array(states[field], mask=states[field] < 0)
