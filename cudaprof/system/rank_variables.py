"""The environment variables in which launchers tell a process its rank, and which of them to believe."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

Variables = Mapping[str, str]


@dataclass(frozen=True)
class Convention:
    """The names of the variables that one family of launchers sets."""

    # This variable has the process's number, counting from 0.
    rank: str
    # This variable has the number of ranks.
    size: str
    # These variables, as far as they are set, are alike in all ranks of a job.
    job: tuple[str, ...]
    # If this variable is set, no rerun gets the same values in the `job` variables.
    unique: str = ""


_TORCHRUN_ID = "TORCHELASTIC_RUN_ID"
_OPEN_MPI_KEY = "OMPI_MCA_orte_precondition_transports"
_SLURM_STEP = ("SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT")

OPEN_MPI = Convention(
    rank="OMPI_COMM_WORLD_RANK",
    size="OMPI_COMM_WORLD_SIZE",
    job=("PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", _OPEN_MPI_KEY),
    unique=_OPEN_MPI_KEY,
)
# MPICH and the libraries that derive from it use these.
PMI = Convention(
    rank="PMI_RANK",
    size="PMI_SIZE",
    job=("PMI_KVSNAME", "PMI_JOBID", "PBS_JOBID", *_SLURM_STEP),
    unique="SLURM_STEP_ID",
)
SLURM = Convention(rank="SLURM_PROCID", size="SLURM_STEP_NUM_TASKS", job=_SLURM_STEP, unique="SLURM_STEP_ID")
# torchrun, DeepSpeed, accelerate, Kubernetes operators and programs that start their own workers all use these.
TORCH = Convention(
    rank="RANK",
    size="WORLD_SIZE",
    job=(_TORCHRUN_ID, "MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RESTART_COUNT"),
)


def number_in(variables: Variables, name: str) -> int | None:
    """Returns the variable's value, or None if it is unset or no plain number."""
    text = variables.get(name, "")
    return int(text) if re.fullmatch("[0-9]{1,9}", text) else None


def is_under_torchrun(variables: Variables) -> bool:
    return _TORCHRUN_ID in variables


def is_torch_worker(variables: Variables) -> bool:
    """Tells whether RANK numbers one worker. Otherwise it may number a whole host, which starts several."""
    return "LOCAL_RANK" in variables or is_under_torchrun(variables)


def shows_torch_job(variables: Variables) -> bool:
    """Tells whether anything but RANK and WORLD_SIZE, which people also export themselves, points to such a job."""
    return is_torch_worker(variables) or any(name in variables for name in TORCH.job)


def without_torch_rank(variables: Variables) -> Variables:
    """Returns the variables as if no launcher had set RANK, so that only those of MPI and Slurm count."""
    return {name: value for name, value in variables.items() if name != TORCH.rank}


def innermost_convention(variables: Variables) -> Convention | None:
    """Returns the convention of the launcher nearest to the process, or None if no launcher gave it a rank.

    Launchers may be nested, as in `srun torchrun train.py`, and the process then inherits the variables of each.
    """
    torch_size = _job_size(TORCH, variables)
    if torch_size and is_under_torchrun(variables):
        return TORCH
    outer = _convention_of_mpi_or_slurm(variables)
    if not outer:
        # Programs for a single GPU ask for WORLD_SIZE=1, which makes no job.
        return TORCH if torch_size > 1 else None
    # An inner launcher multiplies the ranks. If there are no more, RANK only copies the outer rank or was exported.
    return TORCH if torch_size > _job_size(outer, variables) else outer


def _convention_of_mpi_or_slurm(variables: Variables) -> Convention | None:
    """Prefers MPI, whose launcher may run within a step of Slurm."""
    if _job_size(OPEN_MPI, variables):
        return OPEN_MPI
    if _job_size(PMI, variables):
        return PMI
    # `srun --pty bash` gives an interactive shell a step of one task, which makes no job.
    if _job_size(SLURM, variables) > 1:
        return SLURM
    return None


def _job_size(convention: Convention, variables: Variables) -> int:
    """Returns the number of ranks by this convention, or 0 unless both its rank and its size are set."""
    if number_in(variables, convention.rank) is None:
        return 0
    return number_in(variables, convention.size) or 0
