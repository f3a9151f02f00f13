from declared_views import PLOTS
from plotting import drawn_as_svg
from support import show


def stretched_strokes(drawing):
    """Returns the shapes whose outline is only right in a reader that knows strokes that do not scale."""
    shapes = []
    for shape in drawing.iterfind(".//{*}g/*[@vector-effect='non-scaling-stroke']"):
        group = shape.getparent()
        if group.get("stroke") != "none" and not group.get("transform").startswith("matrix(1,0,0,1,"):
            shapes.append(shape)
    return shapes


def test_an_svg_asks_nothing_of_its_reader_that_many_lack(qtbot, open_window, counted_project):
    window = open_window(f"{counted_project}::torch")
    for key in ("overview", "timeline", *(f"{kind.key}-plot" for kind in PLOTS if kind.key != "ranks")):
        drawing = drawn_as_svg(show(qtbot, window, key))
        assert stretched_strokes(drawing) == [], key
        assert drawing.findall(".//{*}image") == [], key
        assert drawing.findall(".//{*}path[@d='']") == [], key
        fonts = {text.get("font-family") for text in drawing.iterfind(".//{*}text")}
        assert all(font.endswith(", sans-serif") for font in fonts), key
