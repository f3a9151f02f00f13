import os
from pathlib import Path

import pytest
from traces import launched, launches, records, trace_of, user_line

from cudaprof.analysis.code.margin import SourceText, file_called, margin_table, source_files, source_text
from cudaprof.errors import CudaprofError
from cudaprof.reports.code import margin_text
from cudaprof.system.progress import Progress


def trace_naming(file, kept):
    calls = launches(
        launched("add", 1, 10, 14, stack=[user_line(3, file), user_line(1, file, "step")]),
        launched("add", 2, 14, 15, stack=[user_line(3, file)]),
    )
    if kept:
        calls["source_lines"] = [{"file": file, "line": line, "text": text} for line, text in kept.items()]
    return trace_of(**calls)


def test_a_line_has_its_own_time_and_that_of_its_callees():
    trace = trace_naming("/a/train.py", {})
    assert source_files(trace, Progress()) == ["/a/train.py"]
    margin = margin_table(trace, "/a/train.py", Progress())
    assert records(margin, "line", "kernel_ns", "inclusive_ns") == [(1, 4, 4), (3, 1, 5)]


@pytest.mark.parametrize(
    ("kept", "expected"),
    [
        ({1: "x += 1", 3: "step()"}, SourceText({1: "x += 1", 2: "", 3: "step()"}, is_whole=True)),
        ({1: "x += 2", 3: "step()"}, SourceText({1: "x += 2", 3: "step()"}, is_whole=False)),
        ({2: ""}, SourceText({2: ""}, is_whole=False)),
        ({}, SourceText({}, is_whole=False)),
    ],
)
def test_the_file_on_disk_is_shown_only_if_it_agrees_with_the_kept_lines(kept, expected):
    path = Path("train.py").absolute()
    path.write_text("x += 1\n\nstep()\n")
    assert source_text(trace_naming(str(path), kept), str(path), Progress()) == expected


def test_a_pipe_is_not_read():
    path = Path("train.py").absolute()
    os.mkfifo(path)
    assert not source_text(trace_naming(str(path), {1: "x"}), str(path), Progress()).is_whole


def test_a_file_is_found_by_the_end_of_its_path():
    stacks = [[user_line(1, f"/a/{folder}/net.py")] for folder in ("gan", "vae")]
    trace = trace_of(**launches(*(launched("add", 1, 5, 9, stack=stack) for stack in stacks)))
    assert file_called(trace, "./gan/net.py", Progress()) == "/a/gan/net.py"
    with pytest.raises(CudaprofError, match="Several files"):
        file_called(trace, "net.py", Progress())
    with pytest.raises(CudaprofError, match=r"has: gan/net\.py, vae/net\.py"):
        file_called(trace, "et.py", Progress())


def test_each_line_stands_beside_its_time_and_escapes_are_made_visible():
    margin = margin_table(trace_naming("/a/train.py", {}), "/a/train.py", Progress())
    source = SourceText({1: "x += 1", 2: "# \x1b[2J", 3: "step()"}, is_whole=True)
    assert [line.split() for line in margin_text(margin, source, None).splitlines()[1:]] == [
        ["4", "ns", "4", "ns", "80.0%", "1", "x", "+=", "1"],
        ["2", "#", "\\x1b[2J"],
        ["5", "ns", "1", "ns", "20.0%", "3", "step()"],
    ]


def test_a_file_in_latin_1_keeps_its_letters():
    path = Path("train.py").absolute()
    path.write_bytes("x += 1  # größer\r\n# café\r\nstep()\r\n".encode("latin-1"))
    source = source_text(trace_naming(str(path), {1: "x += 1  # größer"}), str(path), Progress())
    assert source == SourceText({1: "x += 1  # größer", 2: "# café", 3: "step()"}, is_whole=True)
