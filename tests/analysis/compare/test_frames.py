"""On captures of scene.cpp from an H100: `base`, `again`, and `dear`, whose 77th tile does ten times the work."""

import subprocess

import pytest
from scenes import needs_renderdoc
from support import FIXTURES, cudaprof, require

import cudaprof as api
from cudaprof.analysis.compare.draw_overlap import doubted_draws, doubted_groups

TILE = "scene / tiles / vkCmdDrawIndexed #{}".format


@pytest.fixture(autouse=True)
def _project():
    require("tar", "xz")
    subprocess.run(["tar", "-xf", FIXTURES / "frames.tar.xz"], check=True)


@pytest.mark.parametrize(
    ("base", "new", "verdict"), [("base", "again", "same"), ("base", "dear", "slower"), ("dear", "base", "faster")]
)
def test_only_the_dear_draw_changed(base, new, verdict):
    compared = api.compare(f"h100.cpj::{base}", f"h100.cpj::{new}")
    rows = {row["name"]: row for row in compared.table().to_pylist()}
    changed = {name: row["verdict"] for name, row in rows.items() if row["verdict"] in ("faster", "slower")}
    assert (compared.verdict, changed) == (verdict, {} if verdict == "same" else {TILE(77): verdict})
    assert rows[TILE(78)]["why"] == "the GPU may overlap it with vkCmdDrawIndexed #77" * (verdict != "same")
    assert set(compared.table("families")["family"].to_pylist()) == {"draws", "dispatches", "copies"}


def test_overlap_reaches_into_the_next_marker_and_no_further_than_its_cause():
    def row(name, change_ns):
        verdict = "slower" if change_ns > 0 else "faster"
        return dict(name=name, change_ns=change_ns, verdict=verdict, base_calls=1, new_calls=1, family="draws")  # noqa: C408

    rows = [row("dear", 900), row("hidden", -100), row("gain", -5000)]
    draws = {"dear": ["a"], "hidden": ["b"], "gain": ["c"]}
    markers = [each | {"name": draws[each["name"]][0]} for each in rows]
    for judged in (doubted_draws(rows, draws), doubted_groups(markers, rows, draws)):
        assert [each["verdict"] for each in judged] == ["slower", "inconclusive", "faster"]


def test_a_trend_has_each_frame_s_total():
    assert [round(ns / 1e5) for ns in api.trend("h100.cpj")["time_ns"].to_pylist()] == [164, 164, 172]


@needs_renderdoc
def test_a_capture_from_other_hardware_keeps_its_table(no_display, monkeypatch):
    monkeypatch.setenv("VK_LOADER_DRIVERS_SELECT", "lvp*")
    assert '"dear" was made on other hardware' in cudaprof("frame", "state", "h100.cpj", 16, "--trust").stderr
    assert "\n    vkCmdDrawIndexed #77 " in cudaprof("frame", "draws", "h100.cpj").stdout
