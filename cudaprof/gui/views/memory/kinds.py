"""The declarations of the plots of memory."""

from cudaprof.analysis.memory.groupings import MemoryGrouping
from cudaprof.gui.plots.kind import PlotKind
from cudaprof.gui.plots.options import LEGEND, PlotOption
from cudaprof.gui.views.code.kinds import LIBRARIES
from cudaprof.trace.needs import Need

# The window adds the user's `Moment` to the options of these plots, under this key.
MOMENT = "moment"

GROUPING = PlotOption(
    "by",
    "Split by",
    default=MemoryGrouping.LINE.value,
    explanation="What the allocated memory is summed up by. Categories are inferred, for PyTorch's tensors.",
    choices={grouping.value: grouping.capitalize() for grouping in MemoryGrouping},
)
OUTSIDE = PlotOption(
    "outside",
    "The rest of the GPU",
    default=True,
    explanation="Adds the rest of the process and other processes, as the driver counts them.",
)

MEMORY_PLOT = PlotKind(
    "memory",
    "Memory over Time",
    factory="cudaprof.gui.views.memory.history_plot:HistoryPlot",
    options=(GROUPING, OUTSIDE, LEGEND),
    needs=(Need.MEMORY,),
)
MEMORY_FLAMES = PlotKind(
    "memory-flame",
    "Memory Flame Graph",
    factory="cudaprof.gui.views.memory.flame_plot:MemoryFlames",
    options=(LIBRARIES, LEGEND),
    needs=(Need.MEMORY,),
)
OUT_OF_MEMORY = PlotKind(
    "out-of-memory",
    "Out of Memory",
    factory="cudaprof.gui.views.memory.out_of_memory:OutOfMemoryPage",
    needs=(Need.MEMORY,),
    uses_pyqtgraph=False,
)
