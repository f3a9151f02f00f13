"""Times of draws on a real GPU."""

import pytest
import scenes
from support import cudaprof, cudaprof_json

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
