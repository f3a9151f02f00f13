import json
import re
from pathlib import Path

from declared_views import PLOTS
from plotting import drawn_as_svg
from PySide6.QtCore import QLineF
from PySide6.QtGui import QTransform
from support import show


def stretched_strokes(drawing):
    """Returns the shapes whose outline is only right in a reader that knows strokes that do not scale."""
    shapes = []
    for shape in drawing.iterfind(".//{*}g/*[@vector-effect='non-scaling-stroke']"):
        group = shape.getparent()
        if group.get("stroke") != "none" and not group.get("transform").startswith("matrix(1,0,0,1,"):
            shapes.append(shape)
    return shapes


def numbers_in(text):
    return [float(number) for number in re.findall(r"-?[\d.]+(?:e-?\d+)?", text)]


def clipped_away(drawing):
    """Returns the lines whose first stretch has its middle outside their clip."""
    lines = []
    for line in drawing.iterfind(".//{*}g[@clip-path]/{*}g/{*}polyline"):
        group = line.getparent()
        clip_id = group.getparent().get("clip-path").removeprefix("url(#").removesuffix(")")
        left, top, _, _, right, bottom, *_ = numbers_in(drawing.find(f".//*[@id='{clip_id}']/*").get("d"))
        x1, y1, x2, y2, *_ = numbers_in(line.get("points"))
        middle = QTransform(*numbers_in(group.get("transform"))).map(QLineF(x1, y1, x2, y2).center())
        is_within = left - 1 <= middle.x() <= right + 1 and top - 1 <= middle.y() <= bottom + 1
        if group.get("stroke") != "none" and not is_within:
            lines.append(line)
    return lines


def smallest_scale(drawing):
    """Returns the smallest factor by which a rectangle is scaled across."""
    groups = drawing.iterfind(".//{*}g[@transform]/{*}rect/..")
    return min(abs(numbers_in(group.get("transform"))[0]) for group in groups)


def test_an_svg_looks_the_same_in_other_readers_than_qts(qtbot, open_window, counted_project):
    window = open_window(f"{counted_project}::torch")
    for key in ("overview", "timeline", *(f"{kind.key}-plot" for kind in PLOTS if kind.key != "ranks")):
        drawing = drawn_as_svg(show(qtbot, window, key))
        assert stretched_strokes(drawing) == [], key
        assert clipped_away(drawing) == [], key
        assert smallest_scale(drawing) > 1e-6, key
        assert drawing.findall(".//{*}image") == [], key
        assert drawing.findall(".//{*}path[@d='']") == [], key
        fonts = {text.get("font-family") for text in drawing.iterfind(".//{*}text")}
        assert all(font.endswith(", sans-serif") for font in fonts), key


def test_kernels_that_take_minutes_are_drawn_in_other_readers_too(qtbot, open_window):
    arguments = {"device": 0, "stream": 7}
    kernels = [
        {"ph": "X", "cat": "kernel", "name": "solve", "pid": 0, "tid": 7, "args": arguments}
        | {"ts": call * 200e6, "dur": (100 + call) * 1e6}
        for call in range(40)
    ]
    Path("long.json").write_text(json.dumps({"traceEvents": kernels}))
    window = open_window("long.json")
    for key in ("summary-plot", "histogram-plot", "durations-plot", "height-plot", "width-plot", "timeline"):
        assert smallest_scale(drawn_as_svg(show(qtbot, window, key))) > 1e-6, key
