"""Tables that the product has never heard of work everywhere, from one declaration each."""

from dataclasses import replace
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from traces import HOPPER, event, launched, launches, process, trace_of

import cudaprof
from cudaprof.analysis.query.filtering import filtered
from cudaprof.analysis.query.sql import first_rows, table_columns, whole_table
from cudaprof.project.file import ProjectFile, new_session
from cudaprof.sessions.importing import Planned, add_sessions
from cudaprof.system.progress import Progress
from cudaprof.trace.checksums import DamagedData
from cudaprof.trace.cutting import cut
from cudaprof.trace.declaration import (
    DEVICE,
    FLOAT,
    INT64,
    LAUNCH,
    NAME,
    STREAM,
    THREAD,
    Field,
    Rows,
    SqlView,
    StoredTable,
    by_name,
)
from cudaprof.trace.filter import Filter, Span
from cudaprof.trace.manifest import Manifest
from cudaprof.trace.schema import KERNELS, STORED_TABLES
from cudaprof.trace.selection import Selection
from cudaprof.trace.trace import Trace
from cudaprof.trace.writer import Device, Process, ProcessWriter, UnknownColumn

TAG = Field("tag", INT64, "Tells the rows apart.")
MADE_UP = (
    StoredTable("waits", "wait of a stream", Rows.INTERVALS, (TAG, NAME, DEVICE, STREAM, *LAUNCH)),
    StoredTable("faults", "page fault", Rows.POINTS, (TAG, NAME, THREAD)),
    StoredTable("power", "reading of a sensor", Rows.SAMPLES, (TAG, DEVICE, Field("watts", FLOAT, "The power drawn."))),
)
SECOND_GPU = Device(1, 1, "second")
FOLDER = Path("trace")


@pytest.fixture(autouse=True)
def _declared(monkeypatch):
    for table in MADE_UP:
        monkeypatch.setitem(STORED_TABLES, table.name, table)


def write_process(folder, pid=1, origin_ns=0, devices=(HOPPER, SECOND_GPU)):
    """Calls at 10, 20 and 30 launch the waits. The one at 20 also launches a kernel, and lies in the range `step`."""
    with ProcessWriter(folder, Process("host", pid, 0, origin_ns), devices) as writer:
        call = {"name_id": writer.api_name("cudaWait"), "thread": 1}
        writer.add_rows(
            "api_calls", [call | {"start_ns": at, "end_ns": at + 2, "correlation": at} for at in (10, 20, 30)]
        )
        step = {"name_id": writer.range_name("step"), "thread": 1, "style": "push/pop"}
        writer.add_rows("ranges", [step | {"start_ns": 15, "end_ns": 25}])
        waits = {
            "tag": [1, 2, 3],
            "name_id": [writer.name("wait", text) for text in ("event wait", "stream wait", "event wait")],
            "start_ns": [100, 200, 300],
            "end_ns": [150, 250, 350],
            "device": [0, 0, 1],
            "stream": [7, 8, 7],
            "correlation": [10, 20, 30],
        }
        writer.add("waits", waits)
        kernel = {"name_id": writer.kernel_name("add"), "device": 0, "stream": 9, "correlation": 20}
        writer.add_rows("kernels", [kernel | {"start_ns": 400, "end_ns": 410}])
        names = [writer.name("fault", text) for text in ("read", "write", "read")]
        writer.add("faults", {"tag": [1, 2, 3], "time_ns": [5, 22, 210], "name_id": names, "thread": [1, 1, 1]})
        readings = {"time_ns": [0, 12, 220, 500, 1], "device": [0, 0, 0, 0, 1], "watts": [60, 70, 300, 80, 55.5]}
        writer.add("power", readings | {"tag": [1, 2, 3, 4, 5]})
        return writer.finish()[0]


def rows_of(trace, sql):
    result, _ = first_rows(trace, sql, None, Progress())
    return [tuple(row.values()) for row in result.to_pylist()]


def tags(trace):
    """The tags of the rows of each made-up table, as a text of digits."""
    columns = [rows_of(trace, f"SELECT tag FROM {table.name} ORDER BY tag") for table in MADE_UP]
    return tuple("".join(str(tag) for (tag,) in column) for column in columns)


@pytest.fixture
def project():
    planned = Planned(
        new_session("made up", imported_from="nowhere"),
        lambda folder, _: Manifest((write_process(folder),), tool="nsys"),
    )
    add_sessions(ProjectFile.named("p"), [planned], None, Progress())
    return "p.cpj"


