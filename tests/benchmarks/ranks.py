"""Makes a job of many ranks from one PyTorch trace, slows one down, and times `import` and `ranks` on parts of it.

ranks.py TRACE.json.gz [--peer-python PYTHON]        the peer is HolisticTraceAnalysis
"""

import argparse
import gzip
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from statistics import median

import psutil

SIZES, SLOW_RANK = (64, 128, 256), 37
HTA = """
import sys
from hta.trace_analysis import TraceAnalysis
if __name__ == "__main__":
    TraceAnalysis(trace_dir=sys.argv[1]).get_temporal_breakdown(visualize=False)
"""


def write_ranks(path, folder):
    """Each rank's kernels vary by 1%. Gives the kernel that takes twice as long on one."""
    trace, chance = json.loads(gzip.decompress(path.read_bytes())), random.Random(1)
    computing = [e for e in trace["traceEvents"] if e.get("cat", "").lower() == "kernel" and "nccl" not in e["name"]]
    totals = Counter()
    for event in computing:
        totals[event["name"]] += event["dur"]
    ((slowed, _),) = totals.most_common(1)
    real = sorted(((event, event["ts"], event["dur"]) for event in computing), key=lambda each: each[1])
    for rank in range(max(SIZES)):
        free_at = Counter()
        for event, start, duration in real:
            factor = chance.uniform(0.99, 1.01) * (2 if (rank, event["name"]) == (SLOW_RANK, slowed) else 1)
            event |= {"ts": max(start, free_at[event["tid"]]), "dur": round(duration * factor, 3)}
            free_at[event["tid"]] = event["ts"] + event["dur"]
        trace["distributedInfo"] = {"rank": rank}
        (folder / f"rank{rank}.json").write_text(json.dumps(trace))
    return slowed


def measure(*commands):
    """Seconds, the peak memory of all processes together in GB, and the last one's output."""
    began, peak = time.perf_counter(), 0
    for command in commands:
        with tempfile.TemporaryFile() as output:
            process = psutil.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
            while process.poll() is None:
                with suppress(psutil.Error):
                    peak = max(
                        peak, sum(p.memory_full_info().pss for p in (process, *process.children(recursive=True)))
                    )
                time.sleep(0.1)
            assert process.returncode == 0, command
            output.seek(0)
            printed = output.read()
    return time.perf_counter() - began, peak / 1e9, printed


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trace", type=Path)
    parser.add_argument("--peer-python")
    parser.add_argument("--rounds", type=int, default=3)
    options, ours = parser.parse_args(), (sys.executable, "-m", "cudaprof")
    with tempfile.TemporaryDirectory() as scratch:
        slowed = write_ranks(options.trace, Path(scratch))
        for size in SIZES:
            (folder := Path(scratch, str(size))).mkdir()
            for rank in range(size):
                os.link(Path(scratch, f"rank{rank}.json"), folder / f"rank{rank}.json")
            projects = [f"{scratch}/{size}-{number}.cpj" for number in range(options.rounds)]
            runs = [
                measure([*ours, "import", folder, "-p", p], [*ours, "ranks", p, "--format", "json"]) for p in projects
            ]
            found, seconds = json.loads(runs[0][2]), median(run[0] for run in runs)
            slow = found["straggler"]
            assert (slow["rank"], slow["kernels"][0]["name"]) == (SLOW_RANK, slowed), slow
            print(
                f"{size} ranks: {seconds:.1f} s, {1000 * seconds / size:.0f} ms a rank,",
                f"{max(run[1] for run in runs):.2f} GB;",
                f"names rank {slow['rank']} and its kernel",
            )
            if options.peer_python:
                theirs, peak, _ = measure([options.peer_python, "-c", HTA, folder])
                print(f"  the peer: {theirs:.1f} s, {peak:.2f} GB; ours takes {seconds / theirs:.2f} of its time")


if __name__ == "__main__":
    main()
