import os
from pathlib import Path

import pytest
from traces import launched, launches, records, trace_of, user_line

from cudaprof.analysis.code.margin import SourceText, margin_table, source_files, source_text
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
