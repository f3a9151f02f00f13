"""Lets several running copies of train.py take turns of a few steps, so that a host's drift meets all of them alike."""

import os
import signal
import statistics
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

TRAIN = [sys.executable, str(Path(__file__).resolve().parent.parent / "programs/train.py"), "--paced"]
WARM_UP_STEPS = 40
STEPS_IN_TURN = 12


class Loop:
    def __init__(self, command):
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.pid = None

    def ask(self, steps):
        print(steps, file=self.process.stdin, flush=True)

    def answer(self):
        return [float(word) for word in self.process.stdout.readline().split()]

    def run(self, steps):
        self.ask(steps)
        return self.answer()


@contextmanager
def paced(contenders, cores, copies):
    """Gives the loops of each contender, which is a function from a copy's number to its command.

    Processes of one program differ by a percent or two for as long as they live, which is why there are copies.
    """
    loops = {name: [Loop(command(copy)) for copy in range(copies)] for name, command in contenders.items()}
    every = [loop for its_loops in loops.values() for loop in its_loops]
    for loop in every:
        loop.ask(WARM_UP_STEPS)
    for loop in every:
        loop.pid = int(loop.process.stdout.readline())
        loop.answer()
        subprocess.run(["taskset", "-acp", cores, str(loop.pid)], stdout=subprocess.DEVNULL, check=True)
    try:
        yield loops
    finally:
        for loop in every:
            os.kill(loop.pid, signal.SIGTERM)  # torch.profiler would take long to end.
        for loop in every:
            loop.process.communicate()


def take_turns(title, loops, rounds):
    """Prints and returns each contender's median step. The first steps of a turn meet cold caches, and do not count."""
    times_ms = {loop: [] for its_loops in loops.values() for loop in its_loops}
    for _ in range(rounds):
        for same_copy in zip(*loops.values(), strict=True):
            for loop in same_copy:
                times_ms[loop] += loop.run(STEPS_IN_TURN)[2:]
    print(f"\n{title}, {rounds} turns of {STEPS_IN_TURN} steps; ms for a step, and in each copy")
    medians = {}
    for name, its_loops in loops.items():
        of_copies = [statistics.median(times_ms[loop]) for loop in its_loops]
        medians[name] = statistics.mean(of_copies)
        against_first = medians[name] / next(iter(medians.values()))
        print(
            f"  {name:16} {medians[name]:7.3f}  {against_first:.3f}  {[round(ms, 2) for ms in of_copies]}", flush=True
        )
    return medians
