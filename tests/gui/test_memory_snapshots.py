import pickle

import pytest
from declared_views import COMMON_VIEWS, MEMORY_VIEWS
from logs import written
from snapshots import EXAMPLE
from support import show


@pytest.mark.parametrize("snapshot", [EXAMPLE, EXAMPLE["segments"]], ids=["history", "no history"])
def test_every_view_of_a_source_with_only_memory_opens(qtbot, open_window, snapshot):
    window = open_window(*(written(pickle.dumps(snapshot), name) for name in ("one.pickle", "two.pickle")))
    assert window.view.current.key == "memory-plot"
    for key in (*COMMON_VIEWS, *MEMORY_VIEWS):
        assert show(qtbot, window, key).ready, key
