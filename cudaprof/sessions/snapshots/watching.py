"""Watches a flight recorder's alarms, and stores a snapshot for each new kind of trouble.

An alarm is only the collector's suspicion. The recorded seconds are analysed, and kept only if that confirms it.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from cudaprof.collector.standby.signs import Alarm, AlarmKind, alarms_in
from cudaprof.errors import CudaprofError, explain
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Occasion, Session
from cudaprof.sessions.snapshots.jobs import Job, job_of_session
from cudaprof.sessions.snapshots.tidying import EndedRings
from cudaprof.system.progress import Cancelled, Progress

if TYPE_CHECKING:
    from cudaprof.analysis.incidents.incident import Incident
    from cudaprof.sessions.snapshots.gathering import Draft

# Snapshots that nobody asked for must not fill the disk.
MOST_SNAPSHOTS = 20
# Trouble at a known line is stored again only if it is this many times worse.
_WORSE_FACTOR = 2
_POLL_S = 0.25
# Other ranks raise their alarms meanwhile, and a program that dies of its trouble has its last seconds stored anyway.
_DELAY_S = 1.5
# After a look, it rests this many times as long as the look took. So it takes little of the job's CPU.
_REST_FACTOR = 3
# A look may have waited for a long snapshot of the user's.
_LONGEST_REST_S = 60
_RECONNECT_S = 2
# How long a ring is taken to be, if the job's settings are not known.
_USUAL_RING_S = 600
_OCCASIONS = {
    AlarmKind.HANG: Occasion.HANG,
    AlarmKind.MEMORY: Occasion.OUT_OF_MEMORY,
    AlarmKind.PAUSE: Occasion.SLOW_STEP,
}


class AlarmWatch:
    """Follows one job until `progress` is cancelled. `on_notice` is told of each snapshot, and of each failure once."""

    def __init__(self, file: ProjectFile, job: Job, on_notice: Callable[[str], None], progress: Progress) -> None:
        self._file = file
        self._job = job
        self._on_notice = on_notice
        self._progress = progress
        self._shown: set[Alarm] = set()
        self._waiting: list[Alarm] = []
        # Each kind rests by itself, so that false alarms of slow steps do not let other trouble leave the ring.
        self._next_look_s = dict.fromkeys(AlarmKind, 0.0)
        # The size of the worst incident that is stored, for each occasion and cause.
        self._worst: dict[tuple[Occasion, str], int] = {}
        self._stored_count = 0
        self._last_failure = ""
        ring_s = job.settings.flight_recorder_s if job.settings else None
        self._ended_rings = EndedRings(ring_s or _USUAL_RING_S)

    def run(self) -> None:
        """Ends only by raising `Cancelled`."""
        while True:
            # The job's folder may not exist yet, or the connection to its host may be lost for a while.
            with suppress(CudaprofError, OSError), self._job.mailbox.opened() as exchange:
                while True:
                    self.act_on(exchange(None))
                    self._sleep(_POLL_S)
            self._sleep(_RECONNECT_S)

    def act_on(self, names: list[str]) -> None:
        """Takes the names of the files that the job's folders have now."""
        if spent := self._ended_rings.spent_files(names, time.monotonic()):
            self._job.mailbox.remove_if_ended(spent, self._progress)
        if self._stored_count >= MOST_SNAPSHOTS:
            return
        self._note(set(alarms_in(names)))
        for kind in _OCCASIONS:
            if self._is_waiting(kind) and time.monotonic() >= self._next_look_s[kind]:
                self._look_at(kind)
                return

    def _is_waiting(self, kind: AlarmKind) -> bool:
        return any(alarm.kind is kind for alarm in self._waiting)

    def _sleep(self, seconds: float) -> None:
        woken = threading.Event()
        with self._progress.interruptible(woken.set):
            woken.wait(seconds)

    def _note(self, shown: set[Alarm]) -> None:
        for alarm in shown - self._shown:
            if not self._is_waiting(alarm.kind):
                self._next_look_s[alarm.kind] = max(self._next_look_s[alarm.kind], time.monotonic() + _DELAY_S)
            self._waiting.append(alarm)
        self._shown = shown

    def _look_at(self, kind: AlarmKind) -> None:
        # These import NumPy, Arrow and DuckDB, which a job that never has trouble need not wait for.
        from cudaprof.sessions.snapshots.taking import NobodyAnswers, take_if_confirmed
        from cudaprof.trace.allocators import return_free_memory

        alarms = [alarm for alarm in self._waiting if alarm.kind is kind]
        self._waiting = [alarm for alarm in self._waiting if alarm.kind is not kind]
        worst_before = dict(self._worst)
        started_s = time.monotonic()
        try:
            stored = take_if_confirmed(
                self._file, self._job, _OCCASIONS[kind], lambda draft: self._news(draft, alarms), self._progress
            )
        except NobodyAnswers:
            return
        except (CudaprofError, OSError) as error:
            self._worst = worst_before  # Trouble that could not be stored is still news.
            if explain(error) != self._last_failure:
                self._on_notice(f"The flight recorder could not store a snapshot. {explain(error)}")
            self._last_failure = explain(error)
            return
        finally:
            return_free_memory()
            rest_s = min(_REST_FACTOR * (time.monotonic() - started_s), _LONGEST_REST_S)
            self._next_look_s[kind] = time.monotonic() + rest_s
        if stored:
            self._announce(stored)

    def _announce(self, stored: Session) -> None:
        self._stored_count += 1
        self._last_failure = ""
        note = " ".join(stored.note.splitlines())
        self._on_notice(f'The flight recorder has stored the session "{stored.name}". {note}')
        if self._stored_count == MOST_SNAPSHOTS:
            self._on_notice(
                f"The flight recorder has stored {MOST_SNAPSHOTS} snapshots, and from now on only on request."
            )

    def _news(self, draft: "Draft", alarms: list[Alarm]) -> "Incident | None":
        """Returns the incident behind the alarms, unless one like it is stored already."""
        from cudaprof.sessions.snapshots.confirming import incident_in

        incident = incident_in(draft, alarms, self._progress)
        if not incident:
            return None
        key = (_OCCASIONS[alarms[0].kind], incident.cause)
        if incident.size < _WORSE_FACTOR * self._worst.get(key, 0):
            return None
        self._worst[key] = incident.size
        return incident


@contextmanager
def watching(file: ProjectFile, session: Session, on_notice: Callable[[str], None]) -> Iterator[None]:
    """Watches the flight recorder of a session's program from a thread, for as long as the context lasts."""
    progress = Progress()

    def watch() -> None:
        try:
            AlarmWatch(file, job_of_session(file, session, progress), on_notice, progress).run()
        except Cancelled:
            pass
        except (CudaprofError, OSError) as error:
            on_notice(f"The flight recorder stores only on request and at the end. {explain(error)}")

    thread = threading.Thread(target=watch, name="cudaprof-flight")
    thread.start()
    try:
        yield
    finally:
        progress.cancel()
        thread.join()
