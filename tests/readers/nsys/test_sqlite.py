import json
import sqlite3
from contextlib import closing

import pyarrow.parquet as pq
import pytest
from support import CORPUS, calls_by_name, cudaprof_json, needs_corpus, problem_codes, unpacked
from support import cudaprof as run
from traces import items_of

import cudaprof
from cudaprof.analysis.timeline.timeline import load_timeline
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Span

EXPECTED = json.loads((CORPUS / "expected.json").read_text()) if CORPUS.is_dir() else {}
EXPORTS = [name for name in EXPECTED if name.endswith(".sqlite")]


def edit(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


@needs_corpus
@pytest.mark.parametrize("name", EXPORTS)
def test_real_exports_leak_no_environment(name, tmp_path):
    profile = cudaprof.open(CORPUS / name)
    assert ("graphs_not_expanded" in problem_codes(profile)) == bool(EXPECTED[name]["graph_launches"])
    stored = [str(pq.read_table(path).to_pylist()) for path in tmp_path.rglob("[ndp]*/*.parquet")]
    stored += [path.read_text() for path in tmp_path.rglob("*.cpj")]
    assert len(stored) > 1
    assert "must-not-be-copied" not in "".join(stored)


@needs_corpus
@pytest.mark.parametrize("name", EXPORTS)
def test_base_names_are_nsight_systems_short_names(name):
    with closing(sqlite3.connect(f"file:{CORPUS / name}?immutable=1", uri=True)) as database:
        short = "SELECT value, count(*) FROM CUPTI_ACTIVITY_KIND_KERNEL JOIN StringIds ON id = shortName GROUP BY 1"
        theirs = dict(database.execute(short)) if EXPECTED[name]["kernel_count"] else {}
    rows = cudaprof.open(CORPUS / name).table(names="base").to_pylist()
    assert {row["name"]: row["calls"] for row in rows if row["kind"] == "kernel"} == theirs


def test_the_input_is_left_alone_and_read_again_when_it_changes(mixed_sqlite, tmp_path):
    before = mixed_sqlite.read_bytes()
    assert calls_by_name(cudaprof.open(mixed_sqlite))["node"] == 24
    assert (mixed_sqlite.read_bytes(), list(tmp_path.glob("mixed*"))) == (before, [mixed_sqlite])
    edit(mixed_sqlite, "DELETE FROM CUPTI_ACTIVITY_KIND_KERNEL WHERE gridX = 1")
    assert "node" not in calls_by_name(cudaprof.open(mixed_sqlite))


def test_what_an_export_lacks_is_absent_and_not_zero(mixed_sqlite):
    edit(mixed_sqlite, "DROP TABLE CUPTI_ACTIVITY_KIND_RUNTIME; DROP TABLE TARGET_INFO_GPU")
    profile = cudaprof.open(mixed_sqlite)
    assert set(profile.table()["cpu_ns"].to_pylist()) == {None}
    assert set(profile.table("kernels")["occupancy_percent"].to_pylist()) == {None}
    assert (profile.devices, calls_by_name(profile)["node"]) == ([None], 24)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda data: b"", "is empty"),
        (lambda data: data[: len(data) // 2], "damaged or cut short"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (lambda data: b"\x89PNG" + data, "format that cudaprof does not know"),
        (lambda data: data.replace(b"StringIds", b"OtherData"), "not one from Nsight Systems"),
    ],
)
def test_a_bad_file_is_named_with_its_cause_and_leaves_nothing_behind(mixed_sqlite, tmp_path, spoil, words):
    mixed_sqlite.write_bytes(spoil(mixed_sqlite.read_bytes()))
    done = run("import", "mixed.sqlite", "-p", "p")
    assert (done.returncode, done.stdout, list(tmp_path.glob("p.*"))) == (2, "", [])
    assert "mixed.sqlite" in done.stderr
    assert words in done.stderr


def test_a_null_or_negative_value_spoils_none_of_its_neighbours(mixed_sqlite):
    before = cudaprof.open(mixed_sqlite).sql("SELECT name, grid_x, block_x, context FROM kernels ORDER BY start_ns")
    edit(
        mixed_sqlite,
        "UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET mangledName = NULL, registersPerThread = -1 WHERE rowid = 2",
    )
    after = cudaprof.open(mixed_sqlite).sql("SELECT name, grid_x, block_x, context FROM kernels ORDER BY start_ns")
    assert after.drop_columns("name") == before.drop_columns("name")
    assert len(set(after["name"].to_pylist()) - set(before["name"].to_pylist())) == 1


