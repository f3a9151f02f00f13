"""tests/gpu/test_remedies.py checks each finding on a real program."""

from dataclasses import replace

import pytest
from traces import HOPPER, event, launched, launches, loop, process, trace_of

from cudaprof.analysis.findings import findings
from cudaprof.progress import Progress

US = 1000
STARTS = range(0, 20_000 * US, 1000 * US)


def found(**tables):
    return [(finding.code, round(finding.stake_percent)) for finding in findings(trace_of(**tables), None, Progress())]


def steps(*kernels, calls=(), copies=(), memory="pinned", size=1 << 24):
    """Steps of 1000 µs. A kernel is when it is launched, begins and ends; a call or a copy begins and ends."""
    tables = launches(*(launched("a", *(at + US * us for us in each)) for at in STARTS for each in kernels))
    tables["api_calls"] += [event(name, at + US * a, at + US * b) for at in STARTS for name, a, b in calls]
    sides = {"source_memory": memory, "target_memory": "device", "bytes": size}
    moved = [event("HtoD", at + US * a, at + US * b, **sides) for at in STARTS for a, b in copies]
    ranges = [event("step", at, at + 1000 * US) for at in STARTS]
    return tables | {"ranges": ranges} | ({"memcopies": moved} if moved else {})


def test_a_well_behaved_program_gets_none_whatever_its_warm_up():
    assert found(**loop(20, warm_up_us=500_000, a=700, b=300)) == []
    assert found(**steps((1, 5, 1000), copies=[(100, 600)])) == []


@pytest.mark.parametrize(
    ("tables", "expected"),
    [
        (steps((395, 400, 1000)), [("idle", 40)]),
        (steps((1, 300, 1000), copies=[(0, 300)], memory="pageable"), [("pageable_copies", 30)]),
        (steps((1, 400, 1000), copies=[(0, 400)]), [("no_overlap", 40)]),
        (steps((299, 300, 1000), calls=[("cudaMalloc", 0, 298)]), [("allocation", 30)]),
        (steps(*((us + 5, us + 8, us + 10) for us in range(0, 1000, 10))), [("tiny_kernels", 80)]),
        (
            steps((1, 500, 1000), copies=[(us + 8, us + 10) for us in range(0, 500, 10)], size=64),
            [("tiny_copies", 50)],
        ),
        (
            steps(
                *((us + 15, us + 20, us + 99) for us in range(0, 1000, 100)),
                calls=[("cudaDeviceSynchronize", us + 16, us + 100) for us in range(0, 1000, 100)],
            ),
            [("synchronization", 19)],
        ),
    ],
    ids=lambda value: value[0][0] if isinstance(value, list) else "",
)
def test_each_fault_is_found_alone_with_its_stake(tables, expected):
    assert found(**tables) == expected


@pytest.mark.parametrize(
    ("name", "blocks", "shared", "codes"),
    [
        ("mine", 4, 0, ["small_grid"]),
        ("mine", 4000, 200_000, ["low_occupancy"]),
        ("mine", 4000, 0, []),
        ("cutlass_gemm", 4, 200_000, []),
    ],
)
def test_launch_configurations_are_faulted_unless_a_library_chose_them(name, blocks, shared, codes):
    ones = dict.fromkeys(("grid_y", "grid_z", "block_y", "block_z"), 1)
    shape = {
        "grid_x": blocks,
        "block_x": 256,
        "registers": 32,
        "static_shared_bytes": 0,
        "dynamic_shared_bytes": shared,
    }
    trace = trace_of(process(devices=[replace(HOPPER, multiprocessors=132)], **loop(**{name: (500, shape | ones)})))
    assert [finding.code for finding in findings(trace, None, Progress())] == codes


def test_start_up_is_not_taken_for_a_waiting_gpu_where_there_are_no_steps():
    kernels = {f"k{number}": 500 for number in range(40)}
    tables = loop(1, marked="", warm_up_us=900_000, **kernels)
    first, call = launched("set_up", 0, 5, 50)
    for launch in tables["api_calls"]:
        launch.update(start_ns=launch["start_ns"] + 899_000 * US, end_ns=launch["end_ns"] + 899_000 * US)
    assert found(kernels=[first, *tables["kernels"]], api_calls=[call, *tables["api_calls"]]) == []
