"""Plays a job of several ranks on made-up GPUs. Times are in microseconds.

A rank's program is a list of the actions here. Each waits for the one before, and a collective for all of its ranks.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass

from traces import event, launched, process, trace_of, user_line

from cudaprof.trace.ids import hash64
from cudaprof.trace.writer import Device

_KERNELS = {"all-reduce": "AllReduce", "all-gather": "AllGather", "reduce-scatter": "ReduceScatter"}
_KERNELS |= {"broadcast": "Broadcast", "all-to-all": "SendRecv", "send": "SendRecv", "receive": "SendRecv"}


@dataclass(frozen=True)
class Compute:
    us: int
    name: str = "gemm"
    line: int = 10


@dataclass(frozen=True)
class Sleep:
    us: int
    line: int = 20


@dataclass(frozen=True)
class Collective:
    """`us` is the transfer. A send or a receive has the job's rank of its `peer`."""

    ranks: tuple[int, ...]
    kind: str = "all-reduce"
    bytes: int = 1 << 20
    us: int = 100
    line: int = 30
    peer: int | None = None

    def meeting(self, rank):
        """Returns what the ranks that meet in it have in common, and those ranks."""
        if self.peer is None:
            return self.ranks, self.ranks
        pair = (rank, self.peer) if self.kind == "send" else (self.peer, rank)
        return (self.ranks, pair), pair


def _timed(programs):
    """Returns for each rank its actions, each with its start and its end."""
    timed = [[] for _ in programs]
    now_us = [10] * len(programs)
    met = Counter()
    arrivals = defaultdict(dict)
    while any(len(done) < len(program) for done, program in zip(timed, programs, strict=True)):
        before = sum(map(len, timed)), sum(map(len, arrivals.values()))
        for rank, program in enumerate(programs):
            for action in program[len(timed[rank]) :]:
                begins_us = now_us[rank]
                if isinstance(action, Collective):
                    sequence, ranks = action.meeting(rank)
                    arrived = arrivals[sequence, met[sequence, rank]]
                    arrived[rank] = now_us[rank]
                    if len(arrived) < len(ranks):
                        break
                    met[sequence, rank] += 1
                    begins_us = max(arrived.values())
                timed[rank].append((action, now_us[rank], begins_us + action.us))
                now_us[rank] = begins_us + action.us + 1
        assert before != (sum(map(len, timed)), sum(map(len, arrivals.values()))), "the ranks wait for each other"
    return timed


def _tables(rank, timed, has_notes):
    tables = defaultdict(list)
    for action, start_us, end_us in timed:
        times = 1000 * start_us, 1000 * end_us
        stack = [user_line(action.line)]
        if isinstance(action, Sleep):
            tables["host_samples"].append(event("", *times, stack=stack))
            continue
        name = action.name if isinstance(action, Compute) else f"ncclDevKernel_{_KERNELS[action.kind]}"
        kernel, call = launched(name, times[0] - 500, *times, stack=stack)
        if isinstance(action, Collective) and has_notes:
            note = {"kind": action.kind, "bytes": action.bytes, "communicator": hash64(str(action.ranks))}
            note |= {"communicator_size": len(action.ranks), "communicator_rank": action.ranks.index(rank)}
            note["peer"] = None if action.peer is None else action.ranks.index(action.peer)
            tables["collectives"].append(kernel | note)
            kernel["communicator"] = note["communicator"] if action.peer is None else None
        tables["kernels"].append(kernel)
        tables["api_calls"].append(call)
    return tables


def played(*programs, steps=8, has_notes=True, hosts_ahead_us=None, kept=lambda rank, timed: timed):
    """Returns a trace of `steps` turns of each program. `kept` picks what a rank's recording has.

    Without notes, it has only the kernels. With `hosts_ahead_us`, each rank has a host whose clock is off by so much.
    """
    processes = []
    for rank, timed in enumerate(_timed([program * steps for program in programs])):
        place = {"host": f"host{rank}", "origin_ns": 1000 * hosts_ahead_us[rank]} if hosts_ahead_us else {}
        if tables := _tables(rank, kept(rank, timed), has_notes):
            processes.append(process(rank=rank, devices=[Device(0, rank, f"gpu{rank}")], **place, **tables))
    return trace_of(*processes)


def pipeline(first=(), second=(), third=(), fourth=()):
    """The programs of two stages with two replicas each, with further actions for each. The later stage is slower."""
    everyone = (0, 1, 2, 3)
    programs = []
    for rank, extra in enumerate([first, second, third, fourth]):
        if rank < 2:
            stage = [Compute(1000), *extra, Collective(everyone, "send", peer=rank + 2), Collective((0, 1))]
        else:
            stage = [Collective(everyone, "receive", peer=rank - 2), *extra, Compute(1500), Collective((2, 3))]
        programs.append([*stage, Collective(everyone, bytes=4, us=10, line=40)])
    return programs
