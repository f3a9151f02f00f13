"""Makes a job of many ranks, of which one is late, and times `communication` on it.

communication.py [--ranks N] [--steps N]
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from ranks import measure

LATE_RANK = 5
LAYERS = 20
KERNELS_IN_LAYER = 4
KERNEL_US = 50
TRANSFER_US = 40
DELAY_US = 1000


def write_rank(folder, rank, ranks, steps):
    """Writes a PyTorch trace, in which each layer computes and then all-reduces. Arrivals vary by a few µs."""
    chance = np.random.default_rng(rank)
    place = {"device": 0, "stream": 7}
    note = {"Collective name": "allreduce", "In msg nelems": 1 << 20, "dtype": "Float", "Group size": ranks}
    note |= {"Process Group Name": "0", "Process Group Ranks": f"[0, ..., {ranks - 1}]"}
    events = []
    now_us = 1000
    for layer in range(steps * LAYERS):
        delay_us = DELAY_US if layer % LAYERS == 0 else 0
        end_us = now_us + delay_us + KERNELS_IN_LAYER * KERNEL_US + 10 + TRANSFER_US
        if rank == LATE_RANK:
            now_us += delay_us
        for number in range(KERNELS_IN_LAYER):
            events.append({"name": f"gemm_{number}", "ts": now_us, "dur": KERNEL_US, "args": place})
            now_us += KERNEL_US
        now_us += int(chance.integers(10))
        events.append({"name": "ncclDevKernel_AllReduce", "ts": now_us, "dur": end_us - now_us, "args": place | note})
        now_us = end_us + 1
    events = [event | {"ph": "X", "cat": "kernel"} for event in events]
    (folder / f"rank{rank}.json").write_text(json.dumps({"distributedInfo": {"rank": rank}, "traceEvents": events}))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ranks", type=int, default=64)
    parser.add_argument("--steps", type=int, default=400)
    options = parser.parse_args()
    ours = (sys.executable, "-m", "cudaprof")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "job")
        folder.mkdir()
        for rank in range(options.ranks):
            write_rank(folder, rank, options.ranks, options.steps)
        project = f"{scratch}/job.cpj"
        measure([*ours, "import", folder, "-p", project])
        for command in ("ranks", "communication"):
            seconds, peak_gb, printed = measure([*ours, command, project, "--format", "json"])
            print(f"{command}: {seconds:.1f} s, {peak_gb:.2f} GB")
        found = json.loads(printed)
        assert found["late_rank"]["rank"] == LATE_RANK, found["late_rank"]
        print(f"{found['calls']:,} calls on {found['ranks']} ranks; names rank {LATE_RANK}")


if __name__ == "__main__":
    main()
