"""Where the user is in a plot, and how commands move there. Nothing here imports pyqtgraph."""

from dataclasses import KW_ONLY, dataclass
from typing import Protocol, Self

from cudaprof.gui.plots.markup import Markup
from cudaprof.gui.state.history import History
from cudaprof.trace.filter import LATEST_NS, Span

# The start and the end of a part of an axis.
Stretch = tuple[float, float]

_NARROWEST_TIME_NS = 100
_TIME_MARGIN_SHARE = 0.01


@dataclass(frozen=True)
class Zoom:
    """The part of a domain that is in view. `y` is None unless the plot zooms in y."""

    x: Stretch
    y: Stretch | None = None


@dataclass(frozen=True)
class Domain:
    """What a plot's x axis runs over. The user can zoom from the whole `extent` down to `least_width`."""

    extent: Stretch
    _: KW_ONLY
    least_width: float
    # The stretch that the plot opens on. None stands for the whole extent.
    home: Stretch | None = None
    # Whether x is the time since recording began.
    is_clock: bool = False
    # The time at which the interesting part begins. Plots of two sessions that zoom together are lined up by it.
    origin: float = 0
    # Whether zooming keeps the left edge in place, as bars that begin at zero need.
    zooms_from_start: bool = False
    # The domain of the y axis, if the plot zooms in y too.
    vertical: "Domain | None" = None

    @property
    def home_zoom(self) -> Zoom:
        # `vertical` is a domain of its own, so its `x` is this plot's y.
        return Zoom(self.home or self.extent, self.vertical.home_zoom.x if self.vertical else None)

    @property
    def whole_zoom(self) -> Zoom:
        return Zoom(self.extent, self.vertical.extent if self.vertical else None)

    @classmethod
    def of_time(cls, extent: Stretch, home: Stretch | None = None, is_clock: bool = True) -> Self:
        """Returns a domain in nanoseconds, with a small margin on both sides."""
        home = home or extent
        whole = (min(extent[0], home[0]), max(extent[1], home[1]))
        return cls(
            _with_margin(whole),
            least_width=_NARROWEST_TIME_NS,
            home=_with_margin(home),
            is_clock=is_clock,
            origin=home[0],
        )


def _with_margin(stretch: Stretch) -> Stretch:
    start_ns, end_ns = stretch
    margin_ns = max((end_ns - start_ns) * _TIME_MARGIN_SHARE, _NARROWEST_TIME_NS / 2)
    return start_ns - margin_ns, end_ns + margin_ns


@dataclass(frozen=True)
class Possibilities:
    """Whether a zoom can be undone or redone, and whether a stretch is dragged over. Commands depend on these."""

    can_undo: bool
    can_redo: bool
    has_measured: bool


class Place:
    """The user's zoom, scroll position and marks. It outlasts the figures and widgets that show it."""

    def __init__(self, domain: Domain | None = None) -> None:
        self.domain = domain or Domain((0, 1), least_width=1)
        self.history = History(self.domain.home_zoom)
        self.scroll_px = 0
        self.markup = Markup()
        # The key of the lane or heading that commands act on.
        self.current_lane = ""
        # The marks on the x axis: where the user last clicked, and what they dragged over.
        self.cursor: float | None = None
        self.measured: Stretch | None = None

    @property
    def start(self) -> float:
        return self.history.current.x[0]

    @property
    def end(self) -> float:
        return self.history.current.x[1]

    @property
    def width(self) -> float:
        return self.end - self.start

    @property
    def possibilities(self) -> Possibilities:
        return Possibilities(bool(self.history.past), bool(self.history.future), self.measured is not None)


@dataclass(frozen=True)
class StoredZoom:
    """A zoom that outlasts the window, with the domain's `extent` and the filter's time `span` that it was made in."""

    zoom: Zoom
    extent: Stretch
    span: Span | None

    def __post_init__(self) -> None:
        for start, end in filter(None, (self.zoom.x, self.zoom.y)):
            if not -LATEST_NS < start < end < LATEST_NS:
                raise ValueError("A zoom must end after it starts.")

    @classmethod
    def of(cls, place: Place, span: Span | None) -> Self | None:
        """Returns None if the plot is as it opened."""
        if place.history.current == place.domain.home_zoom:
            return None
        return cls(place.history.current, place.domain.extent, span)

    def fits(self, domain: Domain, span: Span | None) -> bool:
        """Tells whether the zoom still means the same. A clock's extent may grow while further lanes are loaded."""
        has_same_axes = (self.zoom.y is None) == (domain.vertical is None)
        return has_same_axes and span == self.span and (domain.is_clock or domain.extent == self.extent)


class Navigation(Protocol):
    """What commands can do to a plot that zooms."""

    @property
    def place(self) -> Place: ...

    def zoom(self, steps: float) -> None:
        """Zooms in, or out for negative steps, about the pointer if it is on the plot."""

    def pan(self, steps: float) -> None:
        """Moves right, or left for negative steps, by a tenth of the view per step."""

    def show_all(self) -> None:
        """Shows the domain's whole extent."""

    def show_stretch(self, start: float, end: float) -> None:
        """Shows this stretch of the x axis, as far as the domain allows."""

    def show_zoom(self, zoom: Zoom) -> None:
        """Shows this zoom, as far as the domain allows. Calls in quick succession are undone together."""

    def step_history(self, forwards: bool) -> None:
        """Redoes or undoes a zoom."""
