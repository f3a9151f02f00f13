"""Runs a script in a PID namespace of its own, where a signal that goes astray can harm nothing else."""

import shlex
import subprocess

import pytest
from support import CUDAPROF

_UNSHARE = "unshare --pid --fork --kill-child --mount-proc"
# `stranger PID` starts a process that has nothing to do with cudaprof, with that pid and as the leader of a group.
_FUNCTIONS = f"""
cudaprof() {{ {shlex.join(CUDAPROF)} "$@"; }}
await() {{ until eval "$1"; do sleep 0.02; done; }}
is_alive() {{ grep -qs '^State:.[RSD]' /proc/$1/status; }}
report() {{ if is_alive $2; then echo "$1 lives"; else echo "$1 is gone"; fi; }}
stranger() {{
    until [ "$stranger" = $1 ]; do
        echo $(($1 - 1)) >/proc/sys/kernel/ns_last_pid
        setsid sleep 600 &
        stranger=$!
    done
}}
"""

needs_namespaces = pytest.mark.skipif(
    subprocess.run(f"{_UNSHARE} --net --uts true", shell=True, capture_output=True).returncode != 0,
    reason="needs the right to make namespaces",
)


def isolated(script, *options):
    """Returns the lines that the script prints. `options` are further ones for unshare."""
    command = [*_UNSHARE.split(), *options, "sh", "-c", _FUNCTIONS + script]
    # A process group would reach out of the namespace, so the script has a session of its own.
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, timeout=120, start_new_session=True
    )
    return done.stdout.splitlines()
