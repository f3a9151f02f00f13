"""What the collectors say through the names of the files in a spool folder.

A *stem* is the name of a process's spool without its suffix. All files of that process begin with it.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

_STEM = r"(\d{1,10}-\d{1,19})"
_NUMBER = r"\.(\d{1,19})"
_ANSWER = re.compile(rf"{_STEM}\.(idle|waking|awake|draining|done){_NUMBER * 5}\.([01])\.state", re.ASCII)
_ALARM = re.compile(rf"{_STEM}\.(pause|hang|memory){_NUMBER * 2}\.alarm", re.ASCII)
# A spool, or one of the segments that hold the events of a process that stands by.
DATA_FILE = re.compile(rf"{_STEM}(\.spool|{_NUMBER}\.events)", re.ASCII)


class State(StrEnum):
    IDLE = "idle"
    WAKING = "waking"
    AWAKE = "awake"
    DRAINING = "draining"  # It waits for the work that was launched for the snapshot.
    DONE = "done"


@dataclass(frozen=True)
class Answer:
    """How far a process has come with a request. Its times are by its host's clock, and 0 if they are yet to come."""

    stem: str
    state: State
    request_id: int
    asked_ns: int
    awake_ns: int
    stopped_ns: int
    # The number of the error that ended its snapshot, or 0.
    errno: int
    # Whether the process has a flight recorder.
    has_ring: bool


class AlarmKind(StrEnum):
    PAUSE = "pause"  # A kernel that runs regularly was absent for long.
    HANG = "hang"
    MEMORY = "memory"  # An allocation failed.


@dataclass(frozen=True)
class Alarm:
    """Something that a flight recorder has noticed between two times, by its host's clock."""

    stem: str
    kind: AlarmKind
    start_ns: int
    end_ns: int

    @property
    def length_ns(self) -> int:
        return self.end_ns - self.start_ns


def stem_of(name: str) -> str:
    return name.partition(".")[0]


def pid_of(stem: str) -> int:
    return int(stem.partition("-")[0])


def answers_in(names: Iterable[str]) -> list[Answer]:
    answers = []
    for match in filter(None, map(_ANSWER.fullmatch, names)):
        stem, state, *numbers, has_ring = match.groups()
        request_id, asked_ns, awake_ns, stopped_ns, errno = map(int, numbers)
        answers.append(Answer(stem, State(state), request_id, asked_ns, awake_ns, stopped_ns, errno, has_ring == "1"))
    return answers


def alarms_in(names: Iterable[str]) -> list[Alarm]:
    alarms = []
    for match in filter(None, map(_ALARM.fullmatch, names)):
        stem, kind, start_ns, end_ns = match.groups()
        alarms.append(Alarm(stem, AlarmKind(kind), int(start_ns), int(end_ns)))
    return alarms


def has_flight_recorder(names: Iterable[str]) -> bool:
    return any(answer.has_ring for answer in answers_in(names))


def is_of_a_process(name: str) -> bool:
    """Tells whether a file is one that a collector makes."""
    return any(pattern.fullmatch(name) for pattern in (DATA_FILE, _ANSWER, _ALARM))
