"""Reads the trace JSON of JAX's profiler, which XLA writes. Its events have no category field."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from cudaprof.errors import CudaprofError
from cudaprof.readers.destination import Destination, host_alias, unplaced_process
from cudaprof.readers.input.chrome_events import SPAN, Event, RawId, event_times, id_number, process_namings
from cudaprof.readers.input.chrome_json import ChromeJson
from cudaprof.readers.lookup import by_axis
from cudaprof.readers.row_writer import Record, RowWriter
from cudaprof.trace.schema import DIRECTIONS, MEMORY_KINDS
from cudaprof.trace.writer import Device

_GPU = re.compile(r"/device:GPU:(\d{1,6})")
# An event's details are like `regs:32 grid:4,1,1 block:128,1,1`.
_DETAIL = re.compile(r"(\w+):(\S+)")
_COPY = re.compile(r"Memcpy(?P<source>[HDP])2(?P<target>[HDP])")
_API_FUNCTION = re.compile(r"(?:cu|cuda|hip)[A-Z]\w+")
_PYTHON_PREFIX = "$"
# XLA writes at most this many events to JSON, and keeps the earliest.
_MOST_EVENTS = 1_000_000
_TRUNCATED = (
    f"XLA keeps only the first {_MOST_EVENTS:,} events in its JSON, and the file has that many. Trace fewer steps."
)


class _Arguments(Struct, gc=False):
    """The arguments of an event. XLA writes every value as text."""

    long_name: str | None = None
    correlation_id: int | None = None
    cuda_graph_id: int | None = None
    kernel_details: str | None = None
    memcpy_details: str | None = None
    memset_details: str | None = None
    step_num: Any = None


_ARGUMENTS = msgspec.json.Decoder(_Arguments, strict=False)


def read_jax_trace(path: Path, to: Destination) -> None:
    json = ChromeJson(path, to.progress)
    gpu_of_pid: dict[RawId, int] = {}
    spans: list[Event] = []
    try:
        for piece in json.events():
            spans += [event for event in piece if event.ph == SPAN]
            for pid, name in process_namings(piece):
                if gpu := _GPU.search(name or ""):
                    gpu_of_pid[pid] = int(gpu[1])
        if not spans:
            raise CudaprofError(f"{path} is a trace of JAX that has no events, or is cut short before the first.")
        _store(path, spans, gpu_of_pid, to)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise json.damaged(error) from error
    if json.is_cut:
        to.warn_of_cut(path)
    if len(spans) == _MOST_EVENTS:
        to.warn("cut_file", _TRUNCATED, incomplete=True)


def _store(path: Path, spans: Sequence[Event], gpu_of_pid: Mapping[RawId, int], to: Destination) -> None:
    # Each host writes its own file, which is named after the host. The file does not name the GPUs' models.
    host = host_alias(path.name.partition(".")[0])
    numbers = sorted(set(gpu_of_pid.values()))
    devices = [Device(ordinal=number, number=number, identity=f"{host}:{number}") for number in numbers]
    with to.writer(unplaced_process(), devices) as writer:
        rows = RowWriter(path, to, writer)
        for event, row in _with_times([event for event in spans if event.pid not in gpu_of_pid]):
            _add_host_event(rows, event, row)
        rows.flush()  # The writer can link GPU work only to the calls that it already has.
        to.progress.check()
        for event, row in _with_times([event for event in spans if event.pid in gpu_of_pid]):
            row["device"] = gpu_of_pid[event.pid]
            _add_gpu_event(rows, event, row)
        rows.flush()
        to.progress.check()


def _with_times(events: Sequence[Event]) -> Iterator[tuple[Event, Record]]:
    """Gives each event with a new row that has its start and its end."""
    if not events:
        return
    times = event_times(events)
    starts_ns = times["start_ns"].to_pylist()
    ends_ns = times["end_ns"].to_pylist()
    for event, start_ns, end_ns in zip(events, starts_ns, ends_ns, strict=True):
        yield event, {"start_ns": start_ns, "end_ns": end_ns}


def _add_host_event(rows: RowWriter, event: Event, row: Record) -> None:
    """Adds an API call, a step's range, a Python function or an operator, unless XLA did not know the event's name."""
    arguments = _ARGUMENTS.decode(event.args)
    writer = rows.writer
    row["thread"] = id_number(event.tid)
    if function := _api_function(event, arguments):
        rows.add("api_calls", row | {"name_id": writer.api_name(function), "correlation": arguments.correlation_id})
    elif arguments.step_num is not None:
        rows.add("ranges", row | {"name_id": writer.range_name(event.name), "style": "push/pop"})
    elif event.name.startswith(_PYTHON_PREFIX):
        name = event.name.removeprefix(_PYTHON_PREFIX)
        rows.add("ranges", row | {"name_id": writer.name("python", name), "style": "python"})
    elif event.name != "<UNKNOWN>":
        name = arguments.long_name or event.name
        rows.add("ranges", row | {"name_id": writer.name("operator", name), "style": "operator"})


def _api_function(event: Event, arguments: _Arguments) -> str | None:
    """Returns the API function that a host event calls, or None if the event is no API call.

    XLA names a launch after its kernel and a copy after its direction, so the usual function is assumed for both.
    """
    if arguments.correlation_id is None:
        is_function = event.name.startswith("cu") and _API_FUNCTION.fullmatch(event.name)
        return event.name if is_function else None
    for transfer in ("Memcpy", "Memset"):
        if event.name.startswith(transfer):
            details = arguments.memcpy_details or arguments.memset_details or ""
            return f"cu{transfer}" if "async:0" in details else f"cu{transfer}Async"
    if function := _API_FUNCTION.match(event.name):
        return function[0]
    return "cuLaunchKernel"


def _add_gpu_event(rows: RowWriter, event: Event, row: Record) -> None:
    """Adds a kernel or a transfer. Events without details are XLA's own summaries, and are left out."""
    arguments = _ARGUMENTS.decode(event.args)
    details_text = arguments.kernel_details or arguments.memcpy_details or arguments.memset_details or ""
    details = dict(_DETAIL.findall(details_text))
    row["stream"] = id_number(event.tid)
    row["correlation"] = arguments.correlation_id
    row["graph"] = arguments.cuda_graph_id or None
    if arguments.kernel_details is not None:
        row |= _launch_columns(details)
        row["name_id"] = rows.writer.kernel_name(arguments.long_name or event.name)
        rows.add("kernels", row)
    elif arguments.memcpy_details is not None:
        row["direction"] = _direction(event.name)
        row["bytes"] = _integer(details, "size")
        row["source_memory"] = _memory_kind(details, "kind_src")
        row["target_memory"] = _memory_kind(details, "kind_dst")
        rows.add("memcopies", row)
    elif arguments.memset_details is not None:
        row["bytes"] = _integer(details, "num_bytes")
        row["target_memory"] = _memory_kind(details, "kind")
        rows.add("memsets", row)


def _launch_columns(details: Mapping[str, str]) -> Record:
    """Returns a kernel's sizes. XLA's occupancy is left out, since it counts threads where other tools count warps."""
    launch = {
        "registers": _integer(details, "regs"),
        "static_shared_bytes": _integer(details, "static_shared"),
        "dynamic_shared_bytes": _integer(details, "dynamic_shared"),
    }
    for extent in ("grid", "block"):
        sizes = re.findall(r"\d+", details.get(extent, ""))
        launch.update(by_axis(extent, map(int, sizes)))
    return launch


def _direction(name: str) -> str | None:
    copy = _COPY.match(name)
    if not copy:
        return None
    direction = f"{copy['source']}to{copy['target']}"
    return direction if direction in DIRECTIONS else None


def _integer(details: Mapping[str, str], key: str) -> int | None:
    return int(details[key]) if key in details else None


def _memory_kind(details: Mapping[str, str], key: str) -> str | None:
    kind = details.get(key, "").replace("_", " ")
    return kind if kind in MEMORY_KINDS else None