def test_they_are_stored_in_a_project_and_can_be_queried_after_reopening(project):
    cudaprof.pack(project, "p.cpz")
    for source in (project, "p.cpz"):
        profile = cudaprof.open(source)
        wait = profile.sql("SELECT name, duration_ns, launch_start_ns, launch_thread, pid FROM waits WHERE tag = 2")
        assert list(wait.to_pylist()[0].values()) == ["stream wait", 50, 20, 1, 1]
        assert profile.sql("SELECT name, time_ns FROM faults WHERE tag = 2").to_pylist() == [
            {"name": "write", "time_ns": 22}
        ]
        assert profile.sql("SELECT watts, until_ns FROM power WHERE tag = 2").to_pylist() == [
            {"watts": 70, "until_ns": 220}
        ]


def test_they_are_exported_in_the_order_of_their_times(project):
    profile = cudaprof.open(project)
    profile.export("all", "all", format="parquet")
    assert pq.read_table("all/power.parquet")["tag"].to_pylist() == [1, 5, 2, 3, 4]
    assert len(pq.read_table("all/waits.parquet")) == 3
    profile.export("faults.csv", "faults")
    header, first, *_ = Path("faults.csv").read_text().replace('"', "").splitlines()
    assert (header, first) == ("name,time_ns,tag,thread,process,pid,rank", "read,5,1,1,0,1,")


@pytest.mark.parametrize(
    ("wanted", "kept"),
    [
        (Filter(), ("123", "123", "12345")),
        (Filter(span=Span(205, 300)), ("2", "3", "235")),
        (Filter(span=Span(220, 221)), ("2", "", "35")),
        (Filter(device=1), ("3", "123", "5")),
        (Filter(stream=8), ("2", "123", "12345")),
        (Filter(name="EVENT"), ("13", "", "12345")),
        (Filter(name='"write"'), ("", "2", "12345")),
        (Filter(nvtx_range="step"), ("2", "2", "12345")),
        (Filter(pid=2), ("", "", "")),
    ],
    ids=str,
)
def test_they_obey_the_filter(wanted, kept):
    assert tags(filtered(trace_of(write_process(FOLDER)), wanted, Progress())) == kept


def test_a_filter_keeps_the_calls_that_launched_their_rows():
    trace = filtered(trace_of(write_process(FOLDER)), Filter(device=1), Progress())
    assert rows_of(trace, "SELECT start_ns FROM api_calls") == [(30,)]


def test_only_gpu_work_is_charged_with_the_time_of_a_call():
    assert rows_of(trace_of(write_process(FOLDER)), "SELECT kind, call_ns FROM work") == [("kernel", 2)]


@pytest.mark.parametrize(
    ("selection", "kept"),
    [
        (Selection(nvtx_range="step"), ("2", "2", "25")),
        (Selection(delay_s=25e-9), ("3", "3", "2345")),
        (Selection(take_kernels=1), ("12", "1", "125")),
    ],
    ids=str,
)
def test_they_are_cut_to_the_selection(selection, kept):
    stored = write_process(FOLDER)
    cut(FOLDER, stored, selection, started_ns=0)
    assert tags(trace_of(stored)) == kept


def test_they_share_the_sessions_clock_and_its_numbers_of_devices():
    swapped = (replace(SECOND_GPU, ordinal=0, number=0), replace(HOPPER, ordinal=1, number=1))
    trace = trace_of(write_process(FOLDER), write_process(FOLDER, pid=2, origin_ns=1000, devices=swapped))
    where = "WHERE pid = 2 AND tag = 1"
    assert rows_of(trace, f"SELECT start_ns, launch_start_ns, device FROM waits {where}") == [(1100, 1010, 1)]
    assert rows_of(trace, f"SELECT time_ns FROM faults {where}") == [(1005,)]
    assert rows_of(trace, f"SELECT time_ns, until_ns, device FROM power {where}") == [(1000, 1012, 1)]


def test_they_are_empty_in_a_session_that_was_stored_without_them():
    trace = trace_of(kernels=[event("add", 0, 10)])
    assert tags(filtered(trace, Filter(span=Span(0, 5), name="add"), Progress())) == ("", "", "")


@pytest.mark.parametrize("field", [Field("start_ns", INT64, ""), Field("seen_ns", INT64, "", is_time=True), DEVICE])
def test_a_table_that_the_filter_would_pass_over_cannot_be_declared(field):
    with pytest.raises(ValueError, match="its rows"):
        StoredTable("forgotten", "event", Rows.FACTS, (field,))


def write_every_table():
    with ProcessWriter(FOLDER, Process("host", 1, 0, 0), [HOPPER]) as writer:
        for table in sorted(STORED_TABLES.values(), key=lambda table: table.has_launch):
            if table.name not in ("names", "devices", "processes"):
                row = {"name_id": writer.kernel_name("add")} if table.has(NAME) else {}
                writer.add_rows(table.name, [row])
        return writer.finish()[0]


