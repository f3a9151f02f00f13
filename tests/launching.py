"""Starts ranks as launchers do. They run one after another, so a quick one always ends before a slow one starts."""

import os
import shlex
import subprocess

from support import calls_by_name, cudaprof_json

import cudaprof as api

# What torchrun gives its workers if it has a fixed port. Every run has the same.
TORCHRUN = {"TORCHELASTIC_RUN_ID": "none", "MASTER_ADDR": "head", "MASTER_PORT": "29500", "GROUP_RANK": "0"}
# What DeepSpeed, accelerate and the operators of Kubernetes give.
WITHOUT_RUN_ID = {"MASTER_ADDR": "head", "MASTER_PORT": "29500"}


def launch(command, ranks, size, ids=TORCHRUN, variables=()):
    """A new process starts these ranks of a job. `command` is for the shell, or a list of words."""
    command = command if isinstance(command, str) else shlex.join(command)
    exported = " ".join(f"{name}={value}" for name, value in ids.items())
    starts = "".join(f"{exported} RANK={rank} WORLD_SIZE={size} {command}\n" for rank in ranks)
    run_script(f"set -e\n{starts}true", variables)


def run_script(script, variables=(), shell="sh"):
    subprocess.run([shell, "-c", script], env=os.environ | dict(variables), stdin=subprocess.DEVNULL, check=True)


def calls_of_sessions(source):
    """Returns the calls of each kernel, for each session of a project or folder."""
    names = [session["name"] for session in cudaprof_json("sessions", source)["sessions"]]
    return [calls_by_name(api.open(f"{source}::{name}")) for name in names]
