"""`HOST:PATH` can be read, and is refused wherever something would be written."""

from pathlib import Path

import pytest
from support import cudaprof

import cudaprof as api

COMMANDS = [
    "export project.cpj -o gpu:out.csv",
    "export project.cpj --table all --format csv -o me@gpu.example:~/tables",
    "report project.cpj -o gpu:out.md",
    "plot project.cpj -o gpu:out.png",
    "pack project.cpj -o gpu:out.cpz",
    "copy project.cpj gpu:/tmp/out.cpj",
    "compare project.cpj project.cpj --report fine.md --report gpu:out.md",
    "import project.cpj -p gpu:out.cpj",
    "record -p gpu:out.cpj -- true",
    "debug -p gpu:out.cpj -- true",
    "frame capture -p g:out.cpj -- true",
    "frame image project.cpj 1 -o gpu:out.png",
    "analyze k.cu --keep gpu:kept",
    "env gpu:",
    "sample ssh://gpu/sample",
    "manual [::1]:manual",
]


def listing():
    return sorted(path for path in Path().iterdir() if not path.name.startswith("."))


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_refuses_a_host_and_writes_nothing(counted_project, command):
    before = listing()
    done = cudaprof(*command.split())
    assert (done.returncode, "writes only on this machine" in done.stderr, listing()) == (2, True, before)


def test_python_refuses_a_host_and_writes_nothing(counted_project):
    before = listing()
    profile = api.open(counted_project)
    attempts = [
        lambda: profile.export("gpu:out.csv"),
        lambda: profile.export(Path("gpu:out.csv")),
        lambda: api.compare(profile, profile).write_report("gpu:out.md"),
        lambda: api.record(["true"], project="gpu:out.cpj"),
        lambda: api.pack(counted_project, "gpu:out.cpz"),
    ]
    for attempt in attempts:
        with pytest.raises(api.CudaprofError, match="writes only on this machine"):
            attempt()
    assert listing() == before


def test_a_session_is_no_output(counted_project):
    before = listing()
    done = cudaprof("copy", "project.cpj::torch", "./other.cpj::renamed")
    assert ("as in ./other.cpj." in done.stderr, listing()) == (True, before)


def test_a_slash_before_the_colon_names_a_local_file(counted_project, tmp_path):
    assert cudaprof("export", counted_project, "-o", "./gpu:out.csv").returncode == 0
    api.open(counted_project).export(tmp_path / "12:30.csv")
    assert Path("gpu:out.csv").read_bytes() == Path("12:30.csv").read_bytes() != b""
    assert "It holds" in api.pack(counted_project, "./a:b.cpz")
    assert api.open("./a:b.cpz").name == api.open(counted_project).name
