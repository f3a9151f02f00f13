from dataclasses import replace
from pathlib import Path

import pytest

from cudaprof.collector.ending import Ending
from cudaprof.collector.settings import Collector, Settings
from cudaprof.errors import CudaprofError
from cudaprof.hardware.gpu import Gpu
from cudaprof.project import cpj
from cudaprof.project.file import new_session
from cudaprof.project.model import Outcome, Project
from cudaprof.trace.manifest import Manifest, Problem, StoredProcess
from cudaprof.trace.selection import Selection

AWKWARD = ("", " a  b ", "<&>\"'", "]]>", "line\r\nbreak\t", "\x1b[0m 100%41", "\udcff", "größe 日本")
SETTINGS = Settings(
    *("./app", AWKWARD, "/w", (("A", "1=2"),), Collector.NSYS, 0.1, 3, True),
    stacks=False,
    memory=False,
    selection=Selection(1e-7, 2, "r", True, 5, 6),
)
MANIFEST = Manifest(
    (StoredProcess("host-1-2", ("kernels", "names"), -7, 0),),
    (Gpu("id", "H200"), Gpu("other", None)),
    (Problem("cut_short", "Lost <some>.", True),),
)
OUTCOMES = (Outcome(1, 0, False, Ending(-9, 5, "time limit"), MANIFEST), Outcome(1, 1, pending=True))
PROJECT = Project(
    replace(SETTINGS, arguments=()),
    (
        new_session("größe <1>", settings=SETTINGS, job="j", ranks=2, outcomes=OUTCOMES),
        new_session("b", imported_from="b.sqlite", outcomes=(Outcome(1),)),
    ),
)
TEXT = cpj.serialize(PROJECT).decode()


def parse(text, encoding="utf-8"):
    return cpj.parse(text.encode(encoding), Path("p.cpj"))


def test_everything_survives_a_round_trip():
    assert parse(TEXT) == PROJECT


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (TEXT, "utf-8-sig"),
        (TEXT.replace("\n<", "\r\n<").replace("\n  <", "\r\n\t<"), "utf-8"),
        (TEXT.replace("UTF-8", "UTF-16"), "utf-16"),
        (TEXT.replace("<name>b", "<!-- mine --><name><!-- too -->b"), "utf-8"),
    ],
    ids=["bom", "crlf", "utf-16", "comments"],
)
def test_a_file_saved_by_an_editor_reads_the_same(text, encoding):
    assert parse(text, encoding) == PROJECT


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "not a valid project"),
        (TEXT[:400], "not a valid project"),
        ("<html/>", "not a valid project"),
        (TEXT.replace('cpj version="', 'cpj version="9'), "newer version"),
        ('<!DOCTYPE cpj><cpj version="1.1"/>', "NVIDIA's CUDA Visual Profiler"),
        (TEXT.replace('repeats="3"', 'repeats="many"'), "many"),
        (TEXT.replace('time-limit-s="0.1"', 'time-limit-s="-1"'), "time limit must be"),
        (TEXT.replace(PROJECT.sessions[0].id, "../up"), "pattern"),
        (TEXT.replace("host-1-2", "/etc/passwd"), "pattern"),
        (TEXT.replace("<cpj", '<!DOCTYPE cpj [<!ENTITY e SYSTEM "own.txt">]><cpj').replace(">b<", ">&e;<"), "entities"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_project_is_named_with_its_cause(text, words):
    with pytest.raises(CudaprofError, match=f"p.cpj .*{words}"):
        parse(text)
