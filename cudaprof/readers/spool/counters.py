"""The part of a spool file that a counter pass writes."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.readers.spool.records import RecordKind, SpoolFile
from cudaprof.trace.manifest import Problem
from cudaprof.trace.names import base_name, demangle
from cudaprof.trace.schema import CONFIGURATION, VARIANT
from cudaprof.trace.writer import ProcessWriter

_MOST_NAMED = 4
_UNKNOWN = "Check that no other process reads the counters of this GPU, and that a sandbox does not hide them."
_CAUSES = {
    "INSUFFICIENT_PRIVILEGES": (
        "This user may not read them. Record as root, or in a container with --cap-add SYS_ADMIN. To allow everyone, "
        "put `options nvidia NVreg_RestrictProfilingToAdminUsers=0` into /etc/modprobe.d/nvidia.conf and reboot."
    ),
    "HARDWARE_BUSY": "Another process is using them, such as a profiler or DCGM (`dcgmi profile --pause` frees them).",
    "MULTIPLE_SUBSCRIBERS": "The program has another profiler attached. Switch that one off.",
    "VIRTUALIZED": "A virtual GPU gives them only if its hypervisor enables profiling.",
    "NOT_SUPPORTED": "This GPU, or the way it is set up, does not offer them.",
    "OUT_OF_MEMORY": "Replaying needs room for a copy of the program's GPU memory. Try a smaller input.",
    "too old": "They need CUPTI 12.6 or later, and the program loads an older one.",
}


def counter_tables(
    file: SpoolFile, names: Mapping[int, str], writer: ProcessWriter, first_set: int
) -> Iterator[tuple[str, dict[str, Any]]]:
    """`first_set` keeps the sets of several processes apart."""
    launches, values = file.all(RecordKind.COUNTED), file.all(RecordKind.COUNTER)
    variants = file.all(RecordKind.VARIANT)
    variant_places = pc.index_in(pa.array(launches["id"]), pa.array(variants["counted"]))
    yield (
        "counted",
        {key: launches[key] for key in CONFIGURATION}
        | {key: pa.array(variants[key]).take(variant_places) for key in VARIANT}
        | {
            "counter_set": launches["id"] + first_set,
            "name_id": [writer.kernel_name(names[key]) for key in launches["name"].tolist()],
            "identity": [str(uuid.UUID(bytes=gpu)) for gpu in launches["uuid"].tolist()],
        },
    )
    values = values[np.isfinite(values["value"])]
    metrics = [names[key] for key in values["name"].tolist()]
    columns = {"counter_set": values["counted"] + first_set, "counter": metrics, "unit": list(map(_unit, metrics))}
    yield "counters", columns | {key: values[key] for key in ("value", "of_set")}


def _unit(metric: str) -> str:
    counter, *suffixes = metric.split(".")
    if any(suffix.startswith("pct") for suffix in suffixes):
        return "%"
    unit = "ns" if counter.startswith("gpu__time") else "byte" if "_bytes" in counter else ""
    rate = {"sum": "", "avg": "", "min": "", "max": "", "per_second": "/s"}.get(suffixes[-1] if suffixes else "")
    return unit + rate if unit and rate is not None else ""


def counter_problems(notes: Mapping[str, Sequence[str]]) -> Iterator[Problem]:
    for error in notes["counters_failed"][:1]:
        cause = next(
            (text for part, text in _CAUSES.items() if part in error), f"CUPTI failed with {error}. {_UNKNOWN}"
        )
        code = "no_counter_permission" if "INSUFFICIENT_PRIVILEGES" in error else "counters_failed"
        yield Problem(code, f"Hardware counters could not be read; the trace is kept. {cause}")
    if lacking := dict.fromkeys(notes["no_metric"]):
        yield Problem("no_metric", f"This GPU has no metric {', '.join(lacking)}. `ncu --query-metrics` lists them.")
    if notes["waits"]:
        waiting = listed_kernels(notes["waits"])
        message = f"Kernels that wait for other processes cannot be replayed, and have no counters: {waiting}."
        yield Problem("waiting_uncounted", message)
    if notes["uncounted"]:
        yield Problem("uncounted", f"CUPTI gave no counters for some launches of {listed_kernels(notes['uncounted'])}.")
    if notes["graphs_uncounted"]:
        yield Problem("graphs_uncounted", "Kernels that are only launched in CUDA graphs have no counters.")


def listed_kernels(symbols: Sequence[str]) -> str:
    """The short names of the first few, for a message."""
    names = list(
        dict.fromkeys(base_name((symbol.startswith("_Z") and demangle(symbol)) or symbol) for symbol in symbols)
    )
    listed = ", ".join(names[:_MOST_NAMED])
    if len(names) > _MOST_NAMED:
        listed += f" and {len(names) - _MOST_NAMED} more"
    return listed
