import pytest
from traces import event, trace_of

from cudaprof.analysis.events.work import load_work
from cudaprof.system.progress import Progress


@pytest.mark.parametrize("name", "abcdef")
def test_a_single_shape_is_loaded_whatever_its_hash(name):
    work = load_work(trace_of(kernels=[event(name, 0, 10), event(name, 20, 25)]), Progress())
    assert work.shapes.select(["calls", "total_ns"]).to_pylist() == [{"calls": 2, "total_ns": 15}]
