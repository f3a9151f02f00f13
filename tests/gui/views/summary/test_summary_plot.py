import pytest
from plotting import FLOAT, with_options


def test_the_summary_plots_percentages_and_averages(qtbot, window):
    def values(**options):
        figure = with_options(qtbot, window, "summary-plot", **options).figure
        return {figure.bar(row).name: figure.bar(row).value for row in range(figure.count)}

    assert sum(values().values()) == pytest.approx(100)
    assert values(value="absolute")[FLOAT] == 34_368
    assert values(value="average", idle=True)[FLOAT] == 3436.8
    assert not window.view.pane.panel.controls["idle"].isEnabled()
    assert values(value="percent")["GPU idle"] > 50
