"""A real sshd on loopback, behind a line that can be cut."""

import os
import secrets
import shutil
import socket
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")


class Line:
    """It breaks, and stays down, once `budget` bytes have come from the host."""

    def __init__(self, start_sshd):
        self.budget, self.is_down, self.received, self._ends = float("inf"), False, 0, []
        self._start_sshd, self._listener = start_sshd, socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        with suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                if self.is_down:
                    near.close()
                    continue
                near.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                far, theirs = socket.socketpair()
                with theirs:
                    threading.Thread(target=self._start_sshd(theirs).wait, daemon=True).start()
                self._ends += [near, far]
                for ends in ((near, far, False), (far, near, True)):
                    threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source, target, counts):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                self.received += len(data) * counts
                if self.received > self.budget:
                    self.budget = float("inf")
                    self.cut(stays_down=True)
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def cut(self, stays_down=False):
        self.is_down, ends, self._ends = stays_down, self._ends, []
        for end in ends:
            with end, suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.cut(stays_down=True)
        with self._listener:
            self._listener.shutdown(socket.SHUT_RDWR)


class Server:
    """Its home is `home`. The `ssh` in `folder` reaches it as `name`, and checks its key."""

    def __init__(self, folder, line):
        self.name, self.folder, self.home, self.line = f"gpu-{secrets.token_hex(3)}", folder, folder / "home", line

    @property
    def runs(self):
        return list(self.home.glob(".cache/cudaprof/runs/*"))


@contextmanager
def serving(folder, variables):
    (folder / "home").mkdir(parents=True)
    with suppress(OSError):
        os.makedirs("/run/sshd", exist_ok=True)  # noqa: PTH103
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    environment = {"HOME": folder / "home", "PATH": os.environ["PATH"]} | variables
    (folder / "sshd_config").write_text(f"""
        HostKey {folder}/host
        AuthorizedKeysFile {folder}/user.pub
        StrictModes no
        PasswordAuthentication no
        SetEnv {" ".join(f'"{key}={value}"' for key, value in environment.items())}
        ForceCommand cd; echo Welcome; eval "$SSH_ORIGINAL_COMMAND"
    """)

    def start_sshd(end):
        command = [SSHD, "-i", "-f", folder / "sshd_config", "-E", folder / "sshd.log"]
        return subprocess.Popen(command, stdin=end, stdout=end)

    with ExitStack() as stack:
        stack.callback((line := Line(start_sshd)).close)
        (folder / "known_hosts").write_text(f"[127.0.0.1]:{line.port} {(folder / 'host.pub').read_text()}")
        (folder / "config").write_text(f"""
            HostName 127.0.0.1
            Port {line.port}
            IdentityFile {folder}/user
            UserKnownHostsFile {folder}/known_hosts
            StrictHostKeyChecking yes
            BatchMode yes
            KexAlgorithms curve25519-sha256
        """)
        (folder / "ssh").write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {folder}/config "$@"\n')
        (folder / "ssh").chmod(0o755)
        yield Server(folder, line)
