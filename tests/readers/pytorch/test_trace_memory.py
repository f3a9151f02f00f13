import json

from imported import trace_of_file
from logs import written
from spools import rows

BLOCKS = """SELECT block.kind, start_ns // 1000, end_ns // 1000, bytes, user_function, operator FROM allocations block
            LEFT JOIN stacks USING (stack_id) ORDER BY block.kind, start_ns NULLS FIRST, bytes"""
HOST = {"pid": 9, "tid": 9}


def scope(category, name, start, end):
    return {"ph": "X", "cat": category, "name": name, "ts": 1000 + start, "dur": end - start, **HOST}


def memory(time, size, address=None, allocated=None, reserved=None, name="[memory]", device_type=1):
    stated = {"Bytes": size, "Addr": address, "Total Allocated": allocated, "Total Reserved": reserved}
    arguments = {key: value for key, value in stated.items() if value is not None}
    arguments |= {"Device Type": device_type, "Device Id": 1}
    return {"ph": "i", "cat": "cpu_instant_event", "name": name, "ts": 1000 + time, **HOST, "args": arguments}


def read(*events):
    return trace_of_file(written(json.dumps(events), "trace.json"))


def test_tensors_have_the_code_around_them_and_the_totals_tell_what_came_before():
    trace = read(
        scope("python_function", "train.py(3): step", 0, 50),
        scope("cpu_op", "aten::addmm", 10, 30),
        scope("cpu_op", "aten::empty", 19, 21),
        memory(20, 512, address=8, allocated=1612, reserved=6000),
        memory(5, 100, address=4, allocated=1100, reserved=2000),
        memory(6, 77, address=5, allocated=77, reserved=0, device_type=0),
        memory(25, -300, address=2, allocated=1312, reserved=6000),
        memory(26, 9000, allocated=1312, reserved=2000, name="[OutOfMemory]"),
        memory(60, -512, address=8, allocated=800, reserved=2000),
    )
    assert rows(trace, BLOCKS) == [
        ("device", None, None, 2000, None, None),
        ("device", 20, 26, 4000, "step", "aten::addmm"),
        ("tensor", None, 25, 300, None, None),
        ("tensor", None, None, 700, None, None),
        ("tensor", 5, None, 100, "step", None),
        ("tensor", 20, 60, 512, "step", "aten::addmm"),
    ]
    failures = """SELECT time_ns, device, requested_bytes, allocated_bytes, reserved_bytes, operator
                  FROM allocation_failures JOIN stacks USING (stack_id)"""
    assert rows(trace, failures) == [(26_000, 1, 9000, 1312, 2000, "aten::addmm")]


def test_events_without_addresses_or_totals_still_give_the_curve():
    trace = read(memory(0, 100), memory(1, -140), memory(1, 30))
    lives = rows(trace, "SELECT start_ns, end_ns, bytes FROM allocations ORDER BY bytes")
    assert lives == [(1001, None, 30), (None, 1000, 40), (0, 1000, 100)]


def test_the_memory_of_the_cpu_is_left_out():
    assert not read(scope("cpu_op", "aten::add", 0, 9), memory(5, 64, 8, 64, 0, device_type=0)).has("allocations")
