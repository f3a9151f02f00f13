"""Workers get the ranks that their innermost launcher meant."""

import os
import shlex
import subprocess

import pytest
from launching import WITHOUT_RUN_ID, launch, run_script
from support import CUDAPROF, cudaprof_json

NODE_VARIABLES = {
    "srun": "NODE={0} SLURM_PROCID={0} SLURM_STEP_NUM_TASKS=2 SLURM_JOB_ID=7 SLURM_STEP_ID=0",
    "mpirun": "NODE={0} OMPI_COMM_WORLD_RANK={0} OMPI_COMM_WORLD_SIZE=2 PMIX_NAMESPACE=job7",
    "kubernetes": "NODE={0} RANK={0} WORLD_SIZE=2 MASTER_ADDR=head MASTER_PORT=23456",
    "kubeflow": "NODE={0} RANK={0} WORLD_SIZE=8 PET_NNODES=2 MASTER_ADDR=head MASTER_PORT=23456",
    "srun with exports": "NODE={0} SLURM_PROCID={0} SLURM_STEP_NUM_TASKS=2 SLURM_JOB_ID=7 SLURM_STEP_ID=0 "
    "RANK=0 WORLD_SIZE=8 MASTER_ADDR=head",
}
# Variables, and arguments for the program.
WORKERS = {
    "deepspeed": ("RANK=$worker WORLD_SIZE=8", ""),
    "only RANK": ("RANK=$worker", ""),
    "lightning": ("NODE_RANK=$((worker / 4)) LOCAL_RANK=$((worker % 4))", ""),
    "set after cuInit": ("", "setenv:RANK:$worker setenv:WORLD_SIZE:8"),
}


def node_script(program, workers):
    """Four of eight workers, of which the sixth is slow."""
    variables, arguments = WORKERS[workers]
    work = "launch:k:20:$((worker == 5 ? 2000 : 1000)) sync"
    return (
        f"for worker in $(seq $((NODE * 4)) $((NODE * 4 + 3))); do {variables} {program} init {arguments} {work}; done"
    )


def ranks_and_straggler(source):
    ranks = cudaprof_json("ranks", source)
    (session,) = cudaprof_json("sessions", source)["sessions"]
    assert (session["ranks"], session["warnings"]) == (len(ranks["ranks"]), [])
    return [row["rank"] for row in ranks["ranks"]], ranks["straggler"]["rank"]


@pytest.mark.parametrize(
    ("outer", "workers"),
    [
        *(("srun", workers) for workers in WORKERS),
        ("mpirun", "deepspeed"),
        ("kubernetes", "lightning"),
        ("kubeflow", "deepspeed"),
        ("srun with exports", "only RANK"),
    ],
)
def test_workers_inside_a_recorder_on_each_node_are_ranks(scripted, outer, workers):
    for node in (0, 1):
        launched = dict(word.split("=") for word in NODE_VARIABLES[outer].format(node).split())
        script = node_script(scripted, workers)
        subprocess.run([*CUDAPROF, "record", "-q", "--", "sh", "-c", script], env=os.environ | launched, check=True)
    assert ranks_and_straggler("cudaprof.cpj") == ([*range(8)], 5)


@pytest.mark.parametrize("workers", WORKERS)
def test_workers_without_a_recorder_are_ranks(scripted, cupti_double, workers):
    tasks = [
        f"{NODE_VARIABLES['srun'].format(node)} sh -c {shlex.quote(node_script(scripted, workers))}\n"
        for node in (0, 1)
    ]
    run_script("".join(tasks) + "true", cudaprof_json("env")["variables"])
    assert ranks_and_straggler("cudaprof-env") == ([*range(8)], 5)


def test_recorders_that_only_have_rank_share_a_session(scripted):
    work = f"{scripted} init launch:k:20:$((1000 + RANK * 1000)) sync"
    launch([*CUDAPROF, "record", "-q", "--", "sh", "-c", work], [0, 1], 2, WITHOUT_RUN_ID)
    assert ranks_and_straggler("cudaprof.cpj") == ([0, 1], 1)


@pytest.mark.parametrize("size", ["2", "8"])
def test_a_rank_that_was_exported_for_all_tasks_does_not_count(scripted, cupti_double, size):
    variables = cudaprof_json("env")["variables"] | WITHOUT_RUN_ID | {"RANK": "0", "WORLD_SIZE": size}
    for task in (0, 1):
        run_script(f"{NODE_VARIABLES['srun'].format(task)} {scripted} init launch:k:20:{1000 << task} sync", variables)
    assert ranks_and_straggler("cudaprof-env") == ([0, 1], 1)
