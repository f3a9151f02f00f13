import pytest
from support import calls_by_name, problem_codes, query

import cudaprof
from cudaprof.sessions.recording import storing

PHASES = [
    "init",
    "launch:before:3",
    "copy:80",
    "push:wanted",
    "launch:inside:4",
    "push:nested",
    "launch:inside:1",
    "copy:16",
    "pop",
    "pop",
    "launch:between:2",
    "profiler:1",
    "launch:profiled:6",
    "profiler:0",
    "push:wanted",
    "graph:node:3",
    "pop",
    "launch:after:5",
    "sync",
]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"nvtx_range": "wanted"}, {"inside": 5, "node": 3, "memcpy HtoD": 1}),
        ({"profiler_api": True}, {"profiled": 6}),
        ({"take": 2}, {"before": 2}),
        ({"skip": 2, "take": 3}, {"before": 1, "inside": 2, "memcpy HtoD": 1}),
        ({"skip": 17}, {"node": 2, "after": 5}),
        ({"skip": 22, "take": 100}, {"after": 2}),
        ({"nvtx_range": "wanted", "skip": 4, "take": 2}, {"inside": 1, "node": 1, "memcpy HtoD": 1}),
    ],
)
def test_only_the_selected_work_is_kept(scripted, options, expected):
    profile = cudaprof.record([scripted, *PHASES], **options)
    assert (calls_by_name(profile), profile.warnings) == (expected, [])
    assert query(profile, "SELECT count(*) FROM kernels WHERE call_ns IS NULL") == [(0,)]


def test_work_belongs_to_the_range_it_was_launched_in_whenever_it_ran(scripted):
    script = ["push:r", "init", "launch:slow:2:900000", "pop", "launch:outside:3", "sync"]
    assert calls_by_name(cudaprof.record([scripted, *script], nvtx_range="r")) == {"slow": 2}


def test_delay_and_duration_keep_a_span_and_let_the_program_finish(scripted):
    script = [
        "init",
        "launch:early:2",
        "sleep:2400",
        "launch:wanted:3",
        "sleep:2600",
        "launch:late:4",
        "sync",
        "say:done",
    ]
    profile = cudaprof.record([scripted, *script], delay=2, duration=2.8)
    assert (calls_by_name(profile), profile.output, profile.exit_status) == ({"wanted": 3}, "done\n", 0)


@pytest.mark.parametrize(("options", "start"), [({"profiler_api": True}, ["launch:x:500"]), ({"take": 5}, [])])
def test_the_collector_itself_leaves_out_what_is_far_from_the_selection(scripted, monkeypatch, options, start):
    monkeypatch.setattr(storing, "cut", lambda *_: None)
    script = ["profiler:1", "launch:k:5", "profiler:0", "sleep:3000", "launch:x:500", "sync"]
    profile = cudaprof.record([scripted, "init", *start, *script], **options)
    assert calls_by_name(profile) == {"k": 5}


@pytest.mark.parametrize("options", [{"nvtx_range": "absent"}, {"skip": 24}, {"delay": 1000}])
def test_a_selection_that_matches_nothing_says_so(scripted, options):
    profile = cudaprof.record([scripted, *PHASES], **options)
    assert problem_codes(profile) == {"no_cuda_work"}
    assert "Recording was limited to work" in profile.warnings[0]
