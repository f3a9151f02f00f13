import os
import socket
from pathlib import Path

import pytest
from filelock import Timeout
from support import wait_for

from cudaprof.system import locks

LOCK = Path("run.lock")
MARK = Path("run.claim")


def test_a_mark_is_kept_fresh_without_ever_being_emptied(monkeypatch):
    monkeypatch.setattr(locks, "_TOUCH_EVERY_S", 0.01)
    with locks.claimed(LOCK):
        monkeypatch.setattr(Path, "write_bytes", lambda *_: None)
        os.utime(MARK, (0, 0))
        wait_for(lambda: locks.is_fresh(MARK), seconds=20)
        assert MARK.read_text() == socket.gethostname()


def test_only_another_hosts_fresh_mark_holds_the_lock():
    MARK.write_text("elsewhere")
    with pytest.raises(Timeout), locks.claimed(LOCK):
        pass
    MARK.write_text(socket.gethostname())
    with locks.claimed(LOCK):
        pass
    assert not MARK.exists()
