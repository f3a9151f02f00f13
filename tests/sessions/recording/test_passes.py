"""A pass that is declared once is recorded, stored and reported, here and on a host."""

from dataclasses import replace

import pytest

from cudaprof.collector.control import Control, Output
from cudaprof.collector.counting import Counting
from cudaprof.collector.passes import COUNTERS, PASSES, Pass
from cudaprof.collector.settings import Settings
from cudaprof.errors import CudaprofError
from cudaprof.project import cpj
from cudaprof.project.consent import Request
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Outcome
from cudaprof.sessions.opening import open_run
from cudaprof.sessions.recording.record import record
from cudaprof.sessions.recording.recovery import read_recovered
from cudaprof.system.launcher import Rank
from cudaprof.system.progress import Progress
from cudaprof.trace.manifest import Problem

MARKS = Pass(
    name="mark",
    collects="marks",
    run=-9,
    tables=("ranges",),
    is_wanted=lambda settings: settings.all_api_calls,
    example_flags="--all-api-calls",
    variables=lambda settings: {"MARK_STEPS": "push:marked launch:k pop sleep:1200"},
    nothing_collected=lambda settings: Problem("no_marks", "Nothing was marked."),
)


@pytest.fixture(autouse=True)
def _declared():
    PASSES.append(MARKS)
    yield
    PASSES.remove(MARKS)


def marked(program, steps="$MARK_STEPS", **fields):
    script = f'{program} init launch:k:2 {steps} sync; echo "[$MARK_STEPS]"'
    return Settings("sh", ("-c", script), all_api_calls=True, **fields)


def recorded(settings, control=None, rank=None):
    file = ProjectFile.named("p.cpj")
    Request(settings).agree()
    result = record(file, settings, None, control or Control(Output.LOG_ONLY), Progress(), rank)
    assert (result.status, result.storing_error) == (0, None)
    return file, file.read().sessions[-1]


@pytest.mark.parametrize("where", ["here", "on a host"])
def test_it_runs_after_the_counter_pass_with_its_variables_and_keeps_its_tables(request, where):
    if where == "here":
        settings = marked(request.getfixturevalue("scripted"))
    else:
        settings = marked("./scripted", host=request.getfixturevalue("server").name)
    notices = []
    statuses = []
    control = Control(Output.LOG_ONLY, on_status=statuses.append, on_notice=notices.append)
    file, session = recorded(replace(settings, counting=Counting(("basic",))), control)

    assert [outcome.run for outcome in session.all_outcomes] == [1, COUNTERS.run, MARKS.run]
    assert (session.runs, session.problems()) == ([1], [])
    outputs = [file.log(session.id, outcome).read_text() for outcome in session.all_outcomes]
    assert outputs == ["[]\n", "[]\n", "[push:marked launch:k pop sleep:1200]\n"]
    (process,) = session.processes(MARKS.run)
    folder = file.run_folder(session.id, MARKS.run)
    assert list(folder.rglob("*.parquet")) == [process.path(folder, "ranges")]
    assert notices[-1] == "Running the program again, to read the marks."
    assert statuses[-1].extra_pass.activity == "Reading the marks"


def test_an_opened_run_has_its_tables(scripted):
    file, session = recorded(marked(scripted))
    trace = open_run(file, session).trace
    assert (len(trace.query("FROM ranges")), len(trace.query("FROM kernels"))) == (1, 2)


def test_it_is_not_run_unless_it_is_wanted(scripted):
    _, session = recorded(replace(marked(scripted), all_api_calls=False))
    assert (session.extra_passes, session.problems()) == ((), [])


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("", "Nothing was marked."),
        (
            "sync; ${MARK_STEPS:+exit 3}; :",
            "The mark pass did not finish (exit code 3), so later kernels have no marks.",
        ),
    ],
)
def test_its_failure_is_told_in_its_own_words_and_leaves_the_session_complete(scripted, steps, message):
    _, session = recorded(marked(scripted, steps))
    (problem,) = session.problems()
    assert problem.message.startswith(message)
    assert session.complete


def test_a_session_says_if_it_never_ran_or_was_lost(scripted):
    file, session = recorded(marked(scripted, ""))
    never_ran = replace(session, extra_passes=())
    assert [problem.code for problem in never_ran.problems()] == ["no_mark_pass"]

    file.change(lambda project: project.with_session(session.with_outcome(Outcome(MARKS.run, pending=True))))
    (recovered,) = read_recovered(file, Progress()).sessions
    assert [problem.code for problem in recovered.problems()] == ["marks_lost"]


def test_a_project_with_an_unknown_pass_is_refused(scripted):
    file, _ = recorded(marked(scripted, ""))
    with pytest.raises(cpj.BrokenProject, match='knows no pass "later"'):
        cpj.parse(file.path.read_bytes().replace(b'name="mark"', b'name="later"'), file.path)


def test_a_project_with_one_pass_twice_is_refused(scripted):
    file, _ = recorded(marked(scripted, ""))
    data = file.path.read_bytes().replace(b"</session>", b'<pass name="mark"/></session>')
    with pytest.raises(cpj.BrokenProject, match="this pass twice"):
        cpj.parse(data, file.path)


def test_one_rank_cannot_ask_for_it(scripted):
    with pytest.raises(CudaprofError, match=r"Marks need a second run.*record --all-api-calls -- mpirun"):
        recorded(marked(scripted), rank=Rank("job", 0, 2))
