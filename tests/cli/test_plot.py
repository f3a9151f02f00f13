from pathlib import Path

import pytest
from lxml import etree
from PySide6.QtGui import QImage
from support import cudaprof as run
from support import cudaprof_json


@pytest.fixture(autouse=True)
def _no_display(monkeypatch):
    for name in ("QT_QPA_PLATFORM", "DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)


def svg_texts(*arguments):
    done = run("plot", *arguments, "-o", "out.svg")
    assert (done.returncode, done.stderr) == (0, "")
    drawing = etree.parse("out.svg")
    assert not drawing.findall(".//{*}image")
    return [element.text.strip() for element in drawing.iterfind(".//{*}text")]


@pytest.mark.parametrize(
    "view", ["summary", "height", "width", "timeline", "overview", "column", "histogram", "durations"]
)
def test_every_view_is_drawn_as_vectors_with_a_title_and_its_names_as_text(mixed_sqlite, view):
    texts = svg_texts(mixed_sqlite, "--view", view)
    assert texts[0].endswith(" – mixed")
    assert any("scale<float>" in text for text in texts[1:])


def test_a_png_has_twice_the_size_asked_for_and_may_be_dark(mixed_sqlite):
    assert run("plot", mixed_sqlite, "--size", "600x300", "--dark", "-o", "out.PNG").returncode == 0
    image = QImage("out.PNG")
    assert (image.width(), image.height(), image.pixelColor(0, 0).lightness() < 50) == (1200, 600, True)


def test_options_names_and_the_filter_apply(mixed_sqlite):
    texts = svg_texts(mixed_sqlite, "--set", "value=absolute", "--set", "idle", "--names", "base", "--name", "scale")
    assert texts[0] == "Total GPU time – mixed, only name scale"
    assert {"scale (15)", "64.2 µs", "GPU idle"} <= set(texts)
    assert "node (24)" not in texts


def test_tables_take_the_same_filter(mixed_sqlite):
    found = cudaprof_json("summary", mixed_sqlite, "--name", "scale", "--device", "0", "--span", "0..")
    assert (sum(row["calls"] for row in found["kernels"]), found["memcopies"]) == (15, [])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--view", "pie"], "There are: overview, timeline, flame, kernel, summary"),
        (["--set", "split=stream"], "It has: value, idle, legend"),
        (["--set", "value=most"], "It can be: percent, absolute, average"),
        (["--view", "column", "--set", "column=limiter"], 'no column "limiter" to plot. There are: calls'),
        (["--view", "histogram", "--set", "kernel=absent"], 'no kernel "absent"'),
        (["--size", "9x9"], "is no size"),
        (["--span", "soon"], "is no time span"),
        (["--stream", "999"], "Nothing has stream 999"),
        (["-o", "out.jpg"], "must end in .png or .svg"),
        (["-o", "absent/out.png"], "absent/out.png: No such file"),
    ],
)
def test_a_mistake_exits_2_and_leaves_an_earlier_picture(mixed_sqlite, arguments, words):
    Path("out.png").write_text("earlier")
    done = run("plot", mixed_sqlite, "-o", "out.png", *arguments)
    assert (done.returncode, Path("out.png").read_text()) == (2, "earlier")
    assert words in done.stderr
