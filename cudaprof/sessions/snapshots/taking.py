"""Takes a snapshot of a job that stands by, and stores it as a session."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from cudaprof.analysis.incidents.hang import hang
from cudaprof.analysis.incidents.incident import Incident
from cudaprof.collector.standby.asking import Asking
from cudaprof.collector.standby.signs import has_flight_recorder
from cudaprof.errors import CudaprofError
from cudaprof.project.file import ProjectFile, new_session
from cudaprof.project.model import Occasion, Session
from cudaprof.project.snapshot_turns import snapshot_turn
from cudaprof.sessions.importing import Planned, add_sessions
from cudaprof.sessions.snapshots.gathering import Draft, gather
from cudaprof.sessions.snapshots.jobs import Job, described_gpus
from cudaprof.sessions.snapshots.spans import SETTLING_S
from cudaprof.sessions.snapshots.tidying import forget_ended
from cudaprof.system.files import PRIVATE
from cudaprof.system.progress import Progress
from cudaprof.trace.manifest import Manifest
from cudaprof.trace.selection import Selection, require_seconds

USUAL_S = 5
# A request reaches the collectors within this time, so the recording goes on for so much longer than is wanted.
_MARGIN_S = 0.1
# To count steps, a first look is taken after this long. Looking ends once no further step has shown for the other time.
_FIRST_LOOK_S = 1
_LONGEST_SEARCH_S = 300
# The first step is not whole, the second has the cost of waking, and the last is cut off.
_SPARE_STEPS = 3


class NobodyAnswers(CudaprofError):
    """No process of the job has woken."""


@dataclass(frozen=True)
class Length:
    """How much of the future to store. With neither, a flight recorder gives its past, and any other job `USUAL_S`."""

    seconds: float | None = None
    steps: int | None = None

    def __post_init__(self) -> None:
        require_seconds("snapshot's length", self.seconds)
        if self.steps is not None and self.steps < 1:
            raise CudaprofError(f"A snapshot needs 1 step or more, not {self.steps}.")
        if self.seconds and self.steps:
            raise CudaprofError("Give the snapshot's length in seconds or in steps, not both.")


def take_snapshot(file: ProjectFile, job: Job, length: Length, name: str | None, progress: Progress) -> Session:
    """Stores a snapshot that the user asked for. Whatever goes wrong, the collectors go back to sleep."""
    file.read_or_new().require_free_name(name)
    with _drafted(file, job, length, progress) as draft:
        incident = hang(draft.trace(), draft.until_ns - draft.origin_ns, progress) if draft.is_past else None
        return _store(file, job, draft, name, Occasion.REQUEST, incident, progress)


def take_if_confirmed(
    file: ProjectFile, job: Job, occasion: Occasion, confirm: Callable[[Draft], Incident | None], progress: Progress
) -> Session | None:
    """Looks at the flight recorder's past, and stores it only if `confirm` finds something there."""
    with _drafted(file, job, Length(), progress) as draft:
        incident = confirm(draft)
        return _store(file, job, draft, None, occasion, incident, progress) if incident else None


@contextmanager
def _drafted(file: ProjectFile, job: Job, length: Length, progress: Progress) -> Iterator[Draft]:
    """Gives the snapshot's tables, in a folder that lasts as long as the context."""
    with file.adding([], job.access), snapshot_turn(file, progress):
        scratch = file.snapshot_folder
        try:
            scratch.mkdir(PRIVATE)
            yield _draft(job, length, scratch, progress)
        except OSError as error:
            raise file.write_error(error) from error


def _draft(job: Job, length: Length, scratch: Path, progress: Progress) -> Draft:
    with job.mailbox.turn(progress), job.mailbox.opened() as exchange:
        is_past = length == Length() and has_flight_recorder(exchange(None))
        seconds = length.seconds or USUAL_S
        asking = Asking(exchange, wants_more=not is_past, progress=progress)
        with asking.standing():
            asking.await_waking()
            if not asking.answers:
                raise NobodyAnswers(
                    f'No process of "{job.name}" answers. It has not started CUDA yet, is stopped or has ended, '
                    "or its folder was moved or copied."
                )
            if length.steps:
                _record_steps(
                    asking, lambda: gather(job, asking, scratch, progress).count_steps(progress), length.steps
                )
            elif not is_past:
                _record(asking, SETTLING_S + seconds + _MARGIN_S)
            asking.stop()
            gathered = gather(job, asking, scratch, progress)
            forget_ended(job.mailbox, asking.names, progress)
    # The collectors are asleep again.
    if is_past:
        return gathered.past(progress)
    if length.steps:
        return gathered.steps(length.steps, progress)
    return gathered.seconds(seconds, progress)


def _record(asking: Asking, seconds: float) -> None:
    asking.wait("Recording the snapshot", seconds, lambda: asking.have_all_ended, shows_share=True)


def _record_steps(asking: Asking, count_so_far: Callable[[], int], count: int) -> None:
    """Records until there are enough steps. Only an analysis can tell that, so it takes a look now and then."""
    recorded_s = 0.0
    most_found = 0
    give_up_s: float = _LONGEST_SEARCH_S
    more_s: float = _FIRST_LOOK_S
    while True:
        _record(asking, more_s)
        recorded_s += more_s
        if asking.have_all_ended:
            return
        found = count_so_far()
        if found > most_found:
            most_found = found
            give_up_s = recorded_s + _LONGEST_SEARCH_S
        if found >= count + _SPARE_STEPS or recorded_s >= give_up_s:
            return
        # Looking takes time too, during which the recording goes on. So this errs on the long side.
        more_s = recorded_s * ((count + _SPARE_STEPS + 1) / found - 1) if found else recorded_s
        more_s = min(more_s, give_up_s - recorded_s)


def _store(
    file: ProjectFile,
    job: Job,
    draft: Draft,
    name: str | None,
    occasion: Occasion,
    incident: Incident | None,
    progress: Progress,
) -> Session:
    suffix = "snapshot" if occasion is Occasion.REQUEST else occasion
    session = new_session(f"{job.name}-{suffix}", snapshot=occasion, note=incident.text if incident else "")
    if job.settings:
        selection = Selection(
            _seconds(draft.from_ns - draft.origin_ns), _seconds(draft.until_ns - draft.from_ns) or None
        )
        session = replace(session, settings=job.settings.of_snapshot(selection))
    else:
        session = replace(session, imported_from=job.name)

    def move_tables(folder: Path, _: Progress) -> Manifest:
        for table_folder in draft.folder.iterdir():
            shutil.move(table_folder, folder)
        devices = described_gpus(job, draft.manifest.devices)
        return replace(draft.manifest, devices=devices, tool=None if job.settings else "cupti")

    (stored,) = add_sessions(file, [Planned(session, move_tables)], name, progress, job.access)
    return stored


def _seconds(time_ns: int) -> float:
    return max(round(time_ns / 1e9, 3), 0)
