"""What standing by and the flight recorder cost. Needs a GPU, nvcc and PyTorch.

The floor only loads CUPTI, and has it trace kernels for one second in place of a snapshot.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from pacing import TRAIN, paced, take_turns
from recording import PROGRAMS, RECORD, contest, floor, print_ratio

from cudaprof.project.file import ProjectFile

CUDAPROF = [sys.executable, "-m", "cudaprof"]
CONTENDERS = {
    "no profiler": lambda _: TRAIN,
    "floor": lambda _: [*floor("s"), *TRAIN],
    "standing by": lambda copy: [*CUDAPROF, "record", "-p", f"standing{copy}.cpj", "--standby", "--", *TRAIN],
}
COPIES = 4
ROUNDS = 60


def training(options):
    with paced(CONTENDERS, options.cores, COPIES) as loops:
        before = take_turns("Asleep (at most 1.01)", loops, ROUNDS)
        Path("wake").touch()
        for loop in loops["floor"] * 5:
            loop.run(5)
        times_ms = []
        for copy, loop in enumerate(loops["standing by"]):
            snapshot = subprocess.Popen([*CUDAPROF, "snapshot", "-q", "-p", f"standing{copy}.cpj", "--seconds", "0.5"])
            while snapshot.poll() is None:
                times_ms += loop.run(5)
            assert snapshot.returncode == 0
        delay_ms = max(times_ms) - before["standing by"]
        print(f"\nThe longest delay of a step around a snapshot: {delay_ms:.1f} ms (at most 100)")
        take_turns("After a snapshot (at most 1.03)", loops, ROUNDS)


def launches(options):
    subprocess.run(["nvcc", "-O2", "-arch=native", PROGRAMS / "storm.cu", "-o", "storm"], check=True)
    asleep = subprocess.check_output([*CUDAPROF, "env", "held", "--standby"], text=True)
    Path("wake").unlink(missing_ok=True)
    contenders = {
        "no profiler": ["./storm"],
        "floor": [*floor("s"), "./storm"],
        "standing by": ["sh", "-c", f"{asleep}\nexec ./storm"],
    }
    medians = contest("storm.cu", contenders, "us_per_launch", 7, options.cores)
    print_ratio(medians, "floor", "no profiler", 1.03)
    print_ratio(medians, "standing by", "no profiler", 1.03)


def resident_mib(pid):
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def disk_mib(pattern):
    total = 0
    for path in Path("flight.data").rglob(pattern):
        with suppress(FileNotFoundError):
            total += path.stat().st_size
    return total / 2**20


def flight(options):
    """Runs a training loop under the flight recorder, with one slow step shortly before its end."""
    program = [sys.executable, PROGRAMS / "hiccup.py", str(options.seconds - 25), str(options.seconds)]
    command = [*RECORD[:-3], "-q", "-p", "flight.cpj", "--flight-recorder", "10", "--", *program]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as recorder:
        pid = int(recorder.stdout.readline())
        started_s = time.monotonic()
        print("\nSeconds, and MiB of the program, the recorder, the ring and the lasting records")
        for elapsed_s in range(20, options.seconds, 20):
            time.sleep(started_s + elapsed_s - time.monotonic())
            sizes = resident_mib(pid), resident_mib(recorder.pid), disk_mib("*.events"), disk_mib("*.spool")
            print(f"  {elapsed_s:4}", *(f"{mib:9.2f}" for mib in sizes), flush=True)
        print(recorder.stdout.read())
    for session in ProjectFile.named("flight.cpj").read().sessions:
        print(f"  {session.name}: {session.note}")


def main():
    parts = {part.__name__: part for part in (training, launches, flight)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seconds", type=int, default=305, help="How long the flight recorder runs.")
    parser.add_argument("--cores", default=",".join(map(str, sorted(os.sched_getaffinity(0))[-4:])))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in options.only:
            parts[name](options)


if __name__ == "__main__":
    main()
