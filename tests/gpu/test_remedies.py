"""Each finding's remedy, applied on a real GPU."""

import pytest
from support import REMEDIES

import cudaprof

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("fault", REMEDIES)
def test_the_remedy_removes_the_finding_and_the_comparison_shows_the_gain(program, fault):
    code, metric = REMEDIES[fault]
    before, after = (cudaprof.record([program("remedies"), fault, *fixed], repeats=3) for fixed in ([], ["fixed"]))
    assert before.findings()["code"].to_pylist()[0] == code
    assert code not in after.findings()["code"].to_pylist()
    assert cudaprof.compare(before, after, metric=metric).verdict == "faster"
