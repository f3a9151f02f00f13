"""A plot in the window, with its options and its export."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from PySide6.QtCore import QEvent, QTimer, Signal
from PySide6.QtWidgets import QVBoxLayout, QWidget

from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.dialogs import files
from cudaprof.gui.look import theme
from cudaprof.gui.panes.pane import Pane
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.export import draw_picture, write_picture
from cudaprof.gui.plots.figure import Figure, NothingToPlot
from cudaprof.gui.plots.kind import PlotKind
from cudaprof.gui.plots.loading import load_plot
from cudaprof.gui.plots.look import Look
from cudaprof.gui.plots.markup import Markup
from cudaprof.gui.plots.navigation import Navigation, Place, StoredZoom
from cudaprof.gui.plots.options import HEIGHT_ZOOM, Options
from cudaprof.gui.plots.options_panel import OptionsPanel
from cudaprof.gui.plots.showing import view_of
from cudaprof.gui.plots.view import FigureView
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.tasks import Priority, Tasks
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Span
from cudaprof.trace.trace import Trace

_MARKUP_KEY = "markup"
_ZOOM_KEY = "zoom"
_PANEL_PREFERENCE = "options-panel"
# While the user moves about, the figure is asked this often whether it lacks detail.
_DETAIL_EVERY_MS = 100


class PlotPane(Pane):
    """Shows one kind of plot, beside the panel of its options.

    A new filter or option builds a new figure, and each figure gets a new widget, `view`. `place` is the user's zoom,
    scroll position and marks, and is carried over where it still makes sense.
    """

    chosen = Signal()
    moved = Signal()

    def __init__(self, kind: PlotKind, tasks: Tasks, preferences: Preferences) -> None:
        self._holder = QWidget()
        super().__init__(tasks, self._holder)
        self.kind = kind
        self.view: FigureView | None = None
        self.place = Place()
        self._preferences = preferences
        self._unremembered_options: dict[str, bool | str] = {}
        # The filter's time span in the figure that was last shown.
        self._filtered_span: Span | None = None
        # The zoom from the project's last visit, until the first figure is shown.
        self._stored_zoom: StoredZoom | None = None
        self._is_loading_detail = False
        self._detail_timer = QTimer(self, singleShot=True, interval=_DETAIL_EVERY_MS)
        self._detail_timer.timeout.connect(self._load_detail)
        self._holder_layout = QVBoxLayout(self._holder)
        self._holder_layout.setContentsMargins(0, 0, 0, 0)

        self.panel = OptionsPanel(kind.panel_options)
        self.panel.show_options(self.options, choices={}, unavailable={})
        self.panel.option_set.connect(self.set_option)
        self.body.addWidget(self.panel)
        self.panel_button = theme.button("Options", "View Options (Ctrl+Shift+O)")
        self.panel_button.setCheckable(True)
        self.panel_button.clicked.connect(self.toggle_panel)
        # Whoever shows the pane puts this button into a bar.
        self.panel_button.setParent(self)
        self.panel_button.hide()
        preferences.options_changed.connect(self._on_options_changed)
        self._show_panel()

    @property
    def figure(self) -> Figure | None:
        """The figure that is shown, unless another is being built in its place."""
        return self.view.figure if self.view and self.ready else None

    @property
    def navigation(self) -> Navigation | None:
        """What zooms and pans the plot, or None if no plot that zooms is shown."""
        return self.view.navigation if self.view else None

    @property
    def target(self) -> Target | None:
        if self.figure and self.figure.chosen:
            return self.figure.chosen.target
        return None

    @property
    def options(self) -> dict[str, bool | str]:
        """The value of each option. A remembered choice that the plot no longer has gives way to the default."""
        values = {option.key: option.default_in_window for option in self.kind.options}
        for option in self.kind.options:
            stored = self._preferences.option(self.kind.key, option.key, option.default_in_window)
            if isinstance(stored, bool) or stored in option.choices:
                values[option.key] = stored
        return values | self._unremembered_options

    def saved_state(self) -> dict[str, Any]:
        state = {}
        if self.place.markup != Markup():
            state[_MARKUP_KEY] = msgspec.to_builtins(self.place.markup, order="deterministic")
        if zoom := self._stored_zoom or StoredZoom.of(self.place, self._filtered_span):
            state[_ZOOM_KEY] = msgspec.to_builtins(zoom, enc_hook=float)  # The hook is for NumPy's numbers.
        return state

    def restore_state(self, state: dict[str, Any]) -> None:
        self.place.markup = msgspec.convert(state.get(_MARKUP_KEY, {}), Markup)
        self._stored_zoom = msgspec.convert(state.get(_ZOOM_KEY), StoredZoom | None)

    def set_option(self, key: str, value: bool | str) -> None:
        """Sets an option for every plot of this kind if it is remembered, and else for this one."""
        option = self.kind.option(key)
        has_fixed_values = option.choices or option.is_switch  # Other options take their values from the session.
        if option.remembered and has_fixed_values:
            self._preferences.set_option(self.kind.key, key, value)
        else:
            self._unremembered_options[key] = value
            self.reload()

    def zoom_height(self, steps: int) -> None:
        """Steps the option `HEIGHT_ZOOM` through its zoom factors, if the plot has that option."""
        if HEIGHT_ZOOM not in self.kind.options:
            return
        factors = list(HEIGHT_ZOOM.choices)
        index = factors.index(str(self.options[HEIGHT_ZOOM.key])) + steps
        self.set_option(HEIGHT_ZOOM.key, factors[min(max(index, 0), len(factors) - 1)])

    def toggle_panel(self) -> None:
        self._preferences.set(_PANEL_PREFERENCE, self.panel.isHidden())
        self._show_panel()

    def activate(self) -> None:
        """Acts on a double click, or on a click on a link."""
        hit = self.figure.chosen if self.figure else None
        if hit and hit.view:
            self.view_wanted.emit(hit.view, hit.target)
        else:
            self.jump_wanted.emit()

    def builder(self, subject: Subject) -> Callable[[Progress], Figure | str]:
        """Returns the work that gives the figure, or the reason why there is none."""
        return self.builder_with(subject, self.options)

    def builder_with(self, subject: Subject, options: Options) -> Callable[[Progress], Figure | str]:
        kind = self.kind
        tasks = self.tasks

        def build(progress: Progress) -> Figure | str:
            load_plot(kind, tasks, progress)
            try:
                return kind.build(subject, options, progress)
            except NothingToPlot as error:
                return str(error)

        return build

    def display(self, built: Figure | str) -> None:
        if isinstance(built, str):
            self.release()
            self.panel.show_options(self.options, choices={}, unavailable={})
            self.say_empty(built)
            return
        self.panel.show_options(self.options | built.used, built.choices, built.unavailable)
        if self.view:
            built.inherit(self.view.figure)
        self._carry_place_over(built)
        self._show(built)
        self._complete(built)

    def is_empty_under_any_filter(self, trace: Trace) -> bool:
        return bool(self.kind.why_lacking(trace))

    def release(self) -> None:
        self._detail_timer.stop()
        self.tasks.abandon(self._detail_timer)
        self._is_loading_detail = False
        if self.view:
            had_focus = self.view.hasFocus()
            self.setFocusProxy(None)  # type: ignore[arg-type]
            if had_focus:
                self.setFocus()
            self._holder_layout.removeWidget(self.view)
            self.view.close_down()
            self.view = None

    def chooser(self) -> Callable[[], object] | None:
        find = self.figure.chosen_finder() if self.figure else None
        if not find:
            return None
        options = self.options

        def choose() -> None:
            if self.view and self.options == options:
                self.view.choose(find(self.view.figure))

        return choose

    def export(self) -> None:
        if not self.figure:
            return
        path = files.ask_to_save(self, "Export Plot", Path(f"{self.kind.key}.png"), files.IMAGES)
        if path and self.view:
            write = partial(write_picture, draw_picture(self.view, path), path)
            self.tasks.start_job("Exporting", write, f"Exported the plot to {path}.")

    def changeEvent(self, event: QEvent) -> None:
        if event.type() in (QEvent.Type.PaletteChange, QEvent.Type.FontChange):
            # Qt is walking through the widgets, so none may be replaced yet.
            QTimer.singleShot(0, self, self._show_in_new_look)
        super().changeEvent(event)

    def _show_in_new_look(self) -> None:
        if self.view and (self.view.look.palette != self.palette() or self.view.look.font != self.font()):
            self._show(self.view.figure)

    def _show(self, figure: Figure) -> None:
        """Replaces the view. The new one is laid out when this returns."""
        self.release()  # If the old view had the focus, this hands it to the pane.
        had_focus = self.hasFocus()
        view = view_of(figure, Look(self.palette(), self.font()), self.place)
        view.changed.connect(self.changed)
        view.chosen.connect(self.chosen)
        view.moved.connect(self._on_moved)
        view.detail_wanted.connect(self._load_detail)
        view.activated.connect(self.activate)
        view.menu_wanted.connect(self.menu_wanted)
        view.height_zoom_wanted.connect(self.zoom_height)
        self.view = view
        self._holder_layout.addWidget(view)
        view.setGeometry(self._holder.rect())
        view.show()
        self.setFocusProxy(view)
        if had_focus:
            view.setFocus()
        self._load_detail()

    def _on_moved(self) -> None:
        if not self._detail_timer.isActive():
            self._detail_timer.start()
        self.moved.emit()

    def _load_detail(self) -> None:
        """Starts a task for what the figure lacks in view. One that is running ends first, and then asks again."""
        if not self.view or self._is_loading_detail:
            return
        if load := self.view.wanted_detail():
            self._is_loading_detail = True
            self.tasks.start(
                self._detail_timer, "Loading detail", load, self._on_detail, self._on_no_detail, priority=Priority.VIEW
            )

    def _on_detail(self, detail: object) -> None:
        assert self.view
        self._is_loading_detail = False
        self.view.add_detail(detail)
        self._load_detail()

    def _on_no_detail(self, why: str) -> None:
        self._is_loading_detail = False
        self.tasks.said.emit(why)

    def _carry_place_over(self, figure: Figure) -> None:
        """Fits `place` to a new figure.

        A domain is what the x axis runs over. If it changes, the zoom and the marks survive only if both domains
        are the time since recording began, and the filter's time span is the same.
        """
        old = self.place
        span = figure.subject.trace.filter.span
        same_span = span == self._filtered_span
        self._filtered_span = span
        new = Place(figure.domain)
        if new.domain == old.domain:
            return
        new.scroll_px = old.scroll_px
        new.markup = old.markup
        new.current_lane = old.current_lane
        if new.domain.is_clock and old.domain.is_clock and same_span:
            new.cursor = old.cursor
            new.measured = old.measured
            has_zoomed = bool(old.history.past)
            if has_zoomed:
                new.history.go(old.history.current)
        if self._stored_zoom and self._stored_zoom.fits(new.domain, span):
            new.history.go(self._stored_zoom.zoom)
        self._stored_zoom = None
        self.place = new

    def _complete(self, figure: Figure) -> None:
        if build_slow_part := figure.remainder():
            self.tasks.start(
                self, "Completing the view", build_slow_part, self._on_completed, priority=Priority.CAN_WAIT
            )

    def _on_completed(self, remainder: object) -> None:
        assert self.view
        self.view.figure.complete(remainder)
        self.view.refresh()
        self._complete(self.view.figure)

    def _on_options_changed(self, kind_key: str) -> None:
        if kind_key == self.kind.key:
            self.reload()

    def _show_panel(self) -> None:
        shown = bool(self.kind.panel_options) and self._preferences.get(_PANEL_PREFERENCE, False)
        self.panel.setVisible(shown)
        self.panel_button.setChecked(shown)
        self.changed.emit()
