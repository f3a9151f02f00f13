"""The width plot: a bar for each call, as wide as it took long."""

import numpy as np

from cudaprof.analysis.calls.series import width_lanes
from cudaprof.analysis.timeline.lanes import Item
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.figure import Hit
from cudaprof.gui.plots.options import CPU_TIME, Option, Options
from cudaprof.gui.plots.viewport import Domain
from cudaprof.gui.views.calls.hits import NO_CPU_TIME, Calls
from cudaprof.gui.views.timeline.lanes import LaneFigure, Shelf, Track
from cudaprof.system.progress import Progress

OPTIONS = (
    Option(
        "place",
        "Place bars",
        "timestamp",
        "Where they ran, or end to end without the gaps.",
        {"timestamp": "At their timestamps", "order": "In order"},
    ),
    Option(
        "split",
        "Split",
        "none",
        "A lane for each device or stream.",
        {"none": "Not at all", "device": "By device", "stream": "By stream"},
    ),
    CPU_TIME,
    Option("occupancy", "Occupancy as height", False, "A full lane is 100%. Work without an occupancy is a thin line."),
)


class WidthPlot(LaneFigure):
    def __init__(self, subject: Subject, options: Options, progress: Progress) -> None:
        self._calls = calls = Calls(subject, progress)
        calls.require_some()
        occupancy = calls.work.shapes["occupancy_percent"]
        has_occupancy = occupancy.null_count < len(occupancy)
        heights = np.asarray(occupancy.fill_null(2)) / 100 if options["occupancy"] and has_occupancy else None
        in_order, with_cpu = (
            options["place"] == "order" or not subject.trace.has_clock,
            options["cpu"] and calls.has_cpu_time,
        )
        tracks = []
        for gpu, *cpu in width_lanes(subject.trace, in_order, options["split"], with_cpu, progress):
            tracks.append(Track(gpu, calls.colour_of_shape, calls.name_of_shape, heights))
            tracks += [Track(lane, calls.colour_of_shape, thickness=0.5) for lane in cpu]
        spans = [row.events.span(row.members[at]) for track in tracks for row in track.lane.rows for at in (0, -1)]
        domain = Domain.of_time((min(s for s, _ in spans), max(e for _, e in spans)), is_clock=not in_order)
        title = "Calls end to end" if in_order else "Calls over time"
        super().__init__(
            subject, title + ", as high as their occupancy" * (heights is not None), domain, [Shelf("", tracks)], 6
        )
        self.list_names()
        if not calls.has_cpu_time:
            self.unavailable["cpu"] = NO_CPU_TIME
        if not has_occupancy:
            self.unavailable["occupancy"] = "No kernel here ran on a device whose architecture cudaprof knows."

    def describe(self, item: Item) -> Hit:
        return self._calls.hit(item.index, item)
