"""Tiny traces, written out in the tests that use them."""

import itertools
import json
from pathlib import Path

from cudaprof.trace.ownership import Owner
from cudaprof.trace.schema import STORED_TABLES
from cudaprof.trace.stacks import Frame, FrameKind
from cudaprof.trace.trace import Trace
from cudaprof.trace.writer import Device, Process, ProcessWriter

_numbers = itertools.count(1)
HOPPER = Device(0, 0, "first", "H200", 9, 0)


def event(name, start_ns, end_ns, **fields):
    return {"name": name, "start_ns": start_ns, "end_ns": end_ns} | fields


def launched(name, at_ns, start_ns, end_ns, **fields):
    """A kernel and its launch call."""
    number, thread = next(_numbers), fields.pop("thread", 1)
    call = event("cudaLaunchKernel", at_ns, at_ns + 1, correlation=number, thread=thread)
    if "stack" in fields:
        call["stack"] = fields.pop("stack")
    return event(name, start_ns, end_ns, correlation=number, **fields), call


def items_of(lane):
    """Yields every event of a timeline's lane."""
    item = lane.item_from(lane.extent.start_ns, forwards=True)
    while item:
        yield item
        item = item.neighbour(forwards=True)


def user_line(line, file="/home/ada/train.py", function="main"):
    return Frame(FrameKind.PYTHON, function, file, line, Owner.USER)


def launches(*pairs):
    return {"kernels": [kernel for kernel, _ in pairs], "api_calls": [call for _, call in pairs]}


def process(
    *,
    origin_ns=0,
    devices=(HOPPER,),
    recording_ns_per_call=None,
    folder=Path("trace"),
    host="host",
    rank=None,
    **tables,
):
    """Each table is a list of `event`s. A copy's name is its direction. A `stack` is a list of frames."""
    defaults = {"device": 0, "stream": 7, "thread": 1, "style": "push/pop"}
    written = Process(host, next(_numbers), 0, origin_ns, rank=rank, recording_ns_per_call=recording_ns_per_call)
    with ProcessWriter(folder, written, devices) as writer:
        names = {"api_calls": writer.api_name, "kernels": writer.kernel_name, "ranges": writer.range_name}
        names |= {"operator_calls": writer.range_name, "collectives": writer.kernel_name}
        for table in sorted(tables):
            rows = [defaults | {"direction": row.get("name")} | row for row in tables[table]]
            rows = [row | {"stack_id": writer.stacks.add(row["stack"])} if "stack" in row else row for row in rows]
            freed = [row for row in rows if "free_stack" in row]
            for row in freed:
                row["free_stack_id"] = writer.stacks.add(row["free_stack"])
            rows = [row | {"name_id": names[table](row["name"])} if table in names else row for row in rows]
            declared = STORED_TABLES[table].field_names
            writer.add_rows(table, [{key: row[key] for key in row.keys() & declared} for row in rows])
        return writer.finish()[0]


def trace_of(*processes, **tables):
    return Trace(Path("trace"), processes or [process(**tables)])


def records(table, *keys):
    return [tuple(row[key] for key in keys) for row in table.take(table.rows()).to_pylist()]


def loop(steps=10, *, marked="step", warm_up_us=0, **kernels_us):
    """Back-to-back steps. Each launches these kernels at once, and lasts until they are done."""
    pairs, ranges, now_ns = [], [], 1000
    for number in range(steps):
        opened_ns = now_ns
        now_ns += 100 + 1000 * warm_up_us * (number == 0)
        for at, (name, us) in enumerate(kernels_us.items()):
            us, fields = us if isinstance(us, tuple) else (us, {})
            pairs.append(launched(name, opened_ns + 2 * at + 1, now_ns, now_ns + round(1000 * us), **fields))
            now_ns += round(1000 * us)
        ranges += [event(marked.format(number), opened_ns, now_ns)] if marked else []
    return launches(*pairs) | ({"ranges": ranges} if ranges else {})


def job(folder, ranks=4, *, steps=8, slow=None, late=None, ahead_us=(), collective="ncclDevKernel_AllReduce_Sum"):
    """PyTorch traces. A step is 100 µs of gemm and 20 of relu; an all-reduce begins 10 µs before relu ends, and ends
    30 µs after the last rank's relu. The `slow` rank's gemm takes 150 µs, and the `late` one begins 40 µs later."""
    (folder := Path(folder)).mkdir()
    step_us = 150 + max(50 * (slow is not None), 40 * (late is not None))
    for rank in range(ranks):
        events = []
        for step in range(steps):
            began = 10_000 + step * step_us + dict(ahead_us).get(rank, 0)
            gemm, gemm_us = began + 40 * (rank == late), 150 if rank == slow else 100
            relu, ended = gemm + gemm_us, began + step_us - (step + rank) % 2
            for name, start, end in (("gemm", gemm, relu), ("relu", relu, relu + 20), (collective, relu + 10, ended)):
                arguments = {"device": 0, "stream": 7}
                if name == collective:
                    arguments |= {"stream": 8, "Process Group Name": "0", "Process Group Ranks": str([*range(ranks)])}
                events.append(
                    {"ph": "X", "cat": "kernel", "name": name, "ts": start, "dur": end - start, "args": arguments}
                )
        (folder / f"rank{rank}.json").write_text(json.dumps({"distributedInfo": {"rank": rank}, "traceEvents": events}))
    return folder
