from scenes import needs_renderdoc
from support import cudaprof_json, query

import cudaprof as api

pytestmark = needs_renderdoc


def test_the_known_draws_stand_under_their_markers(frames):
    found = cudaprof_json("frame", "draws", frames)
    assert [(d["event"], d["name"], d["vertices"], d["samples_passed"], d["state"]) for d in found["draws"]] == [
        (17, "scene / background / vkCmdDrawIndexed #1", 6, 1280 * 720 - 1, 2),
        *[(19 + 2 * n, f"scene / tiles / vkCmdDrawIndexed #{n}", 6, 64 * 72, 2) for n in (1, 2, 3)],
        (30, "scene / overlay / vkCmdDraw #1", 3, 320 * 180 // 2, 3),
    ]
    assert [(each["path"], each["compute_invocations"]) for each in found["dispatches"]] == [
        (["simulate", "vkCmdDispatch #1"], 32)
    ]
    assert [each["name"] for each in found["copies"]] == ["readback / vkCmdCopyImageToBuffer #1"]
    markers = {each["name"]: each["gpu_ns"] for each in found["markers"]}
    assert markers["scene / tiles"] == sum(each["gpu_ns"] for each in found["draws"][1:4])
    assert (found["times_meaningful"], found["replays"], "not meaningful" in found["warnings"][0]) == (False, 5, True)
    profile = api.open(frames)
    assert {row["name"]: row["kernel_ns"] for row in profile.table("ranges").to_pylist()}["tiles"] == markers[
        "scene / tiles"
    ]
    states = sorted(profile.table("states").to_pylist(), key=lambda row: row["state"])
    assert [row["draws"] for row in states] == [1, 4, 1]
    assert states[1]["name"] == "place + shade; cull none; depth less; blend off; into canvas"
    assert (profile.output, profile.steps(), len(profile.findings())) == ("drawing\n", None, 0)


def test_calls_transfers_and_compiles_are_on_the_timeline(frames):
    lanes = (
        "SELECT api, list(DISTINCT name ORDER BY name) FROM activities JOIN names USING (name_id) GROUP BY 1 ORDER BY 1"
    )
    assert query(api.open(f"{frames}::corner"), lanes) == [
        ("OpenGL ES shader compiles", ["glCompileShader", "glLinkProgram"]),
        ("OpenGL ES transfers", ["glBufferData", "glBufferSubData", "glTexSubImage2D"]),
    ]
    assert "<b>corner\ufffd" in api.open(f"{frames}::corner").table("draws")["name"].to_pylist()
    profile = api.open(frames)
    assert query(profile, lanes)[1] == ("Vulkan transfers", ["Write to mapped memory", "vkCmdCopyImageToBuffer"])
    assert {row["name"]: row["calls"] for row in profile.table("api").to_pylist()}["vkCmdDrawIndexed"] == 4
