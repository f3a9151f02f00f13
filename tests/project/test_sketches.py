"""The timeline's sketches are stored with a run. They must spare reading it, and never tell of other events."""

import shutil
from dataclasses import replace
from functools import partial

import pytest
from traces import launched, launches, process

from cudaprof.analysis.timeline import tiling
from cudaprof.analysis.timeline.timeline import load_timeline
from cudaprof.analysis.timeline.work_tiles import WorkTrack
from cudaprof.project import digests, stored_results
from cudaprof.project.copying import copy_session
from cudaprof.project.editing import edit_session
from cudaprof.project.file import ProjectFile, new_session
from cudaprof.results.name_styles import NameStyle
from cudaprof.sessions.importing import Planned, add_sessions
from cudaprof.sessions.opening import open_run, open_source
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Filter, Span
from cudaprof.trace.manifest import Manifest

ALL_WORK = Span(100, 39_600)


def write_run(name, folder, progress):
    pairs = [launched(name, 1000 * n, 1000 * n + 100, 1000 * n + 600, stream=7 + n % 2) for n in range(40)]
    return Manifest((process(folder=folder, **launches(*pairs)),), tool="nsys")


@pytest.fixture
def file(monkeypatch):
    """Gives a project with the sessions "add" and "mul", each of which has only that kernel."""
    monkeypatch.setattr(tiling, "EVENTS_IN_TILE", 10)
    monkeypatch.setattr(digests, "LEAST_BYTES", 0)
    file = ProjectFile.named("p.cpj")
    planned = [Planned(new_session(name, imported_from="nowhere"), partial(write_run, name)) for name in ("add", "mul")]
    digests.write_sketches(file, add_sessions(file, planned, None, Progress())[0], 1, Progress())
    return file


@pytest.fixture
def shown(monkeypatch):
    """Gives a function that tells a run's span of work, its number of "add", and whether that took reading it."""
    readings = []
    read = WorkTrack.read_to_sketch
    monkeypatch.setattr(WorkTrack, "read_to_sketch", lambda *args: readings.append(args) or read(*args))

    def shown(opened):
        readings.clear()
        timeline = load_timeline(opened.trace, NameStyle.FULL, Progress())
        return timeline.gpu_extent, timeline.search("add").count, bool(readings)

    return shown


def opened(source):
    return open_source(source, 1, Progress())


def results_of(file, name):
    return file.stored_results(file.read().session(name).id, 1)


def test_they_serve_a_renamed_and_a_copied_session(file, shown):
    edit_session(file, file.read().session("add").id, name="renamed")
    copy_session(file, file.read().session("renamed"), ProjectFile.named("other.cpj"), Progress())
    assert shown(opened("p.cpj::renamed")) == shown(opened("other.cpj")) == (ALL_WORK, 40, False)


def test_those_of_other_events_or_another_clock_are_made_anew(file, shown):
    shutil.copyfile(results_of(file, "add"), results_of(file, "mul"))
    assert [shown(opened("p.cpj::mul")) for _ in range(2)] == [(ALL_WORK, 0, True), (ALL_WORK, 0, False)]

    session = file.read().session("add")
    (outcome,) = session.outcomes
    shifted = tuple(replace(stored, shift_ns=5) for stored in outcome.manifest.processes)
    session = replace(session, outcomes=(replace(outcome, manifest=replace(outcome.manifest, processes=shifted)),))
    assert shown(open_run(file, session)) == (ALL_WORK, 40, True)


def test_a_filter_that_comes_first_leaves_no_trace_in_them(file, shown):
    results_of(file, "add").unlink()
    for wanted, count in ((Filter(stream=8), 20), (Filter(span=Span(0, 35_000)), 35), (Filter(), 40)):
        assert shown(opened("p.cpj::add").filtered(wanted, Progress()))[1:] == (count, True)
    assert shown(opened("p.cpj::add")) == (ALL_WORK, 40, False)


def test_a_project_that_cannot_be_written_is_sketched_each_time(file, shown, monkeypatch):
    def refuse(path, **_options):
        raise PermissionError(path)

    monkeypatch.setattr(stored_results, "replacing", refuse)
    assert [shown(opened("p.cpj::mul")) for _ in range(2)] == [(ALL_WORK, 0, True)] * 2
