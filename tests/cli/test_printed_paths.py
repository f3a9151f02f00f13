"""A path that is printed for a script is usable, whatever bytes its name has."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest
from support import CUDAPROF, calls_by_name

import cudaprof as api

LATIN_1 = os.fsdecode(b"caf\xe9")


@pytest.mark.parametrize("command", ["sample", "manual"])
def test_a_printed_path_exists(command):
    printed = subprocess.run([*CUDAPROF, command, LATIN_1], capture_output=True, check=True).stdout
    assert Path(os.fsdecode(printed.removesuffix(b"\n"))).is_file()


def test_a_program_records_by_the_variables_of_env(scripted, cupti_double):
    script = f'eval "$({shlex.join([*CUDAPROF, "env", LATIN_1])})"; {scripted} init launch:scale:3'
    subprocess.run(["sh", "-c", script], check=True)
    assert calls_by_name(api.open(Path(LATIN_1, "spool"))) == {"scale": 3}
