"""The rules of asking, timing, watching and tidying, without a job."""

import fcntl
import itertools
from pathlib import Path
from types import SimpleNamespace

import pytest
from traces import event, process, trace_of

from cudaprof.analysis.incidents.hang import hang
from cudaprof.analysis.incidents.incident import Incident
from cudaprof.collector.standby.asking import Asking
from cudaprof.collector.standby.mailboxes import LocalMailbox
from cudaprof.collector.standby.signs import Answer, State, has_flight_recorder
from cudaprof.errors import CudaprofError
from cudaprof.readers.spool.segments import Joined
from cudaprof.sessions.snapshots import confirming, taking, watching
from cudaprof.sessions.snapshots.jobs import Job
from cudaprof.sessions.snapshots.spans import timing_of
from cudaprof.sessions.snapshots.tidying import EndedRings, forget_ended
from cudaprof.system.progress import Progress

MS = 10**6
S = 10**9


def timing(*processes, late=()):
    """Each process is its host, and when it saw the request, woke and stopped, in ms. `late` has some indices."""
    answers = []
    spools = []
    for number, (host, *times_ms) in enumerate(processes):
        answers.append(Answer(f"{number}-1", State.DONE, 7, *(time_ms * MS for time_ms in times_ms), 0, False))
        spools.append(Joined(Path(f"{number}-1.spool"), host, 1, False, 1, 1))
    found = timing_of(answers, spools, {f"{number}-1" for number in range(len(processes)) if number not in late})
    return found.awake_ns // MS, found.stopped_ns // MS, [found.skew_ns(spool) // MS for spool in spools]


def test_a_span_makes_up_for_unequal_clocks_but_not_for_jitter():
    hosts = [("a", 9000, 9100, 11000), ("b", 69000, 69200, 71050), ("c", 9070, 9150, 11020), ("d", 2000, 2100, 4000)]
    assert timing(*hosts) == (9200, 11050, [0, 60_000, 0, -7000])


@pytest.mark.parametrize("host", ["a", "b"])
def test_a_process_that_begins_during_a_snapshot_moves_neither_the_span_nor_a_clock(host):
    assert timing(("a", 9000, 9100, 11000), (host, 10500, 10600, 11000), late=[1]) == (9100, 11000, [0, 0])


def test_a_request_that_the_job_has_dropped_fails():
    looks = itertools.count()

    def exchange(request):
        if request and next(looks) == 0:
            return [f"1-1.awake.{request.split()[0]}.5.6.0.0.0.state"]
        return ["1-1.idle.0.0.0.0.0.0.state"]

    asking = Asking(exchange, wants_more=True, progress=Progress())
    with asking.standing(), pytest.raises(CudaprofError, match="has dropped the snapshot"):
        asking.wait("Recording", 60, lambda: False)


def test_a_flight_recorder_is_known_while_it_answers_another_request():
    assert has_flight_recorder(["1-1.done.7.5.6.8.0.1.state"])
    assert not has_flight_recorder(["1-1.idle.0.0.0.0.0.0.state", "2-1.5.events"])


