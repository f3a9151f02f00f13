"""Draws a plot into a file, with no display."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QCoreApplication, QEvent, Qt
from PySide6.QtWidgets import QApplication, QFrame

from cudaprof.analysis.compare.criteria import Criteria
from cudaprof.errors import CudaprofError
from cudaprof.gui.look import theme
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.export import draw_picture, write_picture
from cudaprof.gui.plots.figure import Figure
from cudaprof.gui.plots.kind import PlotKind
from cudaprof.gui.plots.look import Look
from cudaprof.gui.plots.navigation import Place
from cudaprof.gui.plots.options import Options
from cudaprof.gui.plots.showing import view_of
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.workspace import Entry
from cudaprof.results.name_styles import NameStyle
from cudaprof.sessions.comparing import compare_sessions
from cudaprof.sessions.opening import OpenRun
from cudaprof.system.progress import Progress

DEFAULT_SIZE = (1280, 600)
TALLEST_PX = 2400
_MOST_CHOICES_NAMED = 20


def parse_options(kind: PlotKind, settings: Sequence[str]) -> Options:
    """Returns the plot's defaults, changed by settings of the form KEY=VALUE, or KEY alone for a switch."""
    known = {option.key: option for option in kind.options}
    options = kind.defaults
    for setting in settings:
        key, equals_sign, value = setting.partition("=")
        if key not in known:
            raise CudaprofError(f'The {kind.key} view has no option "{key}". It has: {", ".join(known) or "none"}.')
        options[key] = known[key].parse(value if equals_sign else "yes")
    return options


def plot_to_file(
    opened: OpenRun,
    base: Entry | None,
    kind: PlotKind,
    options: Options,
    style: NameStyle,
    size: tuple[int, int] | None,
    dark: bool,
    path: Path,
    progress: Progress,
) -> list[str]:
    """Writes the picture and returns the warnings. Without a `size`, the picture grows to hold its rows.

    With a `base`, the `opened` run's session is first compared with that one.
    """
    application = QApplication.instance() or QApplication(["cudaprof", "-platform", "offscreen"])
    peers = [Entry.first_of(opened.file, session) for session in opened.file.read().sessions]
    subject = Subject.of(opened, style, Preferences(application).colours, peers, progress)
    warnings = []
    if base:
        criteria = Criteria(style=style, filter=opened.trace.filter)
        comparison = compare_sessions(
            (base.file, base.session), (opened.file, opened.session), criteria, progress, opened
        )
        subject = subject.against(base, comparison)
        if comparison.obstacle:
            warnings.append(comparison.obstacle)
        warnings += comparison.warnings

    figure = kind.build(subject, options, progress)
    while build_slow_part := figure.remainder():
        figure.complete(build_slow_part(progress))
    _require_choices(kind, figure, options)
    # An option that has no effect is worth a warning only if it is switched on.
    warnings += [why for key, why in figure.unavailable.items() if options[key]]
    if not _write(figure, Look(theme.palette(dark), QApplication.font()), size, path, progress):
        warnings.append("Not every row fits. Filter, or give a taller --size.")
    return warnings


def _require_choices(kind: PlotKind, figure: Figure, options: Options) -> None:
    """Raises if an option names something that the session lacks. The window would show a default instead."""
    for key, choices in figure.choices.items():
        if key not in figure.used:
            # `choices` maps each value to its title.
            offered = list(choices if kind.option(key).listed_by_key else choices.values())
            listed = ", ".join(offered[:_MOST_CHOICES_NAMED])
            raise CudaprofError(f'There is no {key} "{options[key]}" to plot. There are: {listed}.')


def _write(figure: Figure, look: Look, size: tuple[int, int] | None, path: Path, progress: Progress) -> bool:
    """Writes the picture, and returns whether all its rows fit."""
    view = view_of(figure, look, Place(figure.domain))
    try:
        view.stands_alone = True
        view.setAttribute(Qt.WidgetAttribute.WA_DontShowOnScreen)
        view.setFrameShape(QFrame.Shape.NoFrame)
        view.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        view.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        view.resize(*(size or DEFAULT_SIZE))
        view.show()
        while load_detail := figure.wanted_detail():
            figure.add_detail(load_detail(progress))
            view.refresh()
        if not size:
            view.resize(view.width(), min(view.height() + view.overflow_px, TALLEST_PX))
        write_picture(draw_picture(view, path), path, progress)
        return not view.overflow_px
    finally:
        # No event loop runs, and a scene that is left to the garbage collector may crash at exit.
        view.close_down()
        QCoreApplication.sendPostedEvents(view, QEvent.Type.DeferredDelete)
