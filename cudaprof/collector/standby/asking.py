"""One request for a snapshot, from its first word to its withdrawal."""

import itertools
import os
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from cudaprof.collector.standby.mailboxes import Exchange
from cudaprof.collector.standby.signs import Answer, State, answers_in
from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress

_BEAT_S = 0.05
# A process answers within 0.2 s, unless it is stopped, dead or behind a slow file system.
ANSWER_WAIT_S = 3
# How long the GPU has to finish what was launched for the snapshot.
_DRAIN_WAIT_S = 20
# A damaged name may hold a number that `os.strerror` would refuse.
_ERRNO_MASK = 0xFFFF


class Asking:
    """Keeps a request alive from a thread, and gathers the answers. Collectors go back to sleep once it is gone."""

    def __init__(self, exchange: Exchange, wants_more: bool, progress: Progress) -> None:
        self._exchange = exchange
        self._wants_more = wants_more
        self._progress = progress
        self._id = 1 + secrets.randbelow(10**15)
        self._is_over = threading.Event()
        self._failure: Exception | None = None
        # The processes that were there when the request was made. None until that is known.
        self.first_stems: set[str] | None = None
        # The files that the job's folders had at the last look.
        self.names: list[str] = []
        # By stem. A listing may miss a file that is being renamed, so the last word of each process is remembered.
        self._answers: dict[str, Answer] = {}

    @contextmanager
    def standing(self) -> Iterator[None]:
        beater = threading.Thread(target=self._beat, name="cudaprof-request")
        beater.start()
        try:
            yield
        finally:
            self._is_over.set()
            beater.join()

    @property
    def answers(self) -> list[Answer]:
        """The answers of the processes that have woken for this request."""
        return [answer for answer in self._answers.values() if answer.request_id == self._id and answer.awake_ns]

    @property
    def silent_stems(self) -> list[str]:
        """The processes that stand by, or were killed while they did, and have not woken."""
        return sorted(self._answers.keys() - {answer.stem for answer in self.answers})

    @property
    def have_all_ended(self) -> bool:
        return all(answer.state is State.DONE for answer in self.answers)

    def await_waking(self) -> None:
        """Returns once every process is awake, or the others have been waited for long enough."""
        self.wait("Waking the collector", ANSWER_WAIT_S, self._are_all_awake)

    def _are_all_awake(self) -> bool:
        return self.first_stems is not None and not self.first_stems.intersection(self.silent_stems)

    def stop(self) -> None:
        """Ends the recording, and waits until its events are written."""
        self._wants_more = False
        self.wait("Waiting for the GPU's last work", _DRAIN_WAIT_S, lambda: self.have_all_ended)

    def wait(self, doing: str, seconds: float, is_enough: Callable[[], bool], shows_share: bool = False) -> None:
        """Waits at most so long. Raises if the request or a collector has failed, or if the user cancels."""
        started_s = time.monotonic()
        while True:
            elapsed_s = time.monotonic() - started_s
            self._progress.report(doing, min(elapsed_s / seconds, 1) if shows_share else None)
            self._raise_any_failure()
            if is_enough() or elapsed_s >= seconds:
                return
            time.sleep(_BEAT_S / 2)

    def _raise_any_failure(self) -> None:
        if self._failure:
            raise self._failure
        for answer in self._answers.values():
            if answer.request_id == self._id and answer.errno:
                cause = os.strerror(answer.errno & _ERRNO_MASK)
                raise CudaprofError(f"The snapshot could not be written: {cause}. The program runs on undisturbed.")

    def _beat(self) -> None:
        try:
            self._note(answers_in(self._exchange(None)))
            for beat in itertools.count():
                verb = "record" if self._wants_more else "stop"
                self.names = self._exchange(f"{self._id} {verb} {beat}")
                self._note(answers_in(self.names))
                if self._is_over.wait(_BEAT_S):
                    break
        except (CudaprofError, OSError) as error:
            self._failure = error
        with suppress(CudaprofError, OSError):  # The request would lapse anyway.
            self._exchange("")

    def _note(self, listed: list[Answer]) -> None:
        latest = {answer.stem: answer for answer in listed}
        for answer in self.answers:
            if latest.get(answer.stem, answer).asked_ns != answer.asked_ns:
                raise CudaprofError(
                    "The program has dropped the snapshot, since another was asked for, or since it heard nothing "
                    "from here for five seconds. It runs on. Take the snapshot again."
                )
        self._answers = self._answers | latest
        if self.first_stems is None:
            self.first_stems = set(latest)
