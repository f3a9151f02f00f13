"""A pack leaves out the values of variables."""

import io
import zipfile
from dataclasses import replace

import pytest
from support import cudaprof as run

import cudaprof
from cudaprof.collector.settings import Settings
from cudaprof.debugger.plan import Breakpoint, Plan
from cudaprof.project.file import ProjectFile

SECRET = "s3cret&<token>"
SCRIPT = 'echo "using $TOKEN and $1"; exec "$0" init launch:add:3 sync'


@pytest.fixture
def file(scripted):
    """The secret is in the settings, an argument, the output of both passes, a note and the debugger's plan."""
    options = ["-p", "p", "-s", "a", "-e", f"TOKEN={SECRET}", "-e", "N=1", "--counters", "basic"]
    assert run("record", *options, "--", "sh", "-c", SCRIPT, scripted, f"--key={SECRET}").returncode == 0
    assert run("annotate", "p.cpj::a", f"With {SECRET}").returncode == 0
    next_settings = Settings("train", environment=(("PASSWORD", "s3cret-of-the-project"),))
    plan = Plan((Breakpoint("a.cu", 1, "", f'key == "{SECRET}"'),), (f'"{SECRET}"',))
    file = ProjectFile.named("p")
    file.change(lambda project: replace(project, settings=next_settings, debugging=plan))
    return file


def all_bytes(pack):
    with zipfile.ZipFile(pack) as archive:
        return b"".join(map(archive.read, archive.namelist()))


def test_a_pack_holds_no_value_and_says_what_it_does_hold(file):
    said = run("pack", "p.cpj", "-o", "p.cpz").stderr
    assert b"s3cret" not in all_bytes("p.cpz")
    for words in ("command lines", "the programs' output", "notes", "leaves out the values of: N, PASSWORD, TOKEN."):
        assert words in said
    assert cudaprof.open("p.cpz").output == "using <value of TOKEN> and --key=<value of TOKEN>\n"
    assert cudaprof.open("p.cpj").output == f"using {SECRET} and --key={SECRET}\n"
    assert "PASSWORD" not in run("pack", "p.cpj::a", "-o", "a.cpz").stderr
    assert b"s3cret" not in all_bytes("a.cpz")


def test_values_are_packed_on_request(file):
    assert (
        "also holds the values of: N, PASSWORD, TOKEN." in run("pack", "p.cpj", "-o", "p.cpz", "--with-values").stderr
    )
    assert run("copy", "p.cpz", "theirs").returncode == 0
    assert ProjectFile.named("theirs").read().session("a").settings.environment == (("TOKEN", SECRET), ("N", "1"))
    assert "also holds the values" in cudaprof.pack("p.cpj", "asked.cpz", with_values=True)
    assert "leaves out the values" in cudaprof.pack("p.cpj", "usual.cpz")
    assert (b"s3cret" in all_bytes("asked.cpz"), b"s3cret" in all_bytes("usual.cpz")) == (True, False)


def test_a_session_without_its_values_runs_only_once_they_are_given(file, monkeypatch):
    monkeypatch.setenv("TOKEN", "the-readers-own")
    run("pack", "p.cpj", "-o", "p.cpz")
    run("import", "p.cpz", "-p", "theirs")
    refused = run("rerun", "theirs.cpj::a", "--trust", "-e", "N=2")
    assert (refused.returncode, "lacks the values of: TOKEN." in refused.stderr) == (2, True)
    assert len(ProjectFile.named("theirs").read().sessions) == 1
    assert run("rerun", "theirs.cpj::a", "--trust", "-e", "N=2", "-e", "TOKEN=other").returncode == 0
    assert cudaprof.open("theirs.cpj").output == "using other and --key=other\n"


@pytest.mark.parametrize("piece_bytes", [1, 3, 7, 11, 1000])
def test_a_value_is_found_wherever_a_log_is_cut_into_pieces(piece_bytes, monkeypatch):
    from cudaprof.project import withholding

    monkeypatch.setattr(withholding, "_PIECE_BYTES", piece_bytes)
    variables = [("A", "caf\udce9-1"), ("B", "caf\udce9-1-and-more"), ("SHORT", "1")]
    written = io.BytesIO()
    withholding.Withholding(variables).copy_output(io.BytesIO(b"1 caf\xe9-1-and-more caf\xe9-1caf\xe9-1"), written)
    assert written.getvalue() == b"1 <value of B> <value of A><value of A>"