def test_a_table_that_several_threads_read_keeps_its_order(mixed_sqlite, monkeypatch):
    whole = cudaprof.open(mixed_sqlite).table("calls")
    monkeypatch.setattr("cudaprof.readers.input.sqlite_file.BATCH_ROWS", 5)
    mixed_sqlite.touch()
    assert cudaprof.open(mixed_sqlite).table("calls") == whole


def lanes_of(profile):
    timeline = load_timeline(profile._opened.trace, NameStyle.FULL, Progress())
    return {(group.title, lane.title): lane for group in timeline.groups for lane in group.lanes}, timeline


def test_whole_graph_launches_are_gpu_work_but_no_kernels(tmp_path):
    profile = cudaprof.open(path := unpacked("system.sqlite", tmp_path))
    summary = cudaprof_json("summary", path)
    assert [(row["name"], row["calls"]) for row in summary["graphs"]] == [("Graph 1", 8)]
    assert sum(row["calls"] for row in summary["kernels"]) == sum(profile.table("kernels")["calls"].to_pylist()) == 19
    assert profile.sql("SELECT count(call_ns) FROM graphs")[0].to_pylist() == [8]
    assert summary["devices"][0]["kernel_ns"] > sum(row["total_ns"] for row in summary["kernels"])


def test_scheduling_and_os_calls_get_lanes(tmp_path):
    path = unpacked("system.sqlite", tmp_path)
    edit(path, """DELETE FROM SCHED_EVENTS;
        CREATE TEMP TABLE t AS SELECT min(globalTid) AS id FROM CUPTI_ACTIVITY_KIND_RUNTIME;
        INSERT INTO SCHED_EVENTS (start, cpu, isSchedIn, globalTid)
        SELECT column1, column2, column3, id + column4 FROM t, (VALUES
            (5, 1, 0, 0), (10, 1, 1, 0), (12, 2, 1, 1 << 24), (14, 2, 0, 1 << 24), (20, 1, 0, 0),
            (25, 2, 1, 0), (30, 3, 1, 0), (45, 3, 0, 0), (50, 1, 1, 0))""")  # fmt: skip
    profile = cudaprof.open(path)
    running = "SELECT start_ns, end_ns, unit FROM activities WHERE role = 'running' ORDER BY 1"
    assert [tuple(row.values()) for row in profile.sql(running).to_pylist()] == [(10, 20, 1), (30, 45, 3)]
    lanes, timeline = lanes_of(profile)
    on_core = lanes["Process 4394, mixed", "mixed 4394 on core"]
    assert [timeline.track_of[on_core].names.text(item.key) for item in items_of(on_core)] == ["Core 1", "Core 3"]
    assert {("CPU cores", "Core 1"), ("CPU cores", "Core 3"), ("Process 4394, mixed", "mixed 4394 OS")} <= lanes.keys()
    assert profile.sql("SELECT count(*) FROM activities WHERE api = 'OS'")[0].to_pylist() == [816]


@pytest.mark.parametrize(
    ("table", "kind", "title", "name"),
    [
        ("VULKAN_API", 53, "mixed 4394 Vulkan", "function"),
        ("VULKAN_WORKLOAD", 54, "Vulkan on GPU 0, process 4394", "label"),
        ("VULKAN_DEBUG_API", 66, "mixed 4394 Vulkan markers", "label"),
        ("DX12_API", 41, "mixed 4394 DirectX 12", "function"),
        ("DX12_WORKLOAD", 42, "DirectX 12 on GPU 0, process 4394", "label"),
        ("D3D11_PIX_DEBUG_API", 75, "mixed 4394 DirectX 11 markers", "label"),
        ("OPENCL_API", 98, "mixed 4394 OpenCL", "function"),
        ("KHR_DEBUG_EVENTS", 62, "mixed 4394 OpenGL markers", "label"),
        ("KHR_DEBUG_EVENTS", 63, "OpenGL markers on GPU 0, process 4394", "label"),
    ],
)
def test_graphics_tables_get_lanes(tmp_path, table, kind, title, name):
    edit(path := unpacked("system.sqlite", tmp_path), f"""
        INSERT INTO StringIds VALUES (90001, 'function'), (90002, 'label');
        CREATE TABLE {table} AS SELECT 7 AS start, 9 AS end, {kind} AS eventClass, min(globalTid) AS globalTid,
            90001 AS nameId, 90002 AS textId, 0 AS gpu FROM CUPTI_ACTIVITY_KIND_RUNTIME""")  # fmt: skip
    lanes, timeline = lanes_of(cudaprof.open(path))
    (lane,) = (lane for (_, own), lane in lanes.items() if own == title)
    (item,) = items_of(lane)
    assert (item.span, timeline.track_of[lane].names.text(item.key)) == (Span(7, 9), name)
