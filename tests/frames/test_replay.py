import numpy as np
import pytest
from scenes import BACKGROUND, COPY, DISPATCH, OVERLAY, TILES, needs_renderdoc
from support import PROGRAMS, cudaprof

from cudaprof.errors import CudaprofError
from cudaprof.frames.nodes import changed, flat
from cudaprof.frames.stepping import Pixel, Vertex

pytestmark = needs_renderdoc


def values(nodes):
    return {" / ".join(path): node.value for path, node in flat(nodes)}


def test_targets_are_as_each_event_leaves_them(frames, replay_of):
    with replay_of(frames) as replay:
        depths = [
            replay.pixel(replay.picture(event, "Depth"), 70, 20) for event in (TILES[0], TILES[1], BACKGROUND, COPY)
        ]
        assert depths[:3] == [[0.75], [0.5], [0.75]]
        covered = replay.coverage(picture := replay.picture(TILES[1]))
        assert (covered.sum(), covered[:72, 64:128].all()) == (64 * 72, True)
        assert np.array_equal(replay.picture(TILES[1]).pixels.raw, picture.pixels.raw)
        assert np.array_equal(replay.picture(COPY).pixels.raw, replay.picture(OVERLAY).pixels.raw)
        with pytest.raises(CudaprofError, match="Nothing has been drawn"):
            replay.picture(DISPATCH)


def test_opengl_is_the_right_way_up_and_its_shaders_say_that_they_cannot_be_debugged(frames, replay_of):
    with replay_of(f"{frames}::corner") as replay:
        colour, depth, texture = (replay.picture(7, target) for target in ("", "Depth", "Texture paint"))
        assert [replay.pixel(colour, 2, y) for y in (2, 29)] == [[1, 0, 0], [0, 0, 1]]
        assert [replay.pixel(depth, 2, y)[0] for y in (2, 29)] == pytest.approx([0.5, 1])
        assert (depth.pixels.shown[[2, 29], 2, 0].tolist(), replay.coverage(colour)[[2, 29], 2].tolist()) == (
            [0, 255],
            [True, False],
        )
        assert replay.pixel(texture, 0, 0) == [1, 0, 0, 1]
        state = values(replay.state(7))
        assert [state[f"Fragment shader / {key}"] for key in ("Constants / gain", "Texture paint / Wrap")] == [
            (1,),
            "wrap, wrap",
        ]
        assert state["Fragment shader / Buffer Store / As floats"] == (1,)
        without_buffer = [state[f"Vertex input / Attribute {name}"] for name in ("steps", "count", "share")]
        assert without_buffer == [(-7, 2), (5,), (0.5,)]
        assert [each.at(2) for each in replay.vertices(7, 3).attributes] == [[0, 1], [0, 1, 0, 1]]
        with pytest.raises(CudaprofError, match="cannot step through shaders of OpenGL ES"):
            replay.debug(Pixel(7, 2, 2))


def test_the_state_and_what_changed(frames, replay_of):
    with replay_of(frames) as replay:
        first, last, overlay = (replay.state(event) for event in (*TILES[1:], OVERLAY))
        dispatch = {path[-1]: node.value for path, node in flat(replay.state(DISPATCH))}
    assert [dispatch[key] for key in ("Groups", "Bytes", "First words")] == [
        (4, 1, 1),
        (128,),
        tuple(n * n for n in range(16)),
    ]
    assert {path[-1] for path in changed(first, last)} == {"place", "tint"}
    assert {path[0] for path in changed(last, overlay)} == {stage.name for stage in overlay} - {"Rasteriser"}
    expected = {
        "Vertex input": "triangle list",
        "Vertex input / Attribute corner": "quad",
        "Fragment shader": "shade",
        "Fragment shader / Constants tile / tint": (1, 1, 1, 0.5),
        "Rasteriser / Viewport": (0, 0, 1280, 720),
        "Depth and stencil / Depth test": "off",
        "Blending / Colour 0 / Blend": "add(src alpha, inv src alpha)",
    }
    assert {key: values(overlay)[key] for key in expected} == expected


def test_a_debugged_pixel_equals_the_rendered_one(frames, replay_of):
    with replay_of(frames) as replay:
        for event, x, y in ((BACKGROUND, 900, 500), (TILES[1], 70, 20), (TILES[2], 190, 71)):
            run = replay.debug(Pixel(event, x, y))
            rendered = replay.pixel(replay.picture(event), x, y)
            assert values(replay.values(run, run.last))["Outputs / colour"] == pytest.approx(rendered, abs=0.51 / 255)
        assert values(replay.values(run, 0))["Outputs / colour"] == "not set"
        assert (run.is_discarded, replay.debug(Pixel(BACKGROUND, 1279, 719)).is_discarded) == (False, True)
        with pytest.raises(CudaprofError, match="does not cover"):
            replay.debug(Pixel(TILES[0], 900, 500))


def test_a_debugged_vertex_equals_the_transformed_one(frames, replay_of):
    with replay_of(frames) as replay:
        for event, count, indices in ((TILES[1], 6, [0, 1, 2, 2, 1, 3]), (OVERLAY, 3, [1, 2, 3])):
            vertices = replay.vertices(event, count)
            corner, position, uv = (each.at(count - 1) for each in vertices.attributes)
            assert (vertices.indices.tolist(), corner, uv) == (indices, [1, 1], [1, 1])
            run = replay.debug(Vertex(event, count - 1))
            assert values(replay.values(run, run.last))["Outputs / gl_Position"] == pytest.approx(position)
        assert position == [0.5, 0.5, 0.25, 1]


def test_outputs_of_64_bits_are_read_whole_and_shift_no_later_ones(scene, build_once, replay_of):
    program, _, *other_shaders = scene
    shader = build_once("wide.spv", "glslangValidator", "--quiet", "-V", PROGRAMS / "wide.vert")
    done = cudaprof("frame", "capture", "-p", "wide.cpj", "--", program, shader, *other_shaders)
    assert done.returncode == 0, done.stderr
    with replay_of("wide.cpj") as replay:
        found = {attribute.name: attribute.at(1) for attribute in replay.vertices(OVERLAY, 3).attributes}
    expected = {"negative": [-5_000_000_000], "large": [6_000_000_000, 7], "tenth": [0.1], "last": [-8]}
    assert {name: found[name] for name in expected} == expected
