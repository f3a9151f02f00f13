"""Recognises that a process is one rank of many, and names their common job."""

import hashlib
import os
import re
import socket
from collections.abc import Mapping
from dataclasses import dataclass

from cudaprof.hardware.process_tree import commands_upwards


@dataclass(frozen=True)
class Rank:
    job: str
    number: int
    size: int


@dataclass(frozen=True)
class _Launcher:
    rank: str
    size: str
    job: tuple[str, ...]


# Innermost first: torchrun or mpirun inside a Slurm job sees Slurm's variables too.
_LAUNCHERS = (
    _Launcher(
        "RANK", "WORLD_SIZE", ("TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RESTART_COUNT")
    ),
    _Launcher(
        "OMPI_COMM_WORLD_RANK",
        "OMPI_COMM_WORLD_SIZE",
        ("PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "OMPI_MCA_orte_precondition_transports"),
    ),
    _Launcher("PMI_RANK", "PMI_SIZE", ("PMI_KVSNAME", "PMI_JOBID", "SLURM_JOB_ID", "SLURM_STEP_ID", "PBS_JOBID")),
    _Launcher("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", ("SLURM_JOB_ID", "SLURM_STEP_ID")),
)


def _hydra_job() -> list[str]:
    """MPICH's launcher names the job in no variable. But its proxies, one on each host, all report to one port."""
    for command in commands_upwards():
        if port := re.search(rb"hydra_pmi_proxy\0--control-port\0([^\0]+)", command):
            return [os.fsdecode(port[1])]
    return []


def find_rank(environment: Mapping[str, str] = os.environ) -> Rank | None:
    for launcher in _LAUNCHERS:
        number, size = environment.get(launcher.rank, ""), environment.get(launcher.size, "")
        if not all(re.fullmatch("[0-9]{1,9}", text) for text in (number, size)):
            continue
        # People export RANK themselves, and `srun --pty bash` gives an interactive shell a step of one task.
        if (launcher.rank == "RANK" and "TORCHELASTIC_RUN_ID" not in environment) or (
            launcher.rank == "SLURM_PROCID" and int(size) == 1
        ):
            continue
        names = [environment[key] for key in launcher.job if key in environment]
        if environment is os.environ:
            names = (_hydra_job() if launcher.rank == "PMI_RANK" else []) or names
            names = names or [socket.gethostname(), str(os.getppid())]
        return Rank(hashlib.sha256(repr(names).encode()).hexdigest()[:16], int(number), int(size))
    return None
