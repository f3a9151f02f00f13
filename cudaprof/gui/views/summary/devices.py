"""The overview's bar for each device: its whole run, split into kernels, copies and idle time."""

from collections.abc import Sequence

from PySide6.QtCore import QRectF

from cudaprof.analysis.summary.overview import DeviceUse
from cudaprof.gui.look import colours
from cudaprof.gui.plots.bars import idle_colour
from cudaprof.gui.plots.look import Look
from cudaprof.gui.plots.page import Spots
from cudaprof.gui.plots.split_bar import Part, paint_split_bar
from cudaprof.gui.plots.surface import RIGHT, Surface
from cudaprof.results.units import duration, one_line
from cudaprof.trace.needs import Need
from cudaprof.trace.trace import Trace

_GAP_PX = 12
_AFTER_NAME_PX = 20
_OTHER_WORK_INK_SHARE = 0.3


class DeviceBars:
    def __init__(self, trace: Trace, devices: Sequence[DeviceUse]) -> None:
        self._devices = devices
        # A graphics frame's draws are replayed one by one and laid end to end, so a frame has no idle time.
        self._is_replayed = Need.FRAME in trace.offers
        self._basis = "in the filter's time span" if trace.filter.span else "from the first GPU work to the last"

    def paint(self, surface: Surface, first_line: QRectF, spots: Spots) -> float:
        """Paints the bars from `first_line` down, and returns their height with a gap after each."""
        line = QRectF(first_line)
        for device in self._devices:
            # A device whose times are all unknown gets no bar, which would claim that its work took no time.
            if device.used and (device.kernel_ns or device.copy_ns or device.hidden_ns):
                line.translate(0, self._paint_device(surface, line, device, spots) + _GAP_PX)
        unused = [str(device.device) for device in self._devices if not device.used]
        if unused and len(self._devices) > 1:
            surface.text(line, f"Devices without work: {', '.join(unused)}", colour=surface.muted)
            line.translate(0, surface.line_height + _GAP_PX)
        return line.y() - first_line.y()

    def _paint_device(self, surface: Surface, first_line: QRectF, device: DeviceUse, spots: Spots) -> float:
        parts = self._busy_parts(device, surface)
        # These words follow the bar's total time.
        basis = "of GPU work; idle time is not known"
        if device.idle_ns is not None and not self._is_replayed:
            parts.append(Part("Idle", device.idle_ns, idle_colour(surface), "Nothing ran."))
            basis = self._basis

        name = f"Device {device.device}"
        if device.name:
            name += f": {one_line(device.name)}"
        surface.text(first_line, name)
        after_name = first_line.adjusted(surface.width_of(name) + _AFTER_NAME_PX, 0, 0, 0)
        surface.text(after_name, f"{duration(sum(part.amount for part in parts))} {basis}", RIGHT, surface.muted)
        return paint_split_bar(surface, first_line, parts, spots)

    def _busy_parts(self, device: DeviceUse, look: Look) -> list[Part]:
        if self._is_replayed:
            explanation = "The replayed draws, dispatches and copies, end to end."
            parts = [Part("Draws", device.kernel_ns, colours.KERNELS, explanation)]
        else:
            parts = [
                Part("Kernels", device.kernel_ns, colours.KERNELS, "At least one kernel ran."),
                Part("Copies", device.copy_ns, colours.COPIES, "A copy or a memset ran, and no kernel."),
            ]
        if device.hidden_ns:
            colour = look.mixed(_OTHER_WORK_INK_SHARE).rgb()
            parts.append(Part("Other work", device.hidden_ns, colour, "Only what the filter hides ran."))
        return parts
