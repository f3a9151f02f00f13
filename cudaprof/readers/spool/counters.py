"""Reads the hardware counters in a spool file. They come from the counter pass, an extra run of the program."""

import uuid
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.readers.lookup import Columns
from cudaprof.readers.spool.records import RecordKind, SpoolFile
from cudaprof.trace.schema import CONFIGURATION, VARIANT
from cudaprof.trace.writer import ProcessWriter

# A metric is named COUNTER.SUFFIX. These suffixes keep the counter's unit.
_ROLLUPS = ("sum", "avg", "min", "max")


def counter_tables(spool: SpoolFile, writer: ProcessWriter, first_set: int) -> Iterator[tuple[str, Columns]]:
    """Gives the table of the launches whose counters were read, and that of their values.

    A launch's values are a counter set. `first_set` is added to its id, to keep the sets of processes apart.
    """
    yield "counted", launch_columns(spool, writer, first_set)
    yield "counters", _values(spool, first_set)


def launch_columns(spool: SpoolFile, writer: ProcessWriter, first_set: int) -> Columns:
    """Returns the launches that an extra pass measured, in the columns of `counted`."""
    launches = spool.all(RecordKind.COUNTED)
    columns: Columns = {key: launches[key] for key in CONFIGURATION}
    columns["counter_set"] = launches["id"] + first_set
    columns["name_id"] = [writer.kernel_name(spool.names[name]) for name in launches["name"].tolist()]
    columns["identity"] = [str(uuid.UUID(bytes=uuid_bytes)) for uuid_bytes in launches["uuid"].tolist()]

    # A variant has the registers and shared memory of one launch. Spools of version 1 have none.
    variants = spool.all(RecordKind.VARIANT)
    variant_places = pc.index_in(pa.array(launches["id"]), pa.array(variants["counted"]))
    for key in VARIANT:
        columns[key] = pa.array(variants[key]).take(variant_places)
    return columns


def _values(spool: SpoolFile, first_set: int) -> Columns:
    values = spool.all(RecordKind.COUNTER)
    values = values[np.isfinite(values["value"])]
    metrics = [spool.names[name] for name in values["name"].tolist()]
    return {
        "counter_set": values["counted"] + first_set,
        "counter": metrics,
        "unit": [_unit(metric) for metric in metrics],
        "value": values["value"],
        "of_set": values["of_set"],
    }


def _unit(metric: str) -> str:
    """Returns the unit that a name such as dram__bytes.sum.per_second implies. It is empty if there is none."""
    counter, *suffixes = metric.split(".")
    if any(suffix.startswith("pct") for suffix in suffixes):
        return "%"
    if counter.startswith("gpu__time"):
        unit = "ns"
    elif "_bytes" in counter:
        unit = "byte"
    else:
        return ""
    last_suffix = suffixes[-1] if suffixes else ""
    if last_suffix in _ROLLUPS:
        return unit
    if last_suffix == "per_second":
        return f"{unit}/s"
    return ""
