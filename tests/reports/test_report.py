import re
from dataclasses import replace

import pytest
from lined import in_steps
from support import cudaprof

from cudaprof.collector.settings import Settings
from cudaprof.reports.page_format import PageFormat
from cudaprof.reports.report import report_text
from cudaprof.sessions.opening import open_source
from cudaprof.system.progress import Progress
from cudaprof.trace.manifest import Problem

SOURCE_LINE = 'x = read("/home/ada/data") | <script>`a`'
SECRET = "hunter2hunter2"


def step(program, number):
    with program.at(11):
        program.host(5000)
    with program.at(12):
        program.launch("gemm<(lambda at /Users/ada/k.cu:3)>", 2000)


@pytest.fixture
def opened(counted_project):
    """A session whose warning quotes its environment, with the events of a program that has a fault on line 11."""
    stored = open_source(counted_project, 1, Progress())
    outcome = stored.session.outcomes[0]
    problems = (Problem("said", f"It could not log in as {SECRET} from /root/work."),)
    session = stored.session.with_outcome(replace(outcome, manifest=replace(outcome.manifest, problems=problems)))
    session = replace(session, settings=Settings("/home/ada/run", environment=(("TOKEN", SECRET),)))
    trace = in_steps(step).trace({11: SOURCE_LINE, 12: SOURCE_LINE}, recording_ns_per_call=1000)
    return replace(stored, session=session, trace=trace)


@pytest.mark.parametrize("format", PageFormat)
def test_the_page_tells_the_step_the_findings_and_the_lines_but_nothing_private(opened, format):
    page = report_text(opened, format, Progress())
    told = ["A steady step takes 7.0", "Long host gaps", "an estimated", "train.py:11 takes", "train.py:12", "log in"]
    assert [text for text in told if text not in page] == []
    assert not re.search(f"ada|/root|{SECRET}", page)
    assert len(page.splitlines()) < 60


def test_source_text_stays_text(opened):
    page = report_text(opened, PageFormat.HTML, Progress())
    assert ("<script>" in page, page.count("&lt;script&gt;")) == (False, 2)
    page = report_text(opened, PageFormat.MARKDOWN, Progress())
    assert '\n\n    train.py:11  x = read("~/data") | <script>`a`\n\n' in page
    assert '| `` x = read("~/data") \\| <script>`a` `` |' in page


def test_the_suffix_chooses_the_format_and_the_source_is_never_replaced(mixed_sqlite, tmp_path):
    assert cudaprof("report", mixed_sqlite, "-o", "page.html").returncode == 0
    assert (tmp_path / "page.html").read_text().startswith("<!DOCTYPE html>")
    assert cudaprof("report", mixed_sqlite).stdout.startswith("## mixed")
    assert "must end in .md or .html" in cudaprof("report", mixed_sqlite, "-o", "page.pdf").stderr
    assert "would be lost" in cudaprof("report", mixed_sqlite, "-o", mixed_sqlite, "--format", "html").stderr
