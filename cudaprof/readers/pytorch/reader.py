"""Reads the JSON traces of PyTorch's profiler, from 2021 on."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.errors import CudaprofError
from cudaprof.readers.destination import Destination
from cudaprof.readers.input.chrome_json import ChromeJson
from cudaprof.readers.pytorch.events import MEMORY, ProcessEvents, counted_device
from cudaprof.readers.pytorch.facts import Facts
from cudaprof.readers.pytorch.processes import Processes, ranks_of
from cudaprof.readers.pytorch.storing import ProcessStoring
from cudaprof.trace.schema import WORK_TABLES
from cudaprof.trace.writer import Process

# A start of 0 counts as lost if the next event is later than both this gap and the span of the other starts.
_LEAST_GAP_NS = 60 * 10**9


def read_kineto(path: Path, to: Destination) -> None:
    json = ChromeJson(path, to.progress)
    found_processes = Processes()
    try:
        for piece in json.events():
            found_processes.add(piece)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise json.damaged(error) from error
    facts = json.rest(Facts)
    processes = found_processes.finish()
    if not processes:
        if json.is_cut:
            raise CudaprofError(f"{path} is cut short before its first event.")
        if facts.schema_version is None:
            raise CudaprofError(f"{path} is a Chrome trace, but has none of the events that PyTorch's profiler writes.")
        processes = [ProcessEvents(texts={}, inputs={})]  # It is PyTorch's, but nothing was recorded.
    if isinstance(facts.job.world_size, int):
        to.job_size = facts.job.world_size

    ranks: Sequence[int | None] = [facts.job.rank]
    if len(processes) > 1:
        # The `facts` of a merged trace describe only its first rank, so their rank and host are not used.
        ranks = ranks_of(processes)
        facts.host_name = None
    for events, rank in zip(processes, ranks, strict=True):
        first_ns = _first_ns(events)
        origin_ns = facts.base_ns + first_ns
        process = Process(
            host=facts.host,
            pid=events.pid,
            start_ns=origin_ns,
            origin_ns=origin_ns,
            program=found_processes.program_of(events),
            rank=rank,
        )
        devices = [facts.device(number, rank) for number in _used_devices(events)]
        with to.writer(process, devices, mixes_processes=events.mixes_processes) as writer:
            ProcessStoring(events, first_ns, writer, to).store(path)
            names = found_processes.thread_names_of(events)
            writer.add_rows("threads", [{"thread": thread, "name": name} for thread, name in names.items()])
    if json.is_cut:
        to.warn_of_cut(path)


def _first_ns(events: ProcessEvents) -> int:
    """Returns the first real time. PyTorch writes 0 for a start that CUPTI lost, but some traces do begin at 0."""
    chunks = []
    for batches in events.batches_by_group.values():
        chunks += [batch["start_ns"] for batch in batches]
    starts = pa.chunked_array(chunks, pa.int64())
    after_zero = pc.min_max(starts.filter(pc.greater(starts, 0))).as_py()
    if after_zero["min"] is not None:
        length_ns = after_zero["max"] - after_zero["min"]
        if after_zero["min"] > max(_LEAST_GAP_NS, length_ns):
            return int(after_zero["min"])
    return pc.min(starts).as_py() or 0


def _used_devices(events: ProcessEvents) -> list[int]:
    numbers = {counted_device(event) for event in events.counted}
    for group in (*WORK_TABLES, MEMORY):
        for batch in events.batches_by_group.get(group, ()):
            numbers.update(batch["device"].drop_null().unique().to_pylist())
    return sorted(numbers)
