"""The declarations of the overview, the summary plot and the column plot."""

from cudaprof.analysis.catalogue import TABLES
from cudaprof.gui.plots.kind import PlotKind
from cudaprof.gui.plots.options import LEGEND, Option
from cudaprof.results.columns import Column

_BAR_LENGTH = Option(
    "value",
    "Bar length",
    "percent",
    "Each name's share of the time, its total time, or its time per call.",
    {"percent": "Percent", "absolute": "Absolute", "average": "Average"},
)
_IDLE_TIME = Option(
    "idle",
    "GPU idle time",
    False,
    "Adds the time in which nothing at all ran. Percentages are then of elapsed time.",
)
_TABLE = Option(
    "table",
    "Table",
    "kernels",
    "The table whose rows are plotted.",
    {table.key: table.title for table in TABLES},
    remembered=False,
)
_COLUMN = Option("column", "Column", "", "Any column of numbers. Bars are sorted by it.", listed_by_key=True)

OVERVIEW = PlotKind("overview", "Overview", "cudaprof.gui.views.summary.overview:overview")
SUMMARY_PLOT = PlotKind(
    "summary",
    "Summary Plot",
    "cudaprof.gui.views.summary.summary_plot:summary_plot",
    (_BAR_LENGTH, _IDLE_TIME, LEGEND),
)
COLUMN_PLOT = PlotKind(
    "column",
    "Column Plot",
    "cudaprof.gui.views.summary.column_plot:column_plot",
    (_TABLE, _COLUMN, LEGEND),
)


def can_plot(column: Column) -> bool:
    """Returns whether the column plot can show this column."""
    return not column.unit.is_text
