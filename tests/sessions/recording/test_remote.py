import os
import shutil
import signal
import subprocess
import zipfile
from pathlib import Path

import pytest
from logs import CLASSIC, DRIVER_CSV, written
from support import CUDAPROF, calls_by_name, cudaprof, cudaprof_json, needs, problem_codes, processes_in, wait_for

import cudaprof as api
from cudaprof.collector import cupti, kit
from cudaprof.collector.control import Control, Output
from cudaprof.collector.settings import Settings
from cudaprof.errors import CudaprofError
from cudaprof.project.consent import Request
from cudaprof.project.file import ProjectFile
from cudaprof.sessions.recording.record import record
from cudaprof.sessions.recording.remote import fetch
from cudaprof.system.progress import Progress
from cudaprof.system.remote.ssh import Host
from cudaprof.system.remote.transfer import within

ODD = ["two words", "", "$HOME `id` $(id)", 'it\'s "so"', "a\nb", "*", "\\n %s !", "-x", "é\udcff"]


def test_a_laptop_without_a_driver_records_on_a_host(server):
    (server.home / "my work").mkdir()
    script = 'printf "[%s]" "$@" "$V" "${PWD##*/}"; echo oh >&2; ../scripted init launch:add:7 copy:64 sync; exit 3'
    options = "--host", server.name, "--cwd", "~/my work", "-e", f"V={ODD[2]}", "--repeats", "1"
    done = cudaprof("record", *options, "--", "sh", "-c", script, "sh", *ODD, errors="surrogateescape")
    assert (done.returncode, done.stdout) == (3, "".join(f"[{word}]" for word in (*ODD, ODD[2], "my work")))
    assert done.stderr.startswith("oh\n")
    profile = api.open("cudaprof.cpj")
    assert (calls_by_name(profile)["add"], profile.devices, problem_codes(profile)) == (
        7,
        ["Test Double"],
        {"exit_code"},
    )
    assert profile._opened.session.devices[0].attributes["warp_size"] == 32
    assert (server.runs, len(list(server.home.glob(".cache/cudaprof/cupti-*/libcupti.so.13")))) == ([], 1)


def test_repeats_counters_and_a_selection(server):
    words = "./scripted", "init", "launch:early", "push:step", "launch:add:2", "pop", "sync"
    profile = api.record(words, host=server.name, repeats=2, counters="basic", nvtx_range="step")
    assert (calls_by_name(profile), profile.runs, profile.warnings) == ({"add": 2}, 2, [])
    assert profile._opened.session.extra_passes[0].manifest.processes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"command": ["./absent"]}, "./absent cannot start on gpu-.*: No such file"),
        ({"command": ["true"], "cwd": "nowhere"}, "working folder nowhere on gpu-.*: No such file"),
    ],
)
def test_what_cannot_start_leaves_nothing(server, options, message):
    with pytest.raises(CudaprofError, match=message):
        api.record(host=server.name, **options)
    assert (ProjectFile.named("cudaprof.cpj").read().sessions, server.runs) == ((), [])


def test_an_unknown_key_is_not_accepted(server):
    (server.folder / "known_hosts").write_text("")
    with pytest.raises(CudaprofError, match=r"no connection to gpu-.*Host key verification failed"):
        api.record(["true"], host=server.name)


@pytest.mark.parametrize("name", ["-oProxyCommand=true", "a b", "", "..", "a;b"])
def test_a_host_is_only_a_name(name):
    with pytest.raises(CudaprofError, match="names no host"):
        Host(name)


def test_a_host_cannot_name_a_file_elsewhere(tmp_path):
    assert within(tmp_path, "/a/b") == tmp_path / "a/b"
    with pytest.raises(CudaprofError, match="outside its folder"):
        within(tmp_path, "a/../../b")


def test_output_is_live_and_ctrl_c_reaches_the_program(server):
    command = [
        *CUDAPROF,
        "record",
        "--host",
        server.name,
        "--",
        "./scripted",
        "init",
        "launch:add:3",
        "sync",
        "say:now",
        "await:never",
    ]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True
    ) as recorder:
        assert recorder.stdout.readline() == b"now\n"
        os.killpg(recorder.pid, signal.SIGINT)
    assert (recorder.returncode, calls_by_name(api.open("cudaprof.cpj"))) == (-signal.SIGINT, {"add": 3})


def test_the_time_limit_ends_orphans_too(server):
    profile = api.record(
        ["sh", "-c", "(setsid sleep 99 &); ./scripted init launch:add sync await:never"],
        host=server.name,
        time_limit=0.5,
    )
    assert (calls_by_name(profile), problem_codes(profile)) == ({"add": 1}, {"time_limit"})
    wait_for(lambda: not processes_in(server.home))


def recorded(server, words, on_status):
    settings = Settings("./scripted", ("init", *words.split()), host=server.name)
    Request(settings).agree()
    return record(ProjectFile.named("cudaprof.cpj"), settings, "run", Control(Output.LOG_ONLY, on_status), Progress())


