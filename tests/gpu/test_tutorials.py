"""Follows each tutorial word for word, with the commands that its page shows.

Run with `-s` to see what they print, which is where the pages' output comes from.
"""

import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from examples import examples_of
from support import CUDAPROF, ROOT

pytestmark = [pytest.mark.gpu, pytest.mark.alone]


@dataclass(frozen=True)
class Outcome:
    command: str
    exit_status: int
    output: str


def install_programs(folder):
    """Makes `python` and `cudaprof` those of the running tests, for a PATH that begins with the folder."""
    for name, command in {"python": [sys.executable], "cudaprof": CUDAPROF}.items():
        (folder / name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        (folder / name).chmod(0o755)


def follow(page_name):
    """Runs a page's commands in one shell, so that `cd` and `$?` work as they do for a reader."""
    notes = Path("notes").absolute()
    notes.mkdir()
    install_programs(notes)
    commands = [example.command for example in examples_of(page_name)]
    script = []
    for number, command in enumerate(commands):
        script.append(f'{{ {command}; }} > "$NOTES/{number}.output" 2>&1')
        script.append(f'status=$?; echo $status > "$NOTES/{number}.status"; (exit $status)')
    environment = os.environ | {"NOTES": str(notes), "PATH": f"{notes}:{os.environ['PATH']}"}
    subprocess.run(["bash", "-c", "\n".join(script)], env=environment, stdin=subprocess.DEVNULL, check=False)

    outcomes = []
    for number, command in enumerate(commands):
        exit_status = int((notes / f"{number}.status").read_text())
        output = (notes / f"{number}.output").read_text()
        print(f"$ {command}\n{output}", end="")
        outcomes.append(Outcome(command, exit_status, output))
    return outcomes


def failed_commands(outcomes):
    return [outcome.command for outcome in outcomes if outcome.exit_status]


def assert_shown_and_printed(page_name, outcomes, *phrases):
    page = (ROOT / "docs" / f"{page_name}.md").read_text()
    printed = "".join(outcome.output for outcome in outcomes)
    assert [phrase for phrase in phrases if phrase not in page] == []
    assert [phrase for phrase in phrases if phrase not in printed] == []


def test_the_pytorch_loop_gets_faster():
    outcomes = follow("tutorial-pytorch")
    assert failed_commands(outcomes) == []
    assert_shown_and_printed(
        "tutorial-pytorch",
        outcomes,
        "1. The GPU waits for the CPU",
        "> train.py:41  noise = ",
        "2. Needless synchronization",
        "> train.py:49  return sum(",
        "after against before: faster",
        "train.py:41  gone",
    )


def test_the_kernel_gets_faster():
    outcomes = follow("tutorial-kernel")
    assert failed_commands(outcomes) == []
    assert_shown_and_printed(
        "tutorial-kernel",
        outcomes,
        "It is bound by memory",
        "brighten.cu:13 moves 8.0 times the sectors",
        "brighten.cu:13  float pixel = ",
        "after against before: faster",
        "coalescing 12% → 100%",
    )


def test_the_gate_stops_the_slow_change_and_passes_the_harmless_one():
    outcomes = follow("tutorial-ci")
    [slow_gate, _] = [outcome.command for outcome in outcomes if "--fail-above" in outcome.command]
    assert failed_commands(outcomes) == [slow_gate]
    assert [outcome.output for outcome in outcomes if outcome.command == "echo $?"] == ["1\n", "0\n"]
    assert_shown_and_printed("tutorial-ci", outcomes, "new against base: slower", "the gate failed")
