"""Lets several running copies of train.py take turns of a few steps, so that a host's drift meets all of them alike."""

import os
import signal
import statistics
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

TRAIN = [sys.executable, str(Path(__file__).resolve().parent.parent / "programs/train.py"), "--paced"]
WARM_UP_STEPS = 25
STEPS_IN_TURN = 4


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


def pin(pid, cores):
    """Gives the first core to the two threads that launch in turns, and the others to the remaining threads.

    Left to the scheduler, a process is up to a fifth quicker or slower by where those two happen to run.
    """
    for task in Path(f"/proc/{pid}/task").iterdir():
        launches = int(task.name) == pid or "autograd" in (task / "comm").read_text()
        os.sched_setaffinity(int(task.name), cores[:1] if launches else cores[1:])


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
        pin(loop.pid, [int(core) for core in cores.split(",")])
    try:
        yield loops
    finally:
        for loop in every:
            os.kill(loop.pid, signal.SIGTERM)  # torch.profiler would take long to end.
        for loop in every:
            loop.process.communicate()


def take_turns(title, loops, rounds):
    """Prints and returns each contender's step in milliseconds.

    Each turn is set against the mean of its round, which takes the drift out. A turn's first step meets cold caches.
    """
    every = [loop for same_copy in zip(*loops.values(), strict=True) for loop in same_copy]
    shares = {loop: [] for loop in every}
    means_ms = []
    for _ in range(rounds):
        times_ms = {loop: statistics.median(loop.run(STEPS_IN_TURN)[1:]) for loop in every}
        means_ms.append(statistics.mean(times_ms.values()))
        for loop, time_ms in times_ms.items():
            shares[loop].append(time_ms / means_ms[-1])
    print(f"\n{title}, {rounds} turns of {STEPS_IN_TURN} steps: ms for a step, against the first, and in each copy")
    steps_ms = {}
    for name, its_loops in loops.items():
        copies_ms = [statistics.median(shares[loop]) * statistics.median(means_ms) for loop in its_loops]
        steps_ms[name] = statistics.mean(copies_ms)
        ratio = steps_ms[name] / next(iter(steps_ms.values()))
        print(f"  {name:16} {steps_ms[name]:7.3f}  {ratio:.3f}  {[round(ms, 2) for ms in copies_ms]}", flush=True)
    return steps_ms
