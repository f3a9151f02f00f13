from scenes import OVERLAY, TILES, needs_renderdoc
from support import cudaprof, cudaprof_json

pytestmark = needs_renderdoc


def test_the_commands(frames):
    found = cudaprof_json("frame", "debug", frames, TILES[1], "--pixel", "70,20", "--line", 18)
    assert {"path": ["Locals", "total"], "value": [200], "type": "int"} in found["variables"]
    shown = cudaprof_json("frame", "image", frames, TILES[1], "--target", "depth", "--pixel", "70,20", "-o", "a.png")
    assert (shown["value"], frames.with_name("a.png").read_bytes()[1:4]) == ([0.5], b"PNG")
    assert cudaprof_json("frame", "vertices", frames, OVERLAY)["vertices"][0]["inputs"] == {"corner": [1, 0]}
    assert "*     Blend " in cudaprof("frame", "state", frames, OVERLAY).stdout
    assert "no draw, dispatch or copy 3" in cudaprof("frame", "state", frames, 3).stderr
