from itertools import combinations

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QFont, QPalette

from cudaprof.gui.plots.look import Look
from cudaprof.gui.views.counters.labels import Labels


class RecordingSurface(Look):
    def __init__(self):
        super().__init__(QPalette(), QFont())
        self.rects = []

    def text(self, rect, text, colour=None):
        self.rects.append(rect)


def test_labels_keep_off_a_line_and_off_each_other(qapp):
    surface = RecordingSurface()
    labels = Labels(surface, QRectF(0, 0, 400, 200))
    labels.avoid_line([QPointF(0, 97), QPointF(400, 97)])
    for name in ("first", "second", "third"):
        labels.paint_beside(name, QPointF(200, 100), 4)
    assert len(surface.rects) == 3
    assert not any(rect.top() < 97 < rect.bottom() for rect in surface.rects)
    assert not any(first.intersects(second) for first, second in combinations(surface.rects, 2))


def test_a_label_without_room_is_left_out(qapp):
    surface = RecordingSurface()
    Labels(surface, QRectF(0, 0, 40, 40)).paint_beside("a name that is wider than the plot", QPointF(20, 20), 4)
    assert surface.rects == []


def test_two_dots_in_a_corner_between_lines_both_keep_their_labels(qapp):
    surface = RecordingSurface()
    labels = Labels(surface, QRectF(0, 0, 300, 200))
    labels.avoid_line([QPointF(200, 200), QPointF(260, 10), QPointF(300, 10)])
    dots = [QPointF(280, 18), QPointF(280, 21)]
    for dot in dots:
        labels.avoid_dot(dot, 5)
    for dot in dots:
        labels.paint_beside("a rather long kernel's name", dot, 5)
    first, second = surface.rects
    assert not first.intersects(second)
