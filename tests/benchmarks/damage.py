"""Flips single bits in the tables of a project's last session, and counts what the commands then do.

python tests/benchmarks/damage.py PROJECT [FLIPS [SEED]]. It works on a copy.
"""

import collections
import importlib
import os
import random
import shutil
import sys
import tempfile
import traceback
from pathlib import Path

from cudaprof.cli.main import BAD_INPUT, main
from cudaprof.project.file import ProjectFile

COMMANDS = (["summary"], ["findings"], ["table", "kernels"], ["table", "api"], ["table", "calls"])


def run_commands(project, output):
    """Returns the first exit status that is not 0. They run in a forked process, since damage may crash it."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    with output.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    status = 0
    for name, *arguments in COMMANDS:
        sys.argv = ["cudaprof", name, str(project), *arguments, "--format", "json"]
        try:
            main()
        except SystemExit as ending:
            status = ending.code
        except Exception:
            traceback.print_exc()
            status = 1
        if status:
            break
    sys.stdout.flush()
    os._exit(status or 0)


def count_outcomes(original, flips, seed, scratch):
    copy = ProjectFile(scratch / "copy.cpj")
    shutil.copyfile(original.path, copy.path)
    shutil.copytree(original.data_folder, copy.data_folder)
    tables = sorted(copy.session_folder(copy.read().sessions[-1].id).rglob("*.parquet"))
    output = scratch / "output"
    assert run_commands(copy.path, output) == 0, output.read_text()
    healthy_output = output.read_bytes()
    chance = random.Random(seed)
    outcomes = collections.Counter()
    for _ in range(flips):
        table = chance.choice(tables)
        healthy = table.read_bytes()
        damaged = bytearray(healthy)
        damaged[chance.randrange(len(damaged))] ^= 1 << chance.randrange(8)
        table.write_bytes(damaged)
        status = run_commands(copy.path, output)
        table.write_bytes(healthy)
        if status == BAD_INPUT:
            outcomes["clear error"] += 1
        elif status:
            outcomes["traceback or crash"] += 1
            print(table.parent.name, status, output.read_text(errors="replace").splitlines()[-3:], flush=True)
        elif output.read_bytes() == healthy_output:
            outcomes["same results"] += 1
        else:
            outcomes["other results"] += 1
    return outcomes


if __name__ == "__main__":
    for module in ("numpy", "pyarrow.parquet", "pyarrow.compute", "cudaprof.sessions.opening"):
        importlib.import_module(module)  # Once here is quicker than in each fork.
    flips = int(sys.argv[2]) if len(sys.argv) > 2 else 120
    seed = int(sys.argv[3]) if len(sys.argv) > 3 else 1
    with tempfile.TemporaryDirectory() as folder:
        tempfile.tempdir = folder  # The forks end without removing their temporary folders.
        print(dict(count_outcomes(ProjectFile.named(sys.argv[1]), flips, seed, Path(folder))))
