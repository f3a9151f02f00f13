"""Reads the trace JSON of JAX's profiler, which is XLA's and has no categories."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from cudaprof.errors import CudaprofError
from cudaprof.readers.destination import Destination, host_alias
from cudaprof.readers.input.chrome_json import ChromeJson
from cudaprof.readers.pytorch.events import Event, event_times, id_number, process_name
from cudaprof.readers.row_writer import RowWriter
from cudaprof.trace.schema import DIRECTIONS, MEMORY_KINDS
from cudaprof.trace.writer import Device, Process

_GPU = re.compile(r"/device:GPU:(\d{1,6})")
_DETAIL = re.compile(r"(\w+):(\S+)")
_COPY = re.compile(r"Memcpy([HDP])2([HDP])")
_API_FUNCTION = re.compile(r"(?:cu|cuda|hip)[A-Z]\w+")
# XLA keeps the earliest this many events when it writes JSON.
_MOST_EVENTS = 1_000_000
_TRUNCATED = "XLA keeps only the first 1,000,000 events in its JSON, and the file has that many. Trace fewer steps."


class _Arguments(Struct, gc=False):
    """XLA writes every value as text."""

    long_name: str | None = None
    correlation_id: int | None = None
    cuda_graph_id: int | None = None
    kernel_details: str | None = None
    memcpy_details: str | None = None
    memset_details: str | None = None
    step_num: Any = None


_ARGUMENTS = msgspec.json.Decoder(_Arguments, strict=False)


def read_jax_trace(path: Path, to: Destination) -> None:
    json = ChromeJson(path, Event, to.progress)
    gpus: dict[int | str | None, int] = {}
    spans: list[Event] = []
    try:
        for piece in json.events():
            spans += [event for event in piece if event.ph == "X"]
            for event in piece:
                is_name = event.ph == "M" and event.name == "process_name"
                if is_name and (gpu := _GPU.search(process_name(event) or "")):
                    gpus[event.pid] = int(gpu[1])
        if not spans:
            raise CudaprofError(f"{path} is a trace of JAX that has no events, or is cut short before the first.")
        _store(path, spans, gpus, to)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise json.damaged(error) from error
    if json.is_cut:
        to.warn_of_cut(path)
    if len(spans) == _MOST_EVENTS:
        to.warn("cut_file", _TRUNCATED, incomplete=True)


def _store(path: Path, spans: Sequence[Event], gpus: dict[int | str | None, int], to: Destination) -> None:
    """The file has neither the GPUs' names nor the program's pid. Each host has a file, with GPUs of its own."""
    host = host_alias(path.name.partition(".")[0])
    devices = [Device(number, number, f"{host}:{number}") for number in sorted(set(gpus.values()))]
    with to.writer(Process(None, None, 0, 0), devices) as writer:
        rows = RowWriter(path, to, writer)
        for events, add in (
            ([event for event in spans if event.pid not in gpus], _add_host_event),
            ([event for event in spans if event.pid in gpus], _add_gpu_event),
        ):
            times = event_times(events) if events else {}
            for event, *span in zip(events, *(column.to_pylist() for column in times.values()), strict=True):
                row = dict(zip(times, span, strict=True)) | {"device": gpus.get(event.pid)}
                add(rows, event, _ARGUMENTS.decode(event.args), row)
            to.progress.check()
            rows.flush()


def _add_host_event(rows: RowWriter, event: Event, arguments: _Arguments, row: dict[str, Any]) -> None:
    row["thread"] = id_number(event.tid)
    if function := _function(event, arguments):
        call = {"name_id": rows.writer.api_name(function), "correlation": arguments.correlation_id}
        rows.add("api_calls", row | call)
    elif arguments.step_num is not None:
        rows.add("ranges", row | {"name_id": rows.writer.range_name(event.name), "style": "push/pop"})
    elif event.name.startswith("$"):
        rows.add("ranges", row | {"name_id": rows.writer.name("python", event.name[1:]), "style": "python"})
    elif event.name != "<UNKNOWN>":
        name = arguments.long_name or event.name
        rows.add("ranges", row | {"name_id": rows.writer.name("operator", name), "style": "operator"})


def _function(event: Event, arguments: _Arguments) -> str | None:
    """XLA calls a launch by its kernel's name and a copy by its direction, so those get their usual function's."""
    if arguments.correlation_id is None:
        return event.name if event.name.startswith("cu") and _API_FUNCTION.fullmatch(event.name) else None
    if event.name.startswith(("Memcpy", "Memset")):
        details = arguments.memcpy_details or arguments.memset_details or ""
        return f"cu{event.name[:6]}" if "async:0" in details else f"cu{event.name[:6]}Async"
    named = _API_FUNCTION.match(event.name)
    return named[0] if named else "cuLaunchKernel"


def _add_gpu_event(rows: RowWriter, event: Event, arguments: _Arguments, row: dict[str, Any]) -> None:
    """Events without details are XLA's own summaries of modules and operations, and no work."""
    details = dict(
        _DETAIL.findall(arguments.kernel_details or arguments.memcpy_details or arguments.memset_details or "")
    )
    row |= {"stream": id_number(event.tid), "correlation": arguments.correlation_id}
    row["graph"] = arguments.cuda_graph_id or None
    if arguments.kernel_details is not None:
        rows.add(
            "kernels", row | _launch(details) | {"name_id": rows.writer.kernel_name(arguments.long_name or event.name)}
        )
    elif arguments.memcpy_details is not None:
        copy = _COPY.match(event.name)
        direction = f"{copy[1]}to{copy[2]}" if copy else None
        row |= {"direction": direction if direction in DIRECTIONS else None, "bytes": _whole(details, "size")}
        row |= {"source_memory": _memory(details, "kind_src"), "target_memory": _memory(details, "kind_dst")}
        rows.add("memcopies", row)
    elif arguments.memset_details is not None:
        rows.add("memsets", row | {"bytes": _whole(details, "num_bytes"), "target_memory": _memory(details, "kind")})


def _launch(details: dict[str, str]) -> dict[str, Any]:
    """XLA's occupancy is left out. It counts threads, where everyone else counts warps."""
    launch: dict[str, Any] = {
        "registers": _whole(details, "regs"),
        "static_shared_bytes": _whole(details, "static_shared"),
        "dynamic_shared_bytes": _whole(details, "dynamic_shared"),
    }
    for extent in ("grid", "block"):
        sizes = re.findall(r"\d+", details.get(extent, ""))
        launch |= {f"{extent}_{axis}": int(size) for axis, size in zip("xyz", sizes, strict=False)}
    return launch


def _whole(details: dict[str, str], key: str) -> int | None:
    return int(details[key]) if key in details else None


def _memory(details: dict[str, str], key: str) -> str | None:
    kind = details.get(key, "").replace("_", " ")
    return kind if kind in MEMORY_KINDS else None
