"""An output that is a pipe or a link gets the content, and stays what it is."""

import os
import subprocess
from pathlib import Path

import pytest
from support import cudaprof

OUTPUTS = [
    ("export project.cpj -o", "out.csv", b"start_ns"),
    ("export project.cpj -o", "out.parquet", b"PAR1"),
    ("export project.cpj -o", "out.json", b"traceEvents"),
    ("plot project.cpj -o", "out.svg", b"<svg"),
    ("compare project.cpj project.cpj --report", "out.md", b"|"),
    ("pack project.cpj -o", "out.cpz", b"project.cpj"),
]


@pytest.mark.parametrize(("command", "name", "sign"), OUTPUTS)
def test_a_pipe_is_written_into(counted_project, command, name, sign):
    os.mkfifo(name)
    with Path("received").open("wb") as received, subprocess.Popen(["cat", name], stdout=received) as reader:
        done = cudaprof(*command.split(), name)
        if done.returncode or not Path(name).is_fifo():
            reader.kill()
    assert done.returncode == 0, done.stderr
    assert Path(name).is_fifo()
    assert sign in Path("received").read_bytes()


@pytest.mark.parametrize(("command", "name", "sign"), OUTPUTS)
def test_a_link_leads_to_the_new_content(counted_project, command, name, sign):
    published = Path(f"published-{name}")
    published.write_text("outdated")
    Path(name).symlink_to(published)
    assert cudaprof(*command.split(), name).returncode == 0
    assert Path(name).is_symlink()
    assert sign in published.read_bytes()


def test_a_pack_does_not_replace_another_kind_of_file_through_a_link(counted_project):
    Path("notes.txt").write_text("mine")
    Path("out.cpz").symlink_to("notes.txt")
    assert "only a .cpz is replaced" in cudaprof("pack", counted_project, "-o", "out.cpz").stderr
    assert Path("notes.txt").read_text() == "mine"
