"""A plot in the window, with its options and its export."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, cast

from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.dialogs import files
from cudaprof.gui.look import theme
from cudaprof.gui.panes.pane import Pane
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.canvas import Canvas
from cudaprof.gui.plots.export import picture, write_picture
from cudaprof.gui.plots.figure import Figure, NothingToPlot
from cudaprof.gui.plots.navigation import Navigation
from cudaprof.gui.plots.options import HEIGHT_ZOOM
from cudaprof.gui.plots.options_panel import OptionsPanel
from cudaprof.gui.plots.viewport import Viewport
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.tasks import Tasks
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Span

PANEL = "options-panel"


class PlotPane(Pane):
    manual_page = "plots"

    def __init__(self, kind: Any, tasks: Tasks, preferences: Preferences) -> None:
        self.canvas = Canvas()
        super().__init__(tasks, self.canvas)
        self.kind, self._preferences = kind, preferences
        self._own_options: dict[str, bool | str] = {}
        self._span: Span | None = None
        self.panel = OptionsPanel(kind.options)
        self.panel.show_options(self.options, {}, {})
        self.body.addWidget(self.panel)
        self.panel_button = theme.button("Options", "View Options (Ctrl+Shift+O)")
        self.panel_button.setCheckable(True)
        self.panel_button.clicked.connect(self.toggle_panel)
        self.panel_button.setParent(self)
        self.panel_button.hide()
        self.setFocusProxy(self.canvas)

        self.panel.option_set.connect(self.set_option)
        self.canvas.changed.connect(self.changed)
        self.canvas.activated.connect(self.activate)
        self.canvas.menu_wanted.connect(self.menu_wanted)
        self.canvas.height_zoom_wanted.connect(self.zoom_height)
        preferences.options_changed.connect(self._on_options_changed)
        self._show_panel()

    @property
    def figure(self) -> Figure | None:
        return self.canvas.figure if self.ready else None

    @property
    def navigation(self) -> Navigation | None:
        """What zooms and pans the plot, or None if nothing is shown that does."""
        return cast(Navigation, self.canvas) if self.canvas.zoomable else None

    @property
    def target(self) -> Target | None:
        return self.figure.chosen.target if self.figure and self.figure.chosen else None

    @property
    def options(self) -> dict[str, bool | str]:
        values: dict[str, bool | str] = self.kind.defaults
        for option in self.kind.options:
            stored = self._preferences.get(f"options/{self.kind.key}/{option.key}", option.default)
            if isinstance(stored, bool) or stored in option.choices:
                values[option.key] = stored
        return values | self._own_options

    def set_option(self, key: str, value: bool | str) -> None:
        (option,) = (option for option in self.kind.options if option.key == key)
        if option.remembered and (option.choices or isinstance(value, bool)):
            self._preferences.set_option(self.kind.key, key, value)
        else:
            self._own_options[key] = value
            self.reload()

    def zoom_height(self, steps: int) -> None:
        if HEIGHT_ZOOM in self.kind.options:
            factors = list(HEIGHT_ZOOM.choices)
            at = factors.index(str(self.options[HEIGHT_ZOOM.key])) + steps
            self.set_option(HEIGHT_ZOOM.key, factors[min(max(at, 0), len(factors) - 1)])

    def toggle_panel(self) -> None:
        self._preferences.set(PANEL, self.panel.isHidden())
        self._show_panel()

    def activate(self) -> None:
        self.jump_wanted.emit()

    def _on_options_changed(self, view: str) -> None:
        if view == self.kind.key:
            self.reload()

    def _show_panel(self) -> None:
        shown = bool(self.kind.options) and self._preferences.get(PANEL, False)
        self.panel.setVisible(shown)
        self.panel_button.setChecked(shown)
        self.changed.emit()

    def builder(self, subject: Subject) -> Callable[[Progress], Figure | str]:
        kind, options = self.kind, self.options

        def build(progress: Progress) -> Figure | str:
            try:
                return cast(Figure, kind.build(subject, options, progress))
            except NothingToPlot as error:
                return str(error)

        return build

    def display(self, built: Figure | str) -> None:
        if isinstance(built, str):
            self.release()
            self.panel.show_options(self.options, {}, {})
            self.say_empty(built)
            return
        self.panel.show_options(self.options | built.used, built.choices, built.unavailable)
        if self.canvas.figure:
            built.inherit(self.canvas.figure)
        self._keep_view(built)
        self.canvas.show_figure(built)
        if work := built.remainder():
            self.tasks.start(self, "Completing the view", work, self._on_completed)

    def _on_completed(self, remainder: object) -> None:
        assert self.canvas.figure
        self.canvas.figure.complete(remainder)
        self.canvas.refresh()

    def _keep_view(self, figure: Figure) -> None:
        """The user's place on the clock outlasts a change of filter or options, unless the filter moves in time."""
        old, domain, span = self.canvas.view, figure.domain, figure.subject.trace.filter.span
        if domain != old.domain:
            self.canvas.view = new = Viewport(domain)
            new.scroll_px = old.scroll_px
            if domain and domain.is_clock and old.domain.is_clock and span == self._span:
                new.cursor, new.measured = old.cursor, old.measured
                if old.history.past:
                    new.show(old.start, old.end)
        self._span = span

    def release(self) -> None:
        self.canvas.show_figure(None)

    def export(self) -> None:
        if not (figure := self.figure):
            return
        if path := files.ask_to_save(self, "Export Plot", Path(f"{self.kind.key}.png"), files.IMAGES):
            canvas, as_svg = self.canvas, path.suffix.lower() == ".svg"
            drawn = picture(figure, canvas.view, canvas.viewport().size(), canvas.palette(), canvas.font(), as_svg)
            self.tasks.start_job("Exporting", partial(write_picture, drawn, path), f"Exported the plot to {path}.")
