import numpy as np
import pytest
import scenes
from scenes import BACKGROUND, COPY, DISPATCH, OVERLAY, TILES, needs_renderdoc
from support import cudaprof, cudaprof_json

from cudaprof.debugger.running import Move
from cudaprof.errors import CudaprofError
from cudaprof.frames.formats import Format
from cudaprof.frames.nodes import changed, flat
from cudaprof.frames.stepping import LISTING, Invocation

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
        assert np.array_equal(replay.picture(TILES[1]).raw, picture.raw)
        assert np.array_equal(replay.picture(COPY).raw, replay.picture(OVERLAY).raw)
        with pytest.raises(CudaprofError, match="Nothing has been drawn"):
            replay.picture(DISPATCH)


def test_opengl_is_the_right_way_up_and_its_shaders_say_that_they_cannot_be_debugged(frames, replay_of):
    with replay_of(f"{frames}::corner") as replay:
        colour, depth, texture = (replay.picture(7, target) for target in ("", "Depth", "Texture paint"))
        assert [replay.pixel(colour, 2, y) for y in (2, 29)] == [[1, 0, 0], [0, 0, 1]]
        assert [replay.pixel(depth, 2, y)[0] for y in (2, 29)] == pytest.approx([0.5, 1])
        assert (depth.shown[[2, 29], 2, 0].tolist(), replay.coverage(colour)[[2, 29], 2].tolist()) == (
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
        assert [each.at(2) for each in replay.vertices(7, 3).attributes] == [[0, 1], [0, 1, 0, 1]]
        with pytest.raises(CudaprofError, match="cannot step through shaders of OpenGL ES"):
            replay.debug(Invocation(7, True, 2, 2))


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
            run = replay.debug(Invocation(event, True, x, y))
            rendered = replay.pixel(replay.picture(event), x, y)
            assert values(replay.values(run, run.last))["Outputs / colour"] == pytest.approx(rendered, abs=0.51 / 255)
        assert values(replay.values(run, 0))["Outputs / colour"] == "not set"
        assert (run.is_discarded, replay.debug(Invocation(BACKGROUND, True, 1279, 719)).is_discarded) == (False, True)
        with pytest.raises(CudaprofError, match="does not cover"):
            replay.debug(Invocation(TILES[0], True, 900, 500))


def test_a_debugged_vertex_equals_the_transformed_one(frames, replay_of):
    with replay_of(frames) as replay:
        for event, count, indices in ((TILES[1], 6, [0, 1, 2, 2, 1, 3]), (OVERLAY, 3, [1, 2, 3])):
            vertices = replay.vertices(event, count)
            corner, position, uv = (each.at(count - 1) for each in vertices.attributes)
            assert (vertices.indices.tolist(), corner, uv) == (indices, [1, 1], [1, 1])
            run = replay.debug(Invocation(event, False, count - 1))
            assert values(replay.values(run, run.last))["Outputs / gl_Position"] == pytest.approx(position)
        assert position == [0.5, 0.5, 0.25, 1]


def test_steps_follow_the_source(frames, replay_of):
    with replay_of(frames) as replay:
        run = replay.debug(Invocation(TILES[1], True, 70, 20))

    def lines(*moves, stops=()):
        at, stops = 0, {(run.steps[0].line[0], line) for line in stops}
        return [run.steps[at := run.after(at, move, stops)].line[1] if at < run.last else None for move in moves]

    assert lines(*[Move.OVER] * 11) == [13, 14, 15, 16, 14, 15, 16, 14, 18, 19, 19]
    assert lines(*[Move.INTO] * 7) == [13, 14, 15, 7, 8, 15, 16]
    assert lines(*[Move.CONTINUE] * 4, stops=[15]) == [15, 15, 19, None]
    assert lines(Move.CONTINUE, Move.OUT, Move.OVER, Move.OVER, Move.OVER, Move.OVER, stops=[7]) == [
        7,
        15,
        16,
        14,
        15,
        7,
    ]


def test_without_debug_information_it_steps_through_the_listing(build_once, replay_of):
    assert cudaprof("frame", "capture", "--", *scenes.scene(build_once, debug_info=False)).returncode == 0
    with replay_of("cudaprof.cpj") as replay:
        run = replay.debug(Invocation(TILES[1], True, 70, 20))
    assert (list(run.texts), run.steps[run.after(0, Move.OVER)].line[1] > run.steps[0].line[1]) == ([LISTING], True)


def test_the_commands(frames):
    found = cudaprof_json("frame", "debug", frames, TILES[1], "--pixel", "70,20", "--line", 18)
    assert {"path": ["Locals", "total"], "value": [200], "type": "int"} in found["variables"]
    shown = cudaprof_json("frame", "image", frames, TILES[1], "--target", "depth", "--pixel", "70,20", "-o", "a.png")
    assert (shown["value"], frames.with_name("a.png").read_bytes()[1:4]) == ([0.5], b"PNG")
    assert cudaprof_json("frame", "vertices", frames, OVERLAY)["vertices"][0]["inputs"] == {"corner": [1, 0]}
    assert "*     Blend " in cudaprof("frame", "state", frames, OVERLAY).stdout
    assert "no draw, dispatch or copy 3" in cudaprof("frame", "state", frames, 3).stderr


@pytest.mark.parametrize(
    ("packing", "kind", "count", "width", "stored", "expected"),
    [
        ("Regular", "SNorm", 2, 1, "807f", [-1, 1]),
        ("Regular", "Float", 1, 2, "0038", [0.5]),
        ("R10G10B10A2", "UNorm", 4, 1, "ff0300c0", [1, 0, 0, 1]),
        ("R10G10B10A2", "SNorm", 4, 1, "01020040", [-1, 0, 0, 1]),
        ("R11G11B10", "Float", 3, 1, "c0031c80", [1, 0.5, 2]),
        ("D24S8", "Depth", 2, 1, "ffffff07", [1, 7]),
        ("D32S8", "Depth", 2, 1, "0000003f07000000", [0.5, 7]),
    ],
)
def test_formats(packing, kind, count, width, stored, expected):
    raw = np.frombuffer(bytes.fromhex(stored), np.uint8)
    assert Format("", packing, kind, count, width, False).decode(raw).tolist() == expected