@pytest.mark.parametrize("table", STORED_TABLES.values(), ids=lambda table: table.name)
def test_a_field_that_is_newer_than_the_files_reads_as_null(table, monkeypatch):
    stored = write_every_table()
    added = Field("added", INT64, "No file has it.")
    monkeypatch.setitem(STORED_TABLES, table.name, replace(table, fields=(*table.fields, added)))
    assert trace_of(stored).query(f"SELECT added FROM {table.name}").to_pylist() == [{"added": None}]


@pytest.mark.parametrize("table", STORED_TABLES.values(), ids=lambda table: table.name)
def test_a_new_field_reaches_the_users_views_unless_it_is_internal(table, monkeypatch):
    added = (Field("added", INT64, "No view lists it."), Field("hidden", INT64, "Nor this.", is_internal=True))
    monkeypatch.setitem(STORED_TABLES, table.name, replace(table, fields=(*table.fields, *added)))
    columns = table_columns(trace_of(write_every_table()), Progress())
    for view in table.all_views:
        assert set(columns[view.name]) == {*view.column_names, "added"}
    assert ("added" in columns["work"]) == bool(table.work_kind)


def test_a_new_field_of_the_kernels_is_exported(monkeypatch):
    monkeypatch.setitem(STORED_TABLES, KERNELS.name, replace(KERNELS, fields=(*KERNELS.fields, TAG)))
    trace = trace_of(kernels=[event("add", 0, 10, tag=7)])
    assert rows_of(trace, whole_table(trace, "kernels", Progress()))[0][-1] == 7


@pytest.mark.parametrize(
    "twin",
    [
        StoredTable("kernels", "twin", Rows.FACTS, (TAG,), views=()),
        StoredTable("work", "twin", Rows.FACTS, (TAG,)),
        StoredTable("twins", "twin", Rows.FACTS, (TAG,), views=(SqlView("graphs", "twin", ("tag",)),)),
    ],
    ids=lambda table: table.name,
)
def test_a_name_cannot_be_declared_twice(twin):
    with pytest.raises(ValueError, match="declared twice"):
        by_name(KERNELS, twin)


def test_any_field_may_be_lacking_from_a_file():
    stored = write_every_table()
    # Without these, no row could be matched with its process, device or name.
    keys = {"process_id", "name_id", "identity", "number", "name"}
    for table in stored.tables:
        path = stored.path(FOLDER, table)
        whole = pq.ParquetFile(path).read()
        pq.write_table(whole.select([name for name in whole.column_names if name in keys] or [0]), path)

    trace = trace_of(stored)
    for name, columns in table_columns(trace, Progress()).items():
        assert first_rows(trace, f"FROM {name}", None, Progress())[0].column_names == columns
    assert rows_of(trace, "SELECT name, bytes, start_ns FROM memcopies") == [("memcpy unknown", None, None)]


def test_a_field_that_only_some_processes_have_is_null_in_the_others():
    old = process(**launches(launched("old", 0, 10, 20, registers=32)))
    path = old.path(FOLDER, "kernels")
    pq.write_table(pq.ParquetFile(path).read().drop_columns("registers"), path)
    new = process(**launches(launched("new", 0, 10, 20, registers=64)))
    assert rows_of(trace_of(old, new), "SELECT name, registers FROM kernels ORDER BY 1") == [("new", 64), ("old", None)]


def test_a_damaged_name_of_a_column_is_not_taken_for_an_older_file():
    stored = process(kernels=[event("add", 0, 10)])
    path = stored.path(FOLDER, "kernels")
    pq.write_table(pq.ParquetFile(path).read().rename_columns({"end_ns": "end_nr"}), path)
    with pytest.raises(DamagedData, match="it lacks the column end_ns"):
        Trace(FOLDER, [stored])


def test_the_writer_refuses_a_misspelt_column():
    with ProcessWriter(FOLDER, Process("host", 1, 0, 0), []) as writer:
        with pytest.raises(UnknownColumn, match="kernels has no field regsiters"):
            writer.add("kernels", {"device": [0], "regsiters": [32]})
        with pytest.raises(UnknownColumn, match="kernels has no field regsiters"):
            writer.add_rows("kernels", [{"device": 0}, {"device": 0, "regsiters": 32}])


def test_an_optional_field_is_stored_whichever_batch_brings_it():
    with ProcessWriter(FOLDER, Process("host", 1, 0, 0), []) as writer:
        writer.add(KERNELS.name, {"start_ns": [1]})
        writer.add(KERNELS.name, {"start_ns": [2], "barriers": [3]})
        trace = trace_of(writer.finish()[0])
    assert trace.query("SELECT barriers FROM kernels ORDER BY start_ns")["barriers"].to_pylist() == [None, 3]
    assert (trace.has("barriers"), trace.has("communicator")) == (True, False)
    assert [path.suffix for path in (FOLDER / "kernels").iterdir()] == [".parquet"]
