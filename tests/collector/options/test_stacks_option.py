from pathlib import Path

import cudaprof
from cudaprof.project.file import ProjectFile
from cudaprof.reports.properties import session_section
from cudaprof.trace.needs import Need

SHOW_VARIABLE = ["sh", "-c", 'echo "$CUDAPROF_STACKS"']


def test_stacks_are_recorded_unless_switched_off_and_a_rerun_keeps_the_choice(scripted):
    assert cudaprof.record(SHOW_VARIABLE).output == "1\n"
    assert cudaprof.record(SHOW_VARIABLE, stacks=False).output == "0\n"
    assert 'stacks="false"' in Path("cudaprof.cpj").read_text()
    assert cudaprof.rerun("cudaprof.cpj").output == "0\n"


def test_a_session_from_before_stacks_does_not_claim_any(counted_project):
    for session in ProjectFile(counted_project).read().sessions:
        assert "Stacks" not in dict(session_section(session).rows)
    assert Need.STACKS not in cudaprof.open(counted_project)._opened.trace.offers
