"""Recognises that a process is one rank of many, and names their common job.

For `mpirun -n 2 ./run.sh`, where the script starts train.py, the processes are:

    mpirun                The *launcher*. It starts a process for each rank.
    ├─ run.sh             The *task* of rank 0: the first process with that number in its variables.
    │  └─ train.py        It inherits the variables, and so is of rank 0 too.
    └─ run.sh             The task of rank 1.
       └─ train.py

A process's variables give its rank and its job. A rerun may get the very same variables, so the task and the launcher
are noted too. They come from the process's *lineage*, which lists the process, its parent, and so on upwards.
roster.py tells runs apart by them.
"""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from cudaprof.system.lineage import Ancestor, our_lineage
from cudaprof.system.rank_variables import (
    PMI,
    TORCH,
    Convention,
    Variables,
    innermost_convention,
    is_torch_worker,
    is_under_torchrun,
    number_in,
    shows_torch_job,
    without_torch_rank,
)

_MPI_AGENTS = ("mpirun", "orterun", "orted", "prterun", "prte", "prted", "hydra_pmi_proxy")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_JOB_ID_CHARACTERS = 16


@dataclass(frozen=True)
class Rank:
    """A process's place in a job. Whatever the system does not show is None."""

    # An id that all ranks of the job have. A rerun may have it too.
    job: str
    # This rank's number, counting from 0, and how many ranks the job has.
    number: int
    size: int
    # The name of the variable that holds the number.
    variable: str = ""
    # No rerun can have the same `job`.
    is_unique: bool = False
    # The task's `Ancestor.identity`.
    task: str | None = None
    # The task is not the process itself but a script above it, which may run further programs.
    is_in_script: bool = False
    # The launcher's `Ancestor.identity`. The launcher is the task's parent.
    launcher: str | None = None
    # The launcher is an *agent*, such as torchrun or mpirun, which serves one run only. A script might start several.
    is_of_agent: bool = False
    # torchrun runs an agent on each host, and calls that a node. This is the node's number.
    node: int | None = None
    # When the launcher started, or when the task did if no launcher is known.
    launched_ns: int | None = None
    # If launchers are nested, as in `srun torchrun train.py`, this is the rank that srun gave to torchrun.
    outer: "Rank | None" = None


def find_rank(environment: Variables = os.environ) -> Rank | None:
    """Returns the rank under which this process records, or None if it is part of no job."""
    if not shows_torch_job(environment):
        environment = without_torch_rank(environment)
    if not innermost_convention(environment):
        return None  # This spares most recordings the reading of their lineage.
    rank = rank_of(environment, our_lineage())
    if rank and rank.variable == TORCH.rank and not is_torch_worker(environment):
        return _rank_among_hosts(rank, environment)
    return rank


def _rank_among_hosts(rank: Rank, variables: Variables) -> Rank:
    """Returns the rank of a recorder that has RANK but is no worker, and so may record all workers of its host.

    WORLD_SIZE then counts the workers of all hosts, and not the recorders.
    """
    if rank.outer:
        return rank.outer
    hosts = number_in(variables, "PET_NNODES")  # Kubeflow sets this.
    return replace(rank, size=hosts or rank.size)


def rank_of(variables: Variables, lineage: Sequence[Ancestor]) -> Rank | None:
    """Returns the rank of the process that had these variables and this lineage, which may be empty."""
    convention = innermost_convention(variables)
    if not convention:
        return None
    rank = _rank_by(convention, variables, lineage)
    if convention is not TORCH:
        return rank

    # MPI or Slurm may have started the launcher that set RANK.
    outer = rank_of(without_torch_rank(variables), lineage)
    if outer and not is_under_torchrun(variables) and _is_merely_inherited(rank, outer, lineage):
        return outer
    return replace(rank, outer=outer)


def _is_merely_inherited(rank: Rank, outer: Rank, lineage: Sequence[Ancestor]) -> bool:
    """Tells whether the outer rank's task had RANK already, in which case no launcher within that task set it."""
    if not rank.task or not outer.task:
        return False
    youngest_first = [ancestor.identity for ancestor in lineage]
    return youngest_first.index(rank.task) >= youngest_first.index(outer.task)


def _rank_by(convention: Convention, variables: Variables, lineage: Sequence[Ancestor]) -> Rank:
    """Returns the rank that the variables of this convention give, without regard to any launcher around it."""
    task, launcher = _task_and_launcher(convention, variables, lineage)
    rank = Rank(
        job=_job_id(convention, variables, lineage, launcher),
        number=int(variables[convention.rank]),
        size=int(variables[convention.size]),
        variable=convention.rank,
        is_unique=convention.unique in variables,
    )
    if task:
        rank = replace(rank, task=task.identity, is_in_script=task is not lineage[0], launched_ns=task.started_ns)
    if launcher:
        node = _torchrun_node(convention, variables)
        is_agent = node is not None or launcher.executable in _MPI_AGENTS
        rank = replace(
            rank, launcher=launcher.identity, launched_ns=launcher.started_ns, is_of_agent=is_agent, node=node
        )
    if _mpich_port(convention, lineage):
        # Slurm's ids are not unique here, since one step may run MPICH's launcher many times. That launcher starts
        # each host's ranks without waiting for the other hosts, so a late start is no sign of a rerun either.
        rank = replace(rank, is_unique=False, launched_ns=None)
    return rank


def _task_and_launcher(
    convention: Convention, variables: Variables, lineage: Sequence[Ancestor]
) -> tuple[Ancestor | None, Ancestor | None]:
    """Walks up the lineage to the last process that has this rank, and returns it and its parent, as far as known."""
    if not lineage:
        return None, None
    task = lineage[0]
    for parent in lineage[1:]:
        if parent.is_prompt_of(task):
            break  # Someone typed the command, so no launcher started it.
        has_same_rank = all(
            parent.variables.get(name) == variables[name] for name in (convention.rank, convention.size)
        )
        if not has_same_rank:
            return task, parent
        task = parent
    return task, None


def _torchrun_node(convention: Convention, variables: Variables) -> int | None:
    if convention is TORCH and is_under_torchrun(variables):
        return number_in(variables, "GROUP_RANK")
    return None


def _mpich_port(convention: Convention, lineage: Sequence[Ancestor]) -> str | None:
    """Returns the port to which all hosts of the job report, or None unless MPICH's launcher started it."""
    if convention is PMI:
        for ancestor in lineage:
            if ancestor.hydra_port:
                return ancestor.hydra_port
    return None


def _job_id(
    convention: Convention, variables: Variables, lineage: Sequence[Ancestor], launcher: Ancestor | None
) -> str:
    """Returns a hash of what all ranks of the job have in common."""
    shared_texts = _texts_that_name_job(convention, variables, lineage)
    if not shared_texts and convention is not TORCH:
        # No variable names the job, so its launcher must do. RANK is often set by a script of each rank's own.
        shared_texts = [launcher.identity if launcher else ""]
    size = int(variables[convention.size])
    digest = hashlib.sha256(ascii([size, *shared_texts]).encode()).hexdigest()
    return digest[:_JOB_ID_CHARACTERS]


def _texts_that_name_job(convention: Convention, variables: Variables, lineage: Sequence[Ancestor]) -> list[str]:
    if port := _mpich_port(convention, lineage):
        return [port]
    texts = [variables[name] for name in convention.job if name in variables]
    if convention is TORCH and lineage and variables.get("MASTER_ADDR") in _LOOPBACK:
        texts.append(lineage[0].machine)  # Jobs on other machines have the same loopback address.
    return texts
