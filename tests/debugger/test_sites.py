import errno
from contextlib import closing
from unittest.mock import Mock

import pytest

from cudaprof.collector.command import plain_command
from cudaprof.collector.settings import Settings
from cudaprof.debugger.errors import Refused
from cudaprof.debugger.sites import start_gdb
from cudaprof.system.remote.ssh import Host


def test_a_terminal_is_refused_if_ssh_cannot_start(server, monkeypatch):
    site = start_gdb(plain_command(Settings("./scripted", host=server.name)), print)
    with site.process, closing(site), monkeypatch.context() as patch:
        patch.setattr(Host, "start", Mock(side_effect=OSError(errno.EMFILE, "Too many open files")))
        with pytest.raises(Refused, match="cannot be opened: Too many open files"):
            site.open_terminal()
