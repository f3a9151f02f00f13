"""Recognises that a process is one rank of many, and names their common job."""

import hashlib
import os
import re
import socket
from collections.abc import Mapping
from dataclasses import dataclass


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
        # MPICH's launcher names no job, but its ranks on one host share a parent.
        parent = [socket.gethostname(), str(os.getppid())] if environment is os.environ else []
        names = [environment[key] for key in launcher.job if key in environment] or parent
        return Rank(hashlib.sha256(repr(names).encode()).hexdigest()[:16], int(number), int(size))
    return None
