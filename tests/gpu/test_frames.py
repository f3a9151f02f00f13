"""Frames on a real GPU."""

import pytest
import scenes
from support import cudaprof, cudaprof_json

from cudaprof.frames.nodes import flat
from cudaprof.frames.replay import Replay
from cudaprof.frames.stepping import Pixel, Vertex
from cudaprof.sessions.opening import open_source
from cudaprof.system.progress import Progress

pytestmark = [pytest.mark.gpu, pytest.mark.alone, scenes.needs_renderdoc]
DEAR = "scene / tiles / vkCmdDrawIndexed #77"


def test_a_draw_made_ten_times_dearer_ranks_first_and_is_named(build_once):
    for name, dear in (("base", 0), ("again", 0), ("dear", 77)):
        done = cudaprof("frame", "capture", "-s", name, "--", *scenes.scene(build_once), 198, 2000, dear)
        assert done.returncode == 0, done.stderr
    found = cudaprof_json("frame", "draws", "cudaprof.cpj")
    first, second = sorted(found["draws"], key=lambda draw: -draw["gpu_ns"])[:2]
    print(first, second)
    assert (found["times_meaningful"], first["name"], first["gpu_ns"] > 5 * second["gpu_ns"]) == (True, DEAR, True)
    for new, changed in (("again", []), ("dear", [(DEAR, "slower")])):
        compared = cudaprof_json("compare", "cudaprof.cpj::base", f"cudaprof.cpj::{new}")
        print(compared["headline"], compared["kernels"][0])
        rows = [(row["name"], row["verdict"]) for row in compared["kernels"]]
        assert [row for row in rows if row[1] in ("faster", "slower")] == changed
    assert (compared["verdict"], rows[0][0]) == ("slower", DEAR)


def test_a_debugged_pixel_and_vertex_equal_the_gpu_s(build_once):
    assert cudaprof("frame", "capture", "--", *scenes.scene(build_once)).returncode == 0
    opened, event = open_source("cudaprof.cpj", 1, Progress()), scenes.TILES[1]
    with Replay(lambda: opened.file.capture(opened.session.id), "It", Progress()) as replay:
        picture = replay.picture(event)
        assert replay.pixel(replay.picture(event, "Depth"), 70, 20) == [0.5]
        assert replay.coverage(picture).sum() == 64 * 72
        for invocation, output, expected in (
            (Pixel(event, 70, 20), "colour", replay.pixel(picture, 70, 20)),
            (Vertex(event, 5), "gl_Position", replay.vertices(event, 6).attributes[1].at(5)),
        ):
            run = replay.debug(invocation)
            found = dict(flat(replay.values(run, run.last)))["Outputs", output].value
            assert found == pytest.approx(expected, abs=1 / 255)
