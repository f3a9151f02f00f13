"""Recognises that a process is one rank of many, and names their common job.

A launcher, such as mpirun, srun or torchrun, starts a task for each rank, and gives it its number in a variable.
A lineage is a process followed by its ancestors. An agent is a launcher's process that serves only one run.
"""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from cudaprof.system.lineage import Ancestor, our_lineage


@dataclass(frozen=True)
class Rank:
    """A process's place in a job. A rerun may have the same `job`, so the other fields tell runs apart.

    Processes are named by their `Ancestor.identity`. Whatever the system does not show is None.
    """

    job: str
    number: int
    size: int
    # The variable that holds the number.
    variable: str = ""
    # The launcher gives no second run this job's ids.
    is_unique: bool = False
    # The process that was first given the number: this one, or else a script that may run further programs.
    task: str | None = None
    # The task is such a script.
    is_in_script: bool = False
    # The task's parent.
    launcher: str | None = None
    # That parent is an agent, such as torchrun or mpirun.
    is_of_agent: bool = False
    # torchrun's number for that agent.
    node: int | None = None
    # When the launcher started, or when the task did if no launcher is known.
    launched_ns: int | None = None
    # If MPI or Slurm started this rank's launcher, as in `srun torchrun`: the rank that it has there.
    outer: "Rank | None" = None


@dataclass(frozen=True)
class _Launcher:
    """The names of a launcher's variables. If the variable `unique` is set, the `job` variables identify one run."""

    rank: str
    size: str
    job: tuple[str, ...]
    unique: str = ""


_TORCHRUN_ID = "TORCHELASTIC_RUN_ID"
_OPEN_MPI_KEY = "OMPI_MCA_orte_precondition_transports"
_SLURM_STEP = ("SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT")
_OPEN_MPI = _Launcher(
    rank="OMPI_COMM_WORLD_RANK",
    size="OMPI_COMM_WORLD_SIZE",
    job=("PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", _OPEN_MPI_KEY),
    unique=_OPEN_MPI_KEY,
)
_PMI = _Launcher(
    rank="PMI_RANK",
    size="PMI_SIZE",
    job=("PMI_KVSNAME", "PMI_JOBID", "PBS_JOBID", *_SLURM_STEP),
    unique="SLURM_STEP_ID",
)
_SLURM = _Launcher(rank="SLURM_PROCID", size="SLURM_STEP_NUM_TASKS", job=_SLURM_STEP, unique="SLURM_STEP_ID")
# torchrun, DeepSpeed, accelerate, Kubernetes operators and programs that start their own workers all use these.
_TORCH = _Launcher(
    rank="RANK",
    size="WORLD_SIZE",
    job=(_TORCHRUN_ID, "MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RESTART_COUNT"),
)
_SIGNS_OF_TORCH_JOB = (*_TORCH.job, "LOCAL_RANK")
_MPI_AGENTS = ("mpirun", "orterun", "orted", "prterun", "prte", "prted", "hydra_pmi_proxy")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_JOB_ID_CHARACTERS = 16


def number_in(variables: Mapping[str, str], name: str) -> int | None:
    """Returns the variable's value, or None if it is unset or no plain number."""
    text = variables.get(name, "")
    return int(text) if re.fullmatch("[0-9]{1,9}", text) else None


def find_rank(environment: Mapping[str, str] = os.environ) -> Rank | None:
    """Returns the rank under which this process records, or None if it is part of no job."""
    # People export RANK themselves, so that alone makes no job.
    if not any(name in environment for name in _SIGNS_OF_TORCH_JOB):
        environment = _without_torch_rank(environment)
    if not _innermost_launcher(environment):
        return None
    rank = rank_of(environment, our_lineage())
    is_worker = "LOCAL_RANK" in environment or _TORCHRUN_ID in environment
    if not rank or rank.variable != _TORCH.rank or is_worker:
        return rank
    # This process has RANK but is no worker. It may record a whole node, while WORLD_SIZE counts the workers of all
    # nodes. Kubeflow gives the number of nodes in PET_NNODES.
    return rank.outer or replace(rank, size=number_in(environment, "PET_NNODES") or rank.size)


