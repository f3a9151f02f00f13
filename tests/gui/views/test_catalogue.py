import pytest

from cudaprof.gui.views.catalogue import _by_key, plot_view, table_view
from cudaprof.gui.views.summary.kinds import SUMMARY_PLOT


def test_two_views_cannot_share_a_key():
    with pytest.raises(ValueError, match='the key "kernels"'):
        _by_key(table_view("kernels"), plot_view(SUMMARY_PLOT, key="kernels"))


def test_two_plots_of_one_session_cannot_share_a_name():
    with pytest.raises(ValueError, match='the name "summary"'):
        _by_key(plot_view(SUMMARY_PLOT), plot_view(SUMMARY_PLOT, key="another"))
