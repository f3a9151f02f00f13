"""Puts a kernel's page together."""

from dataclasses import replace

from cudaprof.analysis.events.labels import shown_names
from cudaprof.analysis.kernel import figures as f
from cudaprof.analysis.kernel.absence import Asked, absences
from cudaprof.analysis.kernel.callers import callers
from cudaprof.analysis.kernel.counted import Counted, percent_of_roof
from cudaprof.analysis.kernel.launches import histogram, launch_figures
from cudaprof.analysis.kernel.occupancy import filling
from cudaprof.analysis.kernel.results import KernelPage
from cudaprof.analysis.kernel.stalls import sampled_stalls, stall_shares
from cudaprof.analysis.kernel.variants import Chosen
from cudaprof.analysis.kernel.verdict import advice, verdict
from cudaprof.system.progress import Progress


def kernel_page(chosen: Chosen, asked: Asked, progress: Progress) -> KernelPage:
    """Returns the page of a variant, which `variants.choose` gives."""
    counted = Counted(chosen, progress)
    filled = filling(chosen, progress)
    figures = {**launch_figures(chosen, progress), **filled.figures, **counted.figures()}
    roofline = counted.roofline(progress)
    figures[f.OF_ROOF] = percent_of_roof(roofline)
    sampled = sampled_stalls(chosen, progress)
    stalls = stall_shares(sampled, counted)
    page = KernelPage(
        name=chosen.name,
        variant=chosen.variant,
        variants=chosen.variants,
        traits=chosen.traits,
        verdict=verdict(figures, stalls, filled.multiprocessors),
        advice=advice(figures, sampled, filled.multiprocessors),
        figures=figures,
        histogram=histogram(chosen, figures, progress),
        callers=callers(chosen, progress),
        occupancy_advice=filled.advice,
        roofline=roofline,
        stalls=stalls,
        sampled=sampled,
        absent={},
    )
    full_name = next(full for full, shown in shown_names(chosen.trace, chosen.style).items() if shown == chosen.name)
    return replace(page, absent=absences(page, full_name, chosen.trace, asked, progress))
