"""A format is declared in one place, and the order of the declarations means nothing."""

import gzip
from collections import defaultdict

import logs
import pytest
from logs import written
from reading import stored
from support import problem_codes, rows_of

import cudaprof
from cudaprof.readers import formats
from cudaprof.readers.declaration import EachFile, Format, Magic, NearMiss, TextSign
from cudaprof.readers.destination import unplaced_process
from cudaprof.readers.input.text_file import TextFile
from cudaprof.readers.row_writer import RowWriter

TALLY = "# tally 1\nblur 100 300\nblur 400 650\nsharpen 700 800\n"


def read_tally(path, to):
    with to.writer(unplaced_process()) as writer:
        rows = RowWriter(path, to, writer)
        for line in TextFile(path, to.progress).lines():
            if not line.text.startswith("#"):
                name, start_ns, end_ns = line.text.split()
                times = {"start_ns": int(start_ns), "end_ns": int(end_ns)}
                rows.add("kernels", {"name_id": writer.kernel_name(name), "device": 0, **times})
        rows.flush()


@pytest.fixture
def tally(monkeypatch):
    made_up = Format(
        tool="tally",
        reader=EachFile(read_tally),
        signs=(TextSign("# tally 1"), NearMiss("# tally 0", "a tally from before it had times")),
    )
    monkeypatch.setattr(formats, "FORMATS", (*formats.FORMATS, made_up))


@pytest.mark.usefixtures("tally")
@pytest.mark.parametrize("content", [TALLY, TALLY.encode("utf-16"), gzip.compress(TALLY.encode())], ids=range(3))
def test_a_made_up_format_opens_from_one_declaration(content):
    profile = cudaprof.open(written(content, "run.txt"))
    assert rows_of(profile.table(), "name", "calls", "total_ns") == [("blur", 2, 450), ("sharpen", 1, 100)]
    assert stored(content).manifest.tool == "tally"


@pytest.mark.usefixtures("tally")
def test_a_made_up_format_is_read_from_a_folder():
    for name in ("a.txt", "b.txt"):
        written(TALLY, f"run/{name}")
    written("Ask Kim about the blur.", "run/notes.txt")
    profile = cudaprof.open("run")
    assert rows_of(profile.table(), "name", "calls") == [("blur", 4), ("sharpen", 2)]
    assert {"other_files", "not_ranks"} <= problem_codes(profile)


@pytest.mark.usefixtures("tally")
@pytest.mark.parametrize(
    ("content", "words"),
    [("# tally 0\nblur\n", "is a tally from before it had times"), (TALLY + "blur 1 soon\n", "is damaged")],
)
def test_a_made_up_format_names_a_file_that_it_cannot_read(content, words):
    with pytest.raises(cudaprof.CudaprofError, match=f"run.txt {words}"):
        cudaprof.open(written(content, "run.txt"))


@pytest.mark.parametrize("heading", ["# ÜBER-TALLY v1", "# über-tally V1"])
@pytest.mark.parametrize("pattern", ["ÜBER-TALLY v1", r"\A# \S+-(?P<Tool>[A-Z]{5})\WV\d"])
def test_case_does_not_matter_in_a_sign(monkeypatch, pattern, heading):
    signs = (TextSign(pattern), NearMiss("TALLY v0", "too old"))
    monkeypatch.setattr(formats, "FORMATS", (Format(tool="tally", reader=EachFile(read_tally), signs=signs),))
    assert stored(f"{heading}\nblur 100 300\n").manifest.tool == "tally"
    with pytest.raises(cudaprof.CudaprofError, match="is too old"):
        stored("# Tally V0\nblur\n")


def test_no_two_formats_are_equally_certain():
    """Between such signs the order of the declarations would decide. No file has two magic numbers."""
    formats_by_sign = defaultdict(set)
    for format in formats.FORMATS:
        for sign in format.signs:
            if not isinstance(sign, Magic):
                formats_by_sign[type(sign), sign.certainty].add(format)
    assert [sign for sign, sharing in formats_by_sign.items() if len(sharing) > 1] == []


def test_the_surer_sign_wins_in_either_order(monkeypatch):
    with_both_signs = "method,gputime\n" + logs.NVPROF_SUMMARY
    assert stored(with_both_signs).manifest.tool == "nvprof (log)"
    monkeypatch.setattr(formats, "FORMATS", formats.FORMATS[::-1])
    assert stored(with_both_signs).manifest.tool == "nvprof (log)"
