"""Looks at a folder of spools again and again, off the UI thread."""

import threading
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QObject, Qt, Signal

from cudaprof.analysis.live.picture import Phase, Picture
from cudaprof.errors import CudaprofError, explain
from cudaprof.gui.look.short_names import ShortNames
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Cancelled, Progress

LOOK_EVERY_S = 0.5
# The wait after a look is at least this many times the CPU time that it took.
_REST = 4


@dataclass(frozen=True)
class Sight:
    """A picture, with the short forms of its kernels' names."""

    picture: Picture
    short_names: ShortNames

    @classmethod
    def of(cls, picture: Picture) -> "Sight":
        return cls(picture, ShortNames(leader.name for leader in picture.leaders or ()))


class Following(QObject):
    """Follows one folder at a time. `sight` is the last of that folder, and `seen` tells of a new one."""

    seen = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.sight: Sight | None = None
        self._follower: _Follower | None = None
        self._stopped: list[_Follower] = []
        self._is_shut_down = False

    def follow(self, folder: Path | None, style: NameStyle, is_wanted: bool) -> None:
        if self._follower and self._follower.folder != folder:
            self._stop()
        if folder and not self._follower and not self._is_shut_down:
            self._follower = _Follower(folder, style, self)
            self._follower.seen.connect(self._on_sight)
        if self._follower:
            self._follower.style = style
            self._follower.is_wanted = is_wanted

    def shut_down(self) -> None:
        self._is_shut_down = True
        self._stop()
        for follower in self._stopped:
            follower.wait()

    def _stop(self) -> None:
        for ended in [follower for follower in self._stopped if follower.wait(0)]:
            self._stopped.remove(ended)
            ended.deleteLater()
        if self._follower:
            self._follower.stop()
            self._stopped.append(self._follower)
        self._follower = None
        self.sight = None

    def _on_sight(self, sight: Sight) -> None:
        self.sight = sight
        self.seen.emit()


class _Follower(QObject):
    """Follows one folder until `stop`. It is no task, since the status bar would never be at rest.

    It looks only while `is_wanted`, and afterwards goes on where it was.
    """

    seen = Signal(object)
    _looked = Signal(object)

    def __init__(self, folder: Path, style: NameStyle, parent: QObject) -> None:
        super().__init__(parent)
        self.folder = folder
        self.style = style
        self.is_wanted = True
        self._is_stopped = threading.Event()
        self._progress = Progress()
        self._looked.connect(self._pass_on, Qt.ConnectionType.QueuedConnection)
        self._thread = threading.Thread(target=self._run, name="cudaprof: Following the recording")
        self._thread.start()

    def stop(self) -> None:
        """Asks the thread to end, without waiting for it. Nothing more is `seen`."""
        self._is_stopped.set()
        self._progress.cancel()

    def wait(self, timeout_s: float | None = None) -> bool:
        """Returns whether the thread has ended."""
        self._thread.join(timeout_s)
        return not self._thread.is_alive()

    def _pass_on(self, sight: Sight) -> None:
        if not self._is_stopped.is_set():
            self.seen.emit(sight)

    def _run(self) -> None:
        from cudaprof.sessions.recording.watching import Watch

        watch = Watch(self.folder)
        wait_s = 0.0
        with suppress(Cancelled):
            while not self._is_stopped.wait(wait_s):
                began_s = time.thread_time()
                try:
                    if self.is_wanted:
                        self._looked.emit(Sight.of(watch.look(self.style, self._progress)))
                except Cancelled:
                    raise
                except (CudaprofError, OSError) as error:
                    self._looked.emit(_failure(explain(error)))
                except Exception as error:
                    traceback.print_exc()
                    self._looked.emit(_failure(f"cudaprof met an error of its own: {error!r}."))
                    return
                wait_s = max(LOOK_EVERY_S, _REST * (time.thread_time() - began_s))


def _failure(cause: str) -> Sight:
    return Sight.of(Picture(Phase.RECORDING, remark=f"The recording goes on, but cannot be shown. {cause}"))
