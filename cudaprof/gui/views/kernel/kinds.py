"""The declaration of a kernel's page."""

from cudaprof.gui.plots.kind import PlotKind
from cudaprof.gui.plots.options import PlotOption
from cudaprof.trace.needs import Need

KERNEL = PlotOption("kernel", "Kernel", default="", explanation="Unless one is named, the kernel with the most time.")
VARIANT = PlotOption(
    "variant",
    "Variant",
    default="",
    explanation="The launches of one configuration. Unless one is chosen, all of them, or an autotuner's choice.",
    listed_by_key=True,
)
BASE = PlotOption("base", "Base", default="", explanation="A session whose figures for this kernel are shown too.")
# The pane may add this to the options: the `Target` that led to the page. It replaces the kernel and the variant.
LED_BY = "led_by"

KERNEL_PAGE = PlotKind(
    "kernel",
    "One Kernel",
    factory="cudaprof.gui.views.kernel.choosing:kernel_figure",
    options=(KERNEL, VARIANT, BASE),
    needs=(Need.CUDA_RUN,),
    uses_pyqtgraph=False,
    has_panel=False,
)
