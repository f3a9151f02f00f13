"""The declarations of the overview, the summary plot and the column plot."""

from cudaprof.analysis.catalogue import TABLES
from cudaprof.gui.plots.kind import PlotKind
from cudaprof.gui.plots.options import LEGEND, PlotOption
from cudaprof.results.columns import Column

_BAR_LENGTH = PlotOption(
    "value",
    "Bar length",
    default="percent",
    explanation="Each name's share of the time, its total time, or its time per call.",
    choices={"percent": "Percent", "absolute": "Absolute", "average": "Average"},
)
_IDLE_TIME = PlotOption(
    "idle",
    "GPU idle time",
    default=False,
    explanation="Adds the time in which nothing at all ran. Percentages are then of elapsed time.",
)
_TABLE = PlotOption(
    "table",
    "Table",
    default="kernels",
    explanation="The table whose rows are plotted.",
    choices={table.key: table.title for table in TABLES},
    remembered=False,
)
_COLUMN = PlotOption(
    "column", "Column", default="", explanation="Any column of numbers. Bars are sorted by it.", listed_by_key=True
)

OVERVIEW = PlotKind(
    "overview", "Overview", factory="cudaprof.gui.views.summary.overview:overview", uses_pyqtgraph=False
)
SUMMARY_PLOT = PlotKind(
    "summary",
    "Summary Plot",
    factory="cudaprof.gui.views.summary.summary_plot:summary_plot",
    options=(_BAR_LENGTH, _IDLE_TIME, LEGEND),
)
COLUMN_PLOT = PlotKind(
    "column",
    "Column Plot",
    factory="cudaprof.gui.views.summary.column_plot:column_plot",
    options=(_TABLE, _COLUMN, LEGEND),
)


def can_plot(column: Column) -> bool:
    """Returns whether the column plot can show this column."""
    return not column.unit.is_text
