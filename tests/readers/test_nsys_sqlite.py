import json
import sqlite3
from contextlib import closing

import pyarrow.parquet as pq
import pytest
from support import CORPUS, calls_by_name, needs_corpus, problem_codes, query
from support import cudaprof as run

import cudaprof

EXPECTED = json.loads((CORPUS / "expected.json").read_text()) if CORPUS.is_dir() else {}
EXPORTS = [name for name in EXPECTED if name.endswith(".sqlite")]


def edit(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


@needs_corpus
@pytest.mark.parametrize("name", EXPORTS)
def test_real_exports_give_their_known_totals_and_leak_no_environment(name, tmp_path):
    expected, profile = EXPECTED[name], cudaprof.open(CORPUS / name)
    kernels = "SELECT count(*), coalesce(sum(gpu_ns), 0)::BIGINT FROM kernels"
    assert query(profile, kernels) == [(expected["kernel_count"], expected["kernel_total_ns"])]
    assert len(set(profile.table("kernels")["name"].to_pylist())) == expected["distinct_kernels"]
    copies = query(profile, "SELECT direction, count(*), sum(bytes) FROM memcopies GROUP BY 1")
    assert {direction: {"count": n, "bytes": size} for direction, n, size in copies} == expected["memcpy"]
    assert query(profile, "SELECT count(*) FROM memsets") == [(expected["memset_count"],)]
    assert sum(calls_by_name(profile, "api").values()) == expected["api_calls"]
    assert query(profile, "SELECT count(*) FROM ranges WHERE style != 'mark'") == [(expected["nvtx_ranges"],)]
    assert dict(query(profile, "SELECT device::TEXT, name FROM devices")).items() >= expected["devices"].items()
    assert ("graphs_not_expanded" in problem_codes(profile)) == bool(expected["graph_launches"])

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