@pytest.mark.parametrize(
    ("steps_after", "least_s", "most_s"),
    [
        (lambda _: 0, 300, 300),
        (lambda seconds: min(int(seconds), 4), 300, 330),  # The loop ends.
        (lambda seconds: int(seconds // 100), 1300, 1500),
    ],
)
def test_steps_are_awaited_for_as_long_as_more_come(steps_after, least_s, most_s):
    waits_s = []
    asking = SimpleNamespace(have_all_ended=False, wait=lambda _, seconds, *__, **___: waits_s.append(seconds))
    taking._record_steps(asking, lambda: steps_after(sum(waits_s)), 10)
    assert least_s <= sum(waits_s) <= most_s


def test_an_idle_process_beside_a_busy_one_is_no_hang():
    idle = process(kernels=[event("warm", 0, S)])
    busy = process(kernels=[event("step", 98 * S, 99 * S)])
    waiting = process(kernels=[event("step", 0, 10 * S), event("stuck", None, None)])
    assert hang(trace_of(idle, busy), 100 * S, Progress()) is None
    assert hang(trace_of(idle, busy), 104 * S, Progress(), least_ns=30 * S) is None
    assert "no kernel for 40" in hang(trace_of(idle, busy), 139 * S, Progress()).text
    assert "no kernel for 40" in hang(trace_of(waiting, busy), 50 * S, Progress()).text


@pytest.fixture
def alarm(monkeypatch):
    """Gives a function that shows a watch an alarm, behind which is an incident. It returns the watch's notices."""
    for name in ("_DELAY_S", "_REST_FACTOR"):
        monkeypatch.setattr(watching, name, 0)
    notices = []
    watch = watching.AlarmWatch(None, Job("job", LocalMailbox([]), 0, tuple), notices.append, Progress())
    times_ns = itertools.count()

    def show(cause, size, kind="pause", is_disk_full=False, again=False):
        def take_if_confirmed(_file, _job, _occasion, confirm, _progress):
            incident = confirm(None)
            if incident and is_disk_full:
                raise CudaprofError("Full.")
            return incident and SimpleNamespace(name=cause, note=incident.text)

        monkeypatch.setattr(taking, "take_if_confirmed", take_if_confirmed)
        monkeypatch.setattr(confirming, "incident_in", lambda *_: Incident("One.\nTwo.", cause, size))
        notices.clear()
        watch.act_on([f"1-1.{kind}.{0 if again else next(times_ns)}.9.alarm"])
        return notices

    return show


def test_trouble_is_stored_again_only_if_it_is_new_or_twice_as_bad(alarm):
    assert alarm("a", 100) == ['The flight recorder has stored the session "a". One. Two.']
    assert not alarm("b", 100, again=True)
    assert not alarm("a", 199)
    assert alarm("a", 200)
    assert not alarm("a", 399)
    assert alarm("b", 1)
    assert alarm("a", 1, kind="hang")


def test_trouble_that_met_a_full_disk_is_told_once_and_is_still_news(alarm):
    assert alarm("a", 100, is_disk_full=True) == ["The flight recorder could not store a snapshot. Full."]
    assert not alarm("a", 100, is_disk_full=True)
    assert alarm("a", 100)


def test_the_rest_after_a_slow_step_does_not_hold_up_other_trouble(alarm, monkeypatch):
    monkeypatch.setattr(watching, "_REST_FACTOR", 10**9)
    assert alarm("a", 1)
    assert not alarm("b", 1)
    assert alarm("c", 1, kind="memory")


def test_a_watch_stores_only_so_many_snapshots(alarm):
    counts = [len(alarm(str(number), 1)) for number in range(watching.MOST_SNAPSHOTS + 2)]
    assert counts == [1] * (watching.MOST_SNAPSHOTS - 1) + [2, 0, 0]


def test_the_rings_of_the_oldest_ended_processes_go_but_not_those_of_an_earlier_run():
    def files_of(pid):
        return [f"{pid}-1.spool", f"{pid}-1.5.events"]

    rings = EndedRings(kept_s=30)
    names = [*files_of(100), *files_of(200), "200-1.idle.0.0.0.0.0.1.state", "request"]
    assert rings.spent_files(names, now_s=0) == []
    for pid in range(12, 0, -1):
        names += files_of(pid)
        assert rings.spent_files(names, now_s=1) == []
    assert rings.spent_files(names, now_s=31) == [*files_of(12), *files_of(11)]


def test_only_ended_processes_are_forgotten_and_their_rings_stay():
    kept = ["1-1.spool", "1-1.5.events", "1-1.done.7.5.6.8.0.0.state", "2-1.spool", "3-1.spool", "3-1.5.events"]
    names = [*kept, "2-1.5.events", "2-1.awake.7.5.6.0.0.0.state", "3-1.idle.0.0.0.0.0.1.state"]
    Path("job").mkdir()
    for name in names:
        Path("job", name).touch()
    with Path("job/1-1.spool").open() as living:
        fcntl.flock(living, fcntl.LOCK_EX)
        forget_ended(LocalMailbox([Path("job")]), names, Progress())
    assert {path.name for path in Path("job").iterdir()} == set(kept)
