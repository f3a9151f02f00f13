"""Runs programs/long_job.py under a recorder, and gives it orders."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from support import CUDAPROF, PROGRAMS, wait_for

from cudaprof.project.file import ProjectFile

SCRIPT = PROGRAMS / "long_job.py"
PROGRAM = [sys.executable, str(SCRIPT)]
TWO_RANKS = ["sh", "-c", 'for r in 0 1; do RANK=$r WORLD_SIZE=2 MASTER_PORT=1 "$@" & done; wait', "sh", *PROGRAM]


def line_of(name):
    lines = SCRIPT.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"# {name}"))


def query(profile, sql):
    return [tuple(row.values()) for row in profile.sql(sql).to_pylist()]


def lines_by_kernel(profile):
    return set(query(profile, "SELECT DISTINCT k.name, user_line FROM kernels k LEFT JOIN stacks USING (stack_id)"))


def usual_lines():
    return {(name, line_of(name)) for name in ("forward", "captured", "update")}


@dataclass
class LongJob:
    process: subprocess.Popen
    folder: Path
    ranks: int

    def order(self, order, rank=0):
        (self.folder / f"{order}-{rank}").touch()

    def stop(self):
        for rank in range(self.ranks):
            self.order("stop", rank)
        return self.process.wait(60)

    def files(self, pattern):
        return sorted(self.folder.rglob(pattern))

    def await_sleep(self):
        def is_asleep():
            return len(self.files("*.idle.*.state")) == self.ranks and not self.files("*.events")

        wait_for(is_asleep)

    def await_session(self, name):
        def find():
            return next((found for found in ProjectFile.named("cudaprof").read().sessions if found.name == name), None)

        wait_for(find)
        return find()


@contextmanager
def started(command, ranks=1, folder=None, **options):
    folder = folder or Path.cwd()
    with Path("job.log").open("w") as log:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **options)
    try:
        wait_for(lambda: process.poll() is not None or len(list(folder.glob("ready-*"))) == ranks)
        assert process.poll() is None, Path("job.log").read_text()
        yield LongJob(process, folder, ranks)
    finally:
        for pid_file in folder.glob("ready-*"):
            with suppress(ProcessLookupError):
                os.kill(int(pid_file.read_text()), signal.SIGTERM)
        process.wait(60)


def recorded(*options, program=PROGRAM, **more):
    return started([*CUDAPROF, "record", "-q", "-s", "job", *map(str, options), "--", *program], **more)
