import sqlite3
from contextlib import closing
from pathlib import Path

from imported import trace_of_file
from spools import rows

PROCESS = (1 << 48) + (9 << 24)
OTHER_PROCESS = PROCESS + (1 << 24)
EXPORT = f"""
    CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value);
    INSERT INTO StringIds VALUES (1, 'cudaMalloc'), (2, 'make()'), (3, 'drop()'), (4, '/home/ada/app');
    CREATE TABLE CUDA_CALLCHAINS (id, stackDepth, symbol, module);
    INSERT INTO CUDA_CALLCHAINS VALUES (1, 0, 2, 4), (2, 0, 3, 4);
    CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, correlationId, nameId, callchainId);
    INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (9, 11, {PROCESS + 7}, 1, 1, 1), (59, 61, {PROCESS + 8}, 2, 1, 2);

    CREATE TABLE CUDA_GPU_MEMORY_USAGE_EVENTS (start, globalPid, deviceId, address, bytes, memKind, memoryOperationType,
        correlationId, localMemoryPoolAddress, localMemoryPoolSize, localMemoryPoolUtilizedSize);
    INSERT INTO CUDA_GPU_MEMORY_USAGE_EVENTS VALUES
        (60, {PROCESS}, 0, 100, 1, 2, 1, 2, NULL, NULL, NULL),
        (10, {PROCESS}, 0, 100, 1, 2, 0, 1, NULL, NULL, NULL),
        (20, {OTHER_PROCESS}, 0, 100, 2, 4, 0, 1, NULL, NULL, NULL),
        (30, {PROCESS}, 0, 200, 3, 1, 0, 0, NULL, NULL, NULL),
        (40, {PROCESS}, 0, 300, 5, 2, 0, 0, 300, 32, 5),
        (50, {PROCESS}, 0, 300, 5, 2, 1, 0, 300, 32, 5),
        (55, {PROCESS}, 0, 400, 6, 3, 1, 0, NULL, NULL, NULL);
    CREATE TABLE CUDA_GPU_MEMORY_POOL_EVENTS (start, globalPid, deviceId, address, operationType, minBytesToKeep,
        localMemoryPoolSize, localMemoryPoolUtilizedSize);
    INSERT INTO CUDA_GPU_MEMORY_POOL_EVENTS VALUES
        (35, {PROCESS}, 0, 300, 1, NULL, 32, 0), (70, {PROCESS}, 0, 300, 3, 8, 32, 0),
        (80, {PROCESS}, 0, 300, 2, 0, 8, 0);
"""


def test_blocks_and_pools_are_read_for_each_process_with_the_stacks_of_their_calls():
    with closing(sqlite3.connect("export.sqlite")) as database:
        database.executescript(EXPORT)
    query = """SELECT pid, block.kind, start_ns, end_ns, device, address, bytes, thread, made.name, freed.name AS freed
               FROM allocations block JOIN processes USING (process) LEFT JOIN stacks made USING (stack_id)
               LEFT JOIN stacks freed ON freed.stack_id = free_stack_id ORDER BY bytes"""
    assert rows(trace_of_file(Path("export.sqlite")), query) == [
        (9, "device", 10, 60, 0, 100, 1, 7, "make()", "drop()"),
        (10, "managed", 20, None, 0, 100, 2, None, None, None),
        (9, "pinned", 30, None, None, 200, 3, None, None, None),
        (9, "pool", 40, 50, 0, 300, 5, None, None, None),
        (9, "array", None, 55, 0, None, 6, None, None, None),
        (9, "pool reserve", 35, 80, 0, None, 8, None, None, None),
        (9, "pool reserve", 35, 70, 0, None, 24, None, None, None),
    ]
