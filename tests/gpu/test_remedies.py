"""Each finding's remedy, applied on a real GPU."""

import pytest

import cudaprof

pytestmark = [pytest.mark.gpu, pytest.mark.alone]
# The finding of each fault in resources/sample/remedies.cu.
CODES = {
    "idle": "idle",
    "pageable": "pageable_copies",
    "sync": "synchronization",
    "tiny": "tiny_kernels",
    "allocation": "allocation",
    "overlap": "no_overlap",
    "grid": "small_grid",
    "occupancy": "low_occupancy",
}


@pytest.mark.parametrize("fault", CODES)
def test_the_remedy_removes_the_finding_and_the_comparison_shows_the_gain(program, fault):
    before, after = (cudaprof.record([program("remedies"), fault, *fixed]) for fixed in ([], ["fixed"]))
    assert before.findings()["code"].to_pylist()[0] == CODES[fault]
    assert CODES[fault] not in after.findings()["code"].to_pylist()
    assert cudaprof.compare(before, after).verdict == "faster"