def test_a_short_break_is_bridged(server):
    def cut_once(status):
        if status.kernels and not (server.home / "go").exists():
            server.line.cut()
            (server.home / "go").touch()

    assert not recorded(
        server, "launch:add:5 sync say:before await:go say:after launch:add:4 sync", cut_once
    ).storing_error
    profile = api.open("cudaprof.cpj")
    assert (calls_by_name(profile), profile.output, profile.warnings) == ({"add": 9}, "before\nafter\n", [])


def test_a_lost_connection_loses_nothing_and_the_transfer_resumes(server, monkeypatch):
    words = "say:before await:go launch:add:200000 sync say:after"
    lost = recorded(server, words, lambda _: server.line.cut(stays_down=True))
    assert "`cudaprof fetch` brings it here" in lost.storing_error
    assert f"its recording stays on {server.name}" in cudaprof("delete", "cudaprof.cpj", "--all").stderr
    monkeypatch.setenv("CUDAPROF_HOST_FOLDER", "not-where-it-was-recorded")
    (server.home / "go").touch()
    wait_for(lambda: not processes_in(server.home))
    assert cudaprof_json("sessions")["sessions"][0]["state"] == f"on {server.name}"
    (spool,) = server.runs[0].glob("*.spool")
    size = spool.stat().st_size

    server.line.is_down, server.line.received, server.line.budget = False, 0, size * 0.7
    file = ProjectFile.named("cudaprof.cpj")
    with pytest.raises(CudaprofError, match="no connection"):
        fetch(file, file.read().sessions[0], Control(), Progress())
    # What ssh had not yet passed on is lost, and how much that is varies.
    kept = sum(path.stat().st_size for path in file.data_folder.rglob("*.partial"))
    assert (spool.exists(), kept > size * 0.2) == (True, True)

    server.line.is_down, server.line.received = False, 0
    assert cudaprof("fetch").returncode == 0
    profile = api.open("cudaprof.cpj")
    assert (calls_by_name(profile), profile.output, profile.warnings) == ({"add": 200_000}, "before\nafter\n", [])
    assert (server.line.received < size * 1.1 - kept, server.runs) == (True, [])


def test_other_systems_take_the_collector_from_wheels(monkeypatch):
    monkeypatch.setattr(kit.sys, "platform", "darwin")
    with pytest.raises(CudaprofError, match="With --wheel or CUDAPROF_WHEELS, name a wheel of cudaprof"):
        kit.own_files(kit.COLLECTOR, "x86_64")
    for machine in ("aarch64", "x86_64"):
        with zipfile.ZipFile(f"cudaprof-1-py3-none-linux_{machine}.whl", "w") as wheel:
            for name in (*kit.COLLECTOR, "libcupti.so.13"):
                wheel.writestr(f"some/lib/{name}", machine)
    monkeypatch.setenv(kit.WHEELS_VARIABLE, os.pathsep.join(sorted(map(str, Path().glob("*.whl")))))
    assert kit.own_files(kit.COLLECTOR, "x86_64") == dict.fromkeys(kit.COLLECTOR, b"x86_64")
    assert kit.cupti_files(13, "aarch64") == {"libcupti.so.13": b"aarch64"}


@needs("objdump")
def test_the_collector_needs_no_glibc_after_2_17():
    listed = subprocess.run(["objdump", "-p", *cupti.LIBRARIES.iterdir()], capture_output=True, text=True, check=True)
    words = listed.stdout.split()
    assert max(int(word.split(".")[1]) for word in words if word.startswith("GLIBC_2")) <= 17
    needed = {name for kind, name in zip(words, words[1:]) if kind == "NEEDED" and not name.startswith("ld-")}  # noqa: B905, RUF007
    assert needed == {"libc.so.6", "libdl.so.2", "libpthread.so.0"}


def test_traces_and_projects_open_from_a_host(server, mixed_sqlite, counted_project):
    shutil.copy(mixed_sqlite, server.home / "a trace.sqlite")
    assert calls_by_name(api.open(f"{server.name}:a trace.sqlite")) == calls_by_name(api.open(mixed_sqlite))
    server.line.received = 0
    api.open(f"{server.name}:~/a trace.sqlite")
    assert server.line.received < mixed_sqlite.stat().st_size / 10

    written(CLASSIC, server.home / "old.cpj")
    written(DRIVER_CSV, server.home / "old_size_512_Device_0.csv")
    assert len(api.open(f"{server.name}:old.cpj::size_512").table())

    there, here = (api.open(f"{host}{counted_project}::kernels") for host in (f"{server.name}:", ""))
    assert (there.table("kernels"), there._opened.session.host) == (here.table("kernels"), server.name)
    assert cudaprof("import", f"{server.name}:{counted_project}::torch", "-p", "own.cpj").returncode == 0
    assert api.open("own.cpj").name == "torch"
    assert "can only be read" in cudaprof("rename", f"{server.name}:{counted_project}::torch", "new").stderr
    with pytest.raises(CudaprofError, match=f"absent.cpj does not exist on {server.name}"):
        api.open(f"{server.name}:absent.cpj")
