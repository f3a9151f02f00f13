from spools import Spool, rows

from cudaprof.readers.spool.memory import KINDS
from cudaprof.readers.spool.records import RecordKind


def add_event(spool, time_ns, kind, address, size, **fields):
    spool.add(RecordKind.MEMORY, time_ns=time_ns, kind=KINDS.index(kind), address=address, bytes=size, **fields)


def test_blocks_have_their_lives_and_the_lines_that_made_and_freed_them(tmp_path):
    spool = Spool()
    add_event(spool, 10, "device", 4096, 2048, allocator=1, stack=spool.line(3), device=1)
    add_event(spool, 11, "tensor", 4096, 512, stack=spool.line(4), device=1)
    add_event(spool, 5, "pinned", 64, 8)
    add_event(spool, 12, "tensor", 4096, -512, device=1)
    add_event(spool, 13, "mapped", 1, 16, allocator=2)
    add_event(spool, 14, "device", 4096, -2048, stack=spool.line(9), device=1)
    trace, problems = spool.read(tmp_path)
    query = """SELECT start_ns, end_ns, block.kind, allocator, device, address, bytes, made.line, freed.line AS freed
               FROM allocations block LEFT JOIN stacks made USING (stack_id)
               LEFT JOIN stacks freed ON freed.stack_id = free_stack_id ORDER BY start_ns"""
    assert rows(trace, query) == [
        (5, None, "pinned", None, None, 64, 8, None, None),
        (10, 14, "device", "PyTorch", 1, 4096, 2048, 3, 9),
        (11, 12, "tensor", "PyTorch", 1, 4096, 512, 4, None),
        (13, None, "mapped", "XLA", 0, None, 16, None, None),
    ]
    assert not problems


def test_figures_that_the_collector_did_not_know_are_null(tmp_path):
    spool = Spool()
    unknown = {"allocated_bytes": -1, "reserved_bytes": -1}
    spool.add(RecordKind.MEMORY_FAILURE, time_ns=7, requested_bytes=900, free_bytes=0, stack=spool.line(5), **unknown)
    spool.add(RecordKind.DEVICE_MEMORY, time_ns=6, used_bytes=70, total_bytes=80, process_bytes=-1)
    spool.note("no_tensors=")
    trace, problems = spool.read(tmp_path)
    failures = """SELECT time_ns, requested_bytes, allocated_bytes, reserved_bytes, free_bytes, line
                  FROM allocation_failures JOIN stacks USING (stack_id)"""
    assert rows(trace, failures) == [(7, 900, None, None, 0, 5)]
    assert rows(trace, "SELECT time_ns, used_bytes, total_bytes, process_bytes FROM device_memory") == [
        (6, 70, 80, None)
    ]
    assert [problem.code for problem in problems] == ["no_tensors"]
