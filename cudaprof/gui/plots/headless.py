"""Draws a plot into a file, with no display."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSize
from PySide6.QtGui import QGuiApplication

from cudaprof.analysis.compare.criteria import Criteria
from cudaprof.errors import CudaprofError
from cudaprof.gui.look import theme
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.export import picture, write_picture
from cudaprof.gui.plots.options import Options
from cudaprof.gui.plots.viewport import Viewport
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.workspace import Entry
from cudaprof.sessions.comparing import compare_sessions
from cudaprof.sessions.opening import OpenRun
from cudaprof.system.progress import Progress
from cudaprof.trace.names import NameStyle

DEFAULT_SIZE = (1280, 600)
TALLEST = 2400


def parse_options(kind: Any, settings: Sequence[str]) -> Options:
    known = {option.key: option for option in kind.options}
    options: dict[str, bool | str] = kind.defaults
    for key, given, value in (setting.partition("=") for setting in settings):
        if key not in known:
            raise CudaprofError(f'The {kind.key} view has no option "{key}". It has: {", ".join(known) or "none"}.')
        options[key] = known[key].parse(value if given else "yes")
    return options


def plot_to_file(
    opened: OpenRun,
    base: Entry | None,
    kind: Any,
    options: Options,
    style: NameStyle,
    size: tuple[int, int] | None,
    dark: bool,
    path: Path,
    progress: Progress,
) -> list[str]:
    """Gives the warnings. Without a `size`, the picture grows to hold its lanes or bars."""
    application = QGuiApplication.instance() or QGuiApplication(["cudaprof", "-platform", "offscreen"])
    peers = [Entry.first_of(opened.file, session) for session in opened.file.read().sessions]
    subject = Subject.of(opened, style, Preferences(application).colours, peers, progress)
    warnings: list[str] = []
    if base:
        criteria = Criteria(style=style, filter=opened.trace.filter)
        comparison = compare_sessions(
            (base.file, base.session), (opened.file, opened.session), criteria, progress, opened
        )
        subject = subject.against(base, comparison)
        warnings = [*filter(None, [comparison.obstacle]), *comparison.warnings]
    figure = kind.build(subject, options, progress)
    if work := figure.remainder():
        figure.complete(work(progress))
    for key, choices in figure.choices.items():
        if key not in figure.used:
            some = ", ".join(list(choices if key == "column" else choices.values())[:20])
            raise CudaprofError(f'There is no {key} "{options[key]}" to plot. There are: {some}.')

    shape, viewport = QSize(*size or DEFAULT_SIZE), Viewport(figure.domain)
    look = (theme.palette(dark), QGuiApplication.font(), path.suffix.lower() == ".svg")
    drawn = picture(figure, viewport, shape, *look)
    if figure.overflow_px and not size:
        shape.setHeight(min(shape.height() + figure.overflow_px, TALLEST))
        drawn = picture(figure, viewport, shape, *look)
    write_picture(drawn, path, progress)
    cut = ["Not every row fits. Filter, or give a taller --size."] * bool(figure.overflow_px)
    return warnings + [why for key, why in figure.unavailable.items() if options[key]] + cut
