import pytest

from cudaprof.debugger.errors import Refused
from cudaprof.debugger.info import LANES
from cudaprof.debugger.listing import RowFilter
from cudaprof.debugger.radix import Radix


def test_a_filter_for_active_lanes_leaves_out_the_inactive():
    wanted = RowFilter("state=active", LANES.columns, Radix.DECIMAL)
    assert wanted({"state": "active"})
    assert not wanted({"state": "inactive"})


@pytest.mark.parametrize(("term", "radix_name"), [("lane=zz", "decimal"), ("pc=zz", "hexadecimal")])
def test_a_bad_number_is_refused_in_the_radix_of_its_column(term, radix_name):
    with pytest.raises(Refused, match=f'"zz" is no {radix_name} number'):
        RowFilter(term, LANES.columns, Radix.DECIMAL)