def rank_of(variables: Mapping[str, str], lineage: Sequence[Ancestor]) -> Rank | None:
    """Returns the rank of the process that had these variables and this lineage, which may be empty."""
    launcher = _innermost_launcher(variables)
    if not launcher:
        return None
    rank = Rank(
        job="",  # It is worked out last.
        number=int(variables[launcher.rank]),
        size=int(variables[launcher.size]),
        variable=launcher.rank,
        is_unique=launcher.unique in variables,
    )
    if lineage:
        rank = _with_lineage(rank, launcher, variables, lineage)
    if launcher is _TORCH:
        outer = rank_of(_without_torch_rank(variables), lineage)
        if outer and _TORCHRUN_ID not in variables and _is_inherited(rank, outer, lineage):
            return outer
        rank = replace(rank, outer=outer)
    names = _job_names(launcher, variables, lineage)
    if not names and launcher is not _TORCH:
        names = [rank.launcher or ""]
    digest = hashlib.sha256(ascii([rank.size, *names]).encode()).hexdigest()
    return replace(rank, job=digest[:_JOB_ID_CHARACTERS])


def _is_inherited(rank: Rank, outer: Rank, lineage: Sequence[Ancestor]) -> bool:
    """Tells whether RANK was set in the outer launcher's task or above it, and so is alike in all its processes."""
    if not rank.task or not outer.task:
        return False
    identities = [ancestor.identity for ancestor in lineage]
    # The later a process stands in the lineage, the older it is.
    return identities.index(rank.task) >= identities.index(outer.task)


def _without_torch_rank(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if name != _TORCH.rank}


def _innermost_launcher(variables: Mapping[str, str]) -> _Launcher | None:
    """Returns the launcher that gave the process its rank, if any did.

    A process sees the variables of every launcher around it, and those that someone exported.
    """
    sizes = {}
    for launcher in (_OPEN_MPI, _PMI, _SLURM, _TORCH):
        size = number_in(variables, launcher.size)
        if size and number_in(variables, launcher.rank) is not None:
            sizes[launcher] = size
    if _TORCH in sizes and _TORCHRUN_ID in variables:
        return _TORCH
    # `srun --pty bash` gives an interactive shell a step of one task, and programs for one GPU ask for WORLD_SIZE=1.
    launchers = [launcher for launcher in sizes if sizes[launcher] > 1 or launcher in (_OPEN_MPI, _PMI)]
    if not launchers:
        return None
    # RANK comes from an inner launcher only if WORLD_SIZE is larger than the other launcher's size. Otherwise it is
    # a copy of that launcher's rank, or was exported for all ranks.
    if _TORCH in launchers and sizes[_TORCH] > sizes[launchers[0]]:
        return _TORCH
    return launchers[0]


def _job_names(launcher: _Launcher, variables: Mapping[str, str], lineage: Sequence[Ancestor]) -> list[str]:
    """Returns the texts that all ranks of the job have in common."""
    if launcher is _PMI:
        for ancestor in lineage:
            if ancestor.hydra_port:
                return [ancestor.hydra_port]
    names = [variables[name] for name in launcher.job if name in variables]
    if launcher is _TORCH and lineage and variables.get("MASTER_ADDR") in _LOOPBACK:
        names.append(lineage[0].machine)  # Jobs on other machines have the same loopback address.
    return names


def _task_and_parent(
    launcher: _Launcher, variables: Mapping[str, str], lineage: Sequence[Ancestor]
) -> tuple[Ancestor, Ancestor | None]:
    """Returns the oldest process that has this rank, and the launcher above it if the lineage shows one."""
    task = lineage[0]
    for ancestor in lineage[1:]:
        if ancestor.is_prompt_of(task):
            break
        if any(ancestor.variables.get(name) != variables[name] for name in (launcher.rank, launcher.size)):
            return task, ancestor
        task = ancestor
    return task, None


def _with_lineage(rank: Rank, launcher: _Launcher, variables: Mapping[str, str], lineage: Sequence[Ancestor]) -> Rank:
    """Adds to a rank what the process's ancestors tell of its task and its launcher."""
    task, parent = _task_and_parent(launcher, variables, lineage)
    rank = replace(rank, task=task.identity, is_in_script=task is not lineage[0], launched_ns=task.started_ns)
    if parent:
        rank = replace(rank, launcher=parent.identity, launched_ns=parent.started_ns)
    if launcher is _PMI and any(ancestor.hydra_port for ancestor in lineage):
        # One step of Slurm may run mpiexec many times. And mpiexec starts each host's ranks without waiting for the
        # other hosts, so a launcher that started late is no sign of a rerun.
        rank = replace(rank, is_unique=False, launched_ns=None)
    if not parent:
        return rank
    node = number_in(variables, "GROUP_RANK")
    if launcher is _TORCH and _TORCHRUN_ID in variables and node is not None:
        return replace(rank, is_of_agent=True, node=node)
    return replace(rank, is_of_agent=parent.executable in _MPI_AGENTS)
