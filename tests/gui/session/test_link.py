"""Two sessions side by side follow each other."""

import pytest
from support import act, settle, show

from cudaprof.trace.filter import Filter


def stretch(view):
    """Returns the time in view, counted from the session's first GPU work."""
    place = view.pane.place
    return pytest.approx((place.start - place.domain.origin, place.end - place.domain.origin), abs=1)


def zoom(view, start_ns, end_ns):
    origin_ns = view.pane.place.domain.origin
    view.pane.navigation.show_stretch(origin_ns + start_ns, origin_ns + end_ns)


def test_both_sides_follow_each_other_until_they_are_unlinked(qtbot, runs):
    show(qtbot, runs, "timeline")
    left = runs.views.main
    zoom(left, 1000, 5000)
    runs.views.show_beside(runs.workspace.entries[1])
    settle(qtbot, runs)
    right = runs.views.beside
    assert stretch(right) == (1000, 5000)
    zoom(right, 2000, 3000)
    assert stretch(left) == (2000, 3000)

    # Sides that were lined up while unlinked stay so.
    act(qtbot, runs, "link")
    zoom(right, 7000, 8000)
    assert stretch(left) == (2000, 3000)
    act(qtbot, runs, "link")
    zoom(left, 3000, 5000)
    assert stretch(right) == (8000, 10_000)

    right.filter_bar.narrow(name="gemm", pid=1)
    right.show_tab("kernels")
    assert (left.current.key, left.filter_bar.filter) == ("kernels", Filter(name="gemm"))
    right.header.link_button.click()
    right.filter_bar.set(Filter())
    right.show_tab("api")
    assert (left.current.key, left.filter_bar.filter) == ("kernels", Filter(name="gemm"))


def test_another_session_on_the_left_joins_the_right(qtbot, runs, select):
    first, second, _ = runs.workspace.entries
    list_width_px = runs.tree.width()
    runs.views.show_beside(first)
    show(qtbot, runs, "timeline")
    zoom(runs.views.beside, 1000, 5000)
    select(runs, second.session.name)
    assert stretch(runs.views.main) == (1000, 5000)
    assert runs.tree.width() == list_width_px


def test_each_side_keeps_its_own_steady_steps(qtbot, open_window):
    window = open_window()
    act(qtbot, window, "sample")
    act(qtbot, window, "steady")
    window.views.show_beside(window.workspace.entries[-2])
    settle(qtbot, window)
    left, right = (view.filter_bar for view in window.views.open_views)
    assert (left.is_steady, right.is_steady) == (True, True)
    assert left.filter.span != right.filter.span
    act(qtbot, window, "steady")
    assert (left.filter, right.filter) == (Filter(), Filter())
