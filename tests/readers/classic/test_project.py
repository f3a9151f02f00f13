"""Projects of NVIDIA's Visual Profiler."""

from pathlib import Path

import logs
import pytest
from logs import classic_project, written
from support import cudaprof as run
from support import cudaprof_json, problem_codes, rows_of

import cudaprof


def contents(folder="old"):
    return {path: path.read_bytes() for path in Path(folder).iterdir()}


def test_its_sessions_open_with_their_devices_dates_and_commands():
    path = classic_project()
    first, second = cudaprof_json("sessions", path)["sessions"]
    assert (first["name"], first["created"][:19], len(first["devices"])) == ("size_512", "2009-03-06T14:02:39", 2)
    assert first["note"].startswith('"C:/Programme/heat.exe" --size=512')
    assert "r 2009 09:00:00" in second["note"]
    assert rows_of(cudaprof.open(f"{path}::size_512").table("kernels"), "device", "calls") == [(0, 2), (1, 2)]


def test_saving_writes_our_format_and_keeps_the_original():
    path = classic_project()
    before = contents()
    for command in (
        ["rename", f"{path}::Session2", "x"],
        ["import", "old/heat_Session2.csv", "-p", path],
        ["copy", path, path],
    ):
        assert run(*command).returncode == 2
    assert "cudaprof copy heat.cpj new.cpj" in run("delete", f"{path}::Session2", "--yes").stderr
    assert (run("copy", path, "new.cpj").returncode, run("import", path, "-p", "other").returncode) == (0, 0)
    assert contents() == before
    for saved in ("new.cpj", "other.cpj"):
        assert '<cpj version="5"' in Path(saved).read_text()
        assert cudaprof.open(f"{saved}::size_512").table("calls") == cudaprof.open(f"{path}::size_512").table("calls")


def test_a_changed_or_missing_csv_shows():
    path = classic_project()
    assert len(cudaprof.open(path).table("calls")) == 4
    written(logs.DRIVER_PAIRS, "old/heat_Session2.csv")
    assert len(cudaprof.open(path).table("calls")) == 3
    Path("old/heat_size_512_Device_1.csv").unlink()
    profile = cudaprof.open(f"{path}::size_512")
    assert (profile.complete, any("heat_size_512_Device_1.csv" in each for each in profile.warnings)) == (False, True)


def test_a_cvp_describes_its_device_and_has_a_file_for_each_context():
    device = '<device id="0" name="GeForce 9400" computeCapability="1.1"><context id="0"/><context id="1"/></device>'
    path = written(f'<!DOCTYPE cvp><cvp version="2.1"><session><name>a</name>{device}</session></cvp>', "p.cvp")
    for context in (0, 1):
        written(logs.DRIVER_CSV, f"p_a_Context_{context}.csv")
    profile = cudaprof.open(f"{path}::a")
    assert (profile.devices, set(profile.sql("FROM work")["context"].to_pylist())) == (["GeForce 9400"], {0, 1})


def test_a_session_s_name_leads_to_no_file_elsewhere():
    written(logs.DRIVER_CSV, "secret.csv")
    Path("old/heat_x").mkdir(parents=True)
    path = written('<cpj version="1.1"><session><name>x/../../secret</name></session></cpj>', "old/heat.cpj")
    with pytest.raises(cudaprof.CudaprofError, match="without its sessions' data"):
        cudaprof.open(path)


def test_version_1_0_gives_the_logs_beside_it_and_says_that_this_is_all():
    path = written("Session1\n", "old/heat.cpj")
    written("anything", "old/Session1.csn")
    with pytest.raises(cudaprof.CudaprofError, match=r"No sample of that format is known.*There are none"):
        cudaprof.open(path)
    for name in ("heat_Session1.csv", "cuda_profile.log", "other_Session1.csv", "other.cpj"):
        written(logs.DRIVER_PAIRS, f"old/{name}")
    assert [each["name"] for each in cudaprof_json("sessions", path)["sessions"]] == ["cuda_profile", "Session1"]
    assert problem_codes(cudaprof.open(path)) == {"version_1_0"}


@pytest.mark.parametrize(
    ("name", "encoding", "declaration"),
    [
        ("Größe", "utf-8", ""),
        ("Größe", "utf-8-sig", ""),
        ("Größe", "cp1252", ""),
        ("Größe", "iso-8859-1", '<?xml version="1.0" encoding="ISO-8859-1"?>'),
        ("行列", "shift_jis", '<?xml version="1.0" encoding="Shift_JIS"?>'),
    ],
)
def test_a_session_finds_its_log_in_any_encoding_of_the_project(name, encoding, declaration):
    text = f'{declaration}<!DOCTYPE cvp><cvp version="2.1"><session><name>{name}</name></session></cvp>'
    written(logs.DRIVER_CSV, f"p_{name}_Context_0.csv")
    assert len(cudaprof.open(f"{written(text.encode(encoding), 'p.cvp')}::{name}").table("calls")) == 4
