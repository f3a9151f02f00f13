"""Removes what ended processes leave in the folder of a job that runs on, such as a server's workers."""

from collections.abc import Sequence

from cudaprof.collector.standby.mailboxes import Mailbox
from cudaprof.collector.standby.signs import answers_in, stem_of
from cudaprof.system.progress import Progress

# So many rings of ended processes are always kept, and two more for each process that the job has run at once.
_LEAST_KEPT_RINGS = 8
_KEPT_GENERATIONS = 2


def forget_ended(mailbox: Mailbox, names: Sequence[str], progress: Progress) -> None:
    """Removes the signs of processes that were killed or ended during a snapshot, so that no later one waits for them.

    Their events go too, unless those are a flight recorder's. Call it while a request stands: if a living process
    is taken for ended, as where locks reach only one host, it shows its sign again when the request is withdrawn.
    """
    sleepers = {answer.stem for answer in answers_in(names) if not answer.has_ring}
    signs = [name for name in names if name.endswith(".state")]
    events = [name for name in names if name.endswith(".events") and stem_of(name) in sleepers]
    mailbox.remove_if_ended([*signs, *events], progress)


class EndedRings:
    """Chooses the rings to remove, so that a job that keeps starting processes does not fill the disk.

    A *ring* is the events that one process's flight recorder holds.
    The latest are kept, since they may show a crash. So is all that was there at the first look, which may be an
    earlier run's, and all that ended in the last `kept_s` seconds.
    """

    def __init__(self, kept_s: float) -> None:
        self._kept_s = kept_s
        self._earlier_stems: set[str] | None = None
        self._most_living = 0
        # When each process was first seen to have ended, the earliest first.
        self._ended_s: dict[str, float] = {}

    def spent_files(self, names: Sequence[str], now_s: float) -> list[str]:
        living = {answer.stem for answer in answers_in(names)}
        ended = {stem_of(name) for name in names if name.endswith(".events")} - living
        if self._earlier_stems is None:
            self._earlier_stems = ended
        self._most_living = max(self._most_living, len(living))

        self._ended_s = {stem: time_s for stem, time_s in self._ended_s.items() if stem in ended}
        for stem in sorted(ended - self._earlier_stems):
            self._ended_s.setdefault(stem, now_s)
        kept_count = _LEAST_KEPT_RINGS + _KEPT_GENERATIONS * self._most_living
        oldest = list(self._ended_s)[:-kept_count]
        spent = {stem for stem in oldest if now_s - self._ended_s[stem] >= self._kept_s}
        for stem in spent:
            del self._ended_s[stem]  # If it cannot be removed, it is not tried again at once.
        return [name for name in names if stem_of(name) in spent]
